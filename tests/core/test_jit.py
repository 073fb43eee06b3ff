import errno
import tempfile

import numpy as np

from latens.core.jit import kernel


def count_gaps(values):
    gaps = 0
    for value in values:
        gaps += np.isnan(value) or value == -np.inf
    return gaps


VALUES = np.array([1.0, np.nan, -np.inf, 2.0])


def test_a_kernel_is_cached_and_still_sees_nan_and_infinity():
    compiled = kernel(count_gaps)
    assert compiled(VALUES) == 2
    assert compiled.stats.cache_path is not None


def test_a_kernel_works_where_no_folder_is_writable(monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # How Numba tries a folder.
    compiled = kernel(count_gaps)
    assert compiled(VALUES) == 2
    assert compiled.stats.cache_path is None
