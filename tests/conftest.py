import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public corpora (`data/`) and HTK's reference output (`htk/`)."""
    folder = os.environ.get("LATENS_SHARED")
    if not folder:
        pytest.skip("needs the reference data: set LATENS_SHARED to its folder")
    return Path(folder).resolve(strict=True)
