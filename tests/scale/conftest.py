import pytest


@pytest.fixture
def saved(tmp_path_factory):
    """Gives the bytes of a model's file."""

    def save(model):
        model.save(path := tmp_path_factory.mktemp("saved") / "model.latens")
        return path.read_bytes()

    return save
