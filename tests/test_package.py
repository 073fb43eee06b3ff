"""The package as it is installed and started."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import latens

PACKAGE = Path(latens.__file__).parent

# Runs a command, and then names every module that it imported.
LIST_IMPORTS = """
import atexit, sys
atexit.register(lambda: print(*sys.modules))
from latens.cli.main import run
run()
"""


def python(*arguments, **environment):
    command, environment = [sys.executable, *map(str, arguments)], os.environ | environment
    result = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert result.returncode == 0, result.stderr
    return result


def test_every_public_name_exists_and_type_checkers_see_it():
    tree = ast.parse((PACKAGE / "__init__.py").read_text())
    typed = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}
    assert typed == {*latens.__all__, "__version__"}
    assert all(getattr(latens, name).__name__ == name for name in dir(latens))
    assert not hasattr(latens, "Recogniser")
    assert (PACKAGE / "py.typed").exists()


def test_the_demo_corpus_is_small():
    assert sum(path.stat().st_size for path in PACKAGE.glob("demo/recordings/**/*.*")) < 2e6


def test_help_starts_without_the_numerical_libraries():
    assert {"numpy", "numba"}.isdisjoint(python("-c", LIST_IMPORTS, "--help").stdout.split())


@pytest.mark.parametrize("command", ["train", "recognize"])
def test_a_warm_start_imports_nothing_heavy_and_compiles_nothing(
    command, whistle_folder, whistle_model, tmp_path
):
    arguments = ["-o", tmp_path / "m"] if command == "train" else [whistle_model]
    result = python("-c", LIST_IMPORTS, command, *arguments, whistle_folder)
    modules = set(result.stdout.splitlines()[-1].split())
    assert "latens.speech.recognizer" in modules
    assert modules.isdisjoint({"sklearn", "pandas", "matplotlib", "jinja2", "av", "scipy.signal"})
    assert result.stderr == ""


def test_a_read_only_install_with_no_home_and_no_compiler(whistle_folder, tmp_path):
    # A file in the place of each cache folder stops even the superuser, as permissions would not.
    install = tmp_path / "site" / "latens"
    shutil.copytree(PACKAGE, install, ignore=shutil.ignore_patterns("__pycache__", "recordings"))
    for package in install.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    nowhere = str(install / "__pycache__" / "home")
    places = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "LOCALAPPDATA", "PATH")
    result = python(
        *("-m", "latens", "train", whistle_folder, "-o", tmp_path / "m", "--json"),
        PYTHONPATH=str(install.parent),
        **dict.fromkeys(places, nowhere),
    )
    assert json.loads(result.stdout)["words"] == ["fall", "hill", "rise"]
    assert result.stderr.count("compiling") == len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.rglob("*.nbi"))
    assert latens.load(tmp_path / "m").evaluate(whistle_folder).errors == 0
