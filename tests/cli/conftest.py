import json
import shutil
from typing import NamedTuple

import pytest

from latens.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(whistle_folder, whistle_model, tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds `words/`, its list `words.csv` and `words.latens`.

    An exception that would reach the user as a traceback fails the test.
    """
    shutil.copytree(whistle_folder, tmp_path / "words")
    shutil.copy(whistle_model, tmp_path / "words.latens")
    paths = sorted(path.relative_to(tmp_path) for path in tmp_path.glob("words/*/*.wav"))
    rows = [f"{path},{path.parent.name},speaker{int(path.stem) % 3}\n" for path in paths]
    (tmp_path / "words.csv").write_text("path,text,speaker\n" + "".join(rows))
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *more])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
