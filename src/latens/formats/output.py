"""Write results without harming earlier ones: atomic writes and safe output names."""

import contextlib
import errno
import os
import stat
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from latens.core.errors import FileError, InputError

_NO_PERMISSION = "no permission to write here. Change the permissions or choose another place."
_NOT_A_FOLDER = "a part of this path is a file, not a folder. Choose another place."
_CAUSES = {
    errno.EACCES: _NO_PERMISSION,
    errno.EPERM: _NO_PERMISSION,
    errno.ENOTDIR: _NOT_A_FOLDER,
    errno.EEXIST: _NOT_A_FOLDER,
    errno.EISDIR: "names a folder. Give the name of a file to write.",
    errno.ENOSPC: "the disk is full. Free some space or choose another place.",
    errno.ENAMETOOLONG: "the name is too long. Choose a shorter one.",
}


def atomic_write(path: str | os.PathLike[str], data: bytes, *, durable: bool = True) -> None:
    """Write a whole file, or leave the earlier one as it was.

    Missing folders are created, a symbolic link is written through, and a file that is
    replaced keeps its permissions.

    Parameters
    ----------
    path : path-like
        The file to write.
    data : bytes
        Its whole content.
    durable : bool
        Wait until the data is on the disk, so that a power cut cannot lose both versions.
        Turn it off for thousands of files that can be made again.

    Raises
    ------
    FileError
        If the file cannot be written.
    """
    with _explained(path):
        mode = _existing_mode(path)
        if mode is None or stat.S_ISREG(mode):
            _replace(Path(os.path.realpath(path)), data, mode, durable)
        else:
            # A pipe or a device, such as /dev/stdout, must not be replaced by a file.
            Path(path).write_bytes(data)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the FileError that `atomic_write` would raise later. Nothing is created."""
    with _explained(path):
        mode = _existing_mode(path)
        if mode is None or stat.S_ISREG(mode):
            parents = Path(os.path.realpath(path)).parents
            nearest = next((folder for folder in parents if folder.exists()), parents[0])
            tempfile.TemporaryFile(dir=nearest).close()


def check_replaceable(path: Path, mark: bytes, kind: str) -> None:
    """As `check_writable`, and refuse a file of another `kind`: one whose start lacks `mark`."""
    check_writable(path)
    if path.is_file():
        with _explained(path), path.open("rb") as file:
            head = file.read(256)
        if head and mark not in head:
            raise FileError(path, f"is not {kind}, so it is left alone. Choose another name.")


def output_names(paths: Sequence[Path], suffix: str) -> list[Path]:
    """Name one output for each input, relative to an output folder.

    Sub-folders below the inputs' common folder are kept. No name leaves the output folder,
    and no two are the same even where the file system ignores letter case. Inputs that differ
    only in extension keep it (``a.wav.npy``, ``a.flac.npy``); other clashes, such as segments
    of one file, are numbered in order (``a.npy``, ``a-2.npy``).

    Parameters
    ----------
    paths : sequence of Path
        The input files. They need not exist.
    suffix : str
        The ending of every output, such as ``".npy"``.
    """
    if not suffix.startswith(".") or any(mark in suffix for mark in "/\\:"):
        raise InputError(f"suffix must be a file ending such as '.npy', not {suffix!r}")
    inputs = _below_common_folder(paths)
    bare = {
        path: path.parent / (path.stem if path.stem.strip(".") else path.name) for path in inputs
    }
    n_extensions = Counter(bare.values())
    stems = [path if n_extensions[bare[path]] > 1 else bare[path] for path in inputs]
    wanted = {_folded(f"{stem}{suffix}") for stem in stems}
    taken = {_folded(folder) for path in bare for folder in path.parents}
    repeats: Counter[Path] = Counter()
    names = []
    for stem in stems:
        name = f"{stem}{suffix}"
        if _folded(name) in taken:
            while _folded(name) in taken or _folded(name) in wanted:
                repeats[stem] += 1
                name = f"{stem}-{repeats[stem] + 1}{suffix}"
        taken.add(_folded(name))
        names.append(Path(name))
    return names


@contextlib.contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        other = f"cannot be written ({error.strerror or error}). Choose another place."
        raise FileError(path, _CAUSES.get(error.errno or 0, other)) from error


def _existing_mode(path: str | os.PathLike[str]) -> int | None:
    """The mode of what is at `path`, if anything. Refuses a folder or a read-only file."""
    if os.fspath(path).endswith(("/", os.sep)):
        raise OSError(errno.EISDIR, "folder")
    try:
        mode = Path(path).stat().st_mode
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, "folder")
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, "read-only")
    return mode


def _replace(target: Path, data: bytes, mode: int | None, durable: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".latens-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if mode is not None:
                temporary.chmod(stat.S_IMODE(mode))
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(target)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise


def _below_common_folder(paths: Sequence[Path]) -> list[Path]:
    # abspath removes ".." without following links, so outputs keep the names that the user sees.
    absolute = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    # An anchor becomes a plain name, which matters for inputs on several Windows drives.
    parts = [("".join(filter(str.isalnum, p.anchor)) or "root", *p.parts[1:]) for p in absolute]
    levels = zip(*(part[:-1] for part in parts), strict=False)
    n_common = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    return [Path(*part[n_common:]) for part in parts]


def _folded(name: str | Path) -> str:
    """The name as a file system that ignores case and Unicode composition sees it."""
    return unicodedata.normalize("NFD", str(name).upper().casefold())
