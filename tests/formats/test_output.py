import errno
import os
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from latens.core.errors import FileError, InputError
from latens.formats.output import atomic_write, check_writable, output_names

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links and pipes")
writers = pytest.mark.parametrize("write", [check_writable, lambda path: atomic_write(path, b"x")])


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "model").write_bytes(b"earlier")
    return tmp_path / "model"


def test_folders_are_made_on_writing_not_on_checking(tmp_path):
    path = tmp_path / "a/b" / ("n" * 250)
    check_writable(path)
    assert list(tmp_path.iterdir()) == []
    atomic_write(path, b"new")
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), FileError)],
)
def test_a_failure_leaves_only_the_earlier_file(earlier, monkeypatch, step, failure, raised):
    def fail(*_):
        raise failure

    monkeypatch.setattr(os, step, fail)
    with pytest.raises(raised):
        atomic_write(earlier, b"new")
    assert list(earlier.parent.iterdir()) == [earlier]
    assert earlier.read_bytes() == b"earlier"


@pytest.mark.parametrize("durable", [True, False])
def test_only_a_durable_write_syncs(earlier, monkeypatch, durable):
    synced_sizes = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced_sizes.append(os.fstat(fd).st_size))
    atomic_write(earlier, b"new", durable=durable)
    assert synced_sizes == ([3] if durable else [])
    assert earlier.read_bytes() == b"new"


@posix
def test_permissions_are_those_of_a_plain_write(earlier):
    atomic_write(earlier.with_name("fresh"), b"new")
    assert earlier.with_name("fresh").stat().st_mode == earlier.stat().st_mode
    earlier.chmod(0o640)
    atomic_write(earlier, b"new")
    assert stat.S_IMODE(earlier.stat().st_mode) == 0o640


@posix
def test_a_link_is_written_through(earlier):
    link = earlier.with_name("link")
    link.symlink_to(earlier.name)
    atomic_write(link, b"new")
    assert link.is_symlink()
    assert earlier.read_bytes() == b"new"


@posix
def test_a_pipe_is_written_to_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        atomic_write(tmp_path / "pipe", b"new")
        assert reader.read() == b"new"


@writers
@pytest.mark.parametrize(
    ("name", "cause"), [("", "a folder"), ("/new/", "a folder"), ("/model/a/b", "not a folder")]
)
def test_impossible_paths(earlier, write, name, cause):
    with pytest.raises(FileError, match=cause):
        write(f"{earlier.parent}{name}")


@posix
@writers
def test_no_permission(earlier, write):
    earlier.chmod(0o444)
    if os.access(earlier, os.W_OK):
        pytest.skip("this user can write anywhere")
    with pytest.raises(FileError, match="no permission"):
        write(earlier)
    earlier.with_name("locked").mkdir(0o555)
    with pytest.raises(FileError, match="no permission"):
        write(earlier.with_name("locked") / "new/model")


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ("", ""),
        ("data/a.wav", "a.npy"),
        ("data/x/a.wav data/y/z/a.b.wav", "x/a.npy y/z/a.b.npy"),
        ("data/x/a.wav data/x/../y/a.wav", "x/a.npy y/a.npy"),
        ("a.wav a.flac b.wav", "a.wav.npy a.flac.npy b.npy"),
        ("a.wav a.wav a.wav a-2.wav", "a.npy a-3.npy a-4.npy a-2.npy"),
        ("a.wav A.wav", "a.npy A-2.npy"),
        ("\u00e9.wav e\u0301.wav", "\u00e9.npy e\u0301-2.npy"),
        ("a.wav a.npy/b.wav", "a-2.npy a.npy/b.npy"),
    ],
)
def test_output_names(inputs, expected):
    names = output_names([Path(name) for name in inputs.split()], ".npy")
    assert [name.as_posix() for name in names] == expected.split()


PARTS = st.sampled_from(
    ["/", "..", "a", "A", "a.wav", "a.npy", "a-2.wav", "a.wav.wav", "...", ".a"]
)


@given(st.lists(st.lists(PARTS, min_size=1, max_size=3).map(lambda p: Path(*p)), max_size=12))
def test_names_stay_inside_and_apart(paths):
    names = [Path(str(name).lower()) for name in output_names(paths, ".npy")]
    assert len(set(names)) == len(paths)
    for name in names:
        assert not name.anchor
        assert ".." not in name.parts
        assert name.name.endswith(".npy")
        assert not set(name.parents) & set(names)


def test_a_suffix_cannot_be_a_path():
    with pytest.raises(InputError):
        output_names([Path("a.wav")], "./../x")
