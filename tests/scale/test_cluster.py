"""The same results from worker processes, on a cluster that the tests start."""

import json
import os
import shutil
import socket
import sys
import threading
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import latens
from latens.cli.main import main
from latens.core.executor import open_executor
from latens.core.shards import MemoryShard

distributed = pytest.importorskip("distributed")


@contextmanager
def local_cluster(n_workers):
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "scheduler_kwargs": no_dashboard, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as client:
        yield client


def n_tasks(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@contextmanager
def working_on(client):
    """Fails unless the workers did something."""
    before = n_tasks(client)
    with latens.cluster(client):
        yield
    assert n_tasks(client) > before


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments)])
    return stop.value.code, *capsys.readouterr()


def test_a_function_travels_once_and_shards_stay(client):
    packed = []

    class Counted:
        def __init__(self, name):
            self.name = name

        def __reduce__(self):
            packed.append(self.name)
            return str, (self.name,)

    corpus, shards = Counted("corpus"), [MemoryShard(Counted(n)) for n in "abcdefgh"]
    with latens.cluster(client), open_executor(None) as executor:
        for _ in range(3):
            found = executor.total(lambda own: [(corpus, own, os.getpid())], shards)
    assert [own for _, own, _ in found] == [*"abcdefgh"]
    assert os.getpid() not in {process for *_, process in found}
    assert sorted(packed) == sorted([*"abcdefgh", *["corpus"] * 3])


def test_long_sums_round_as_on_threads(client):
    shards = [*map(MemoryShard, np.random.default_rng(0).normal(size=(70, 50)).astype("f4"))]
    with open_executor(2) as executor:
        expected = executor.total(np.exp, shards)
    with working_on(client), open_executor(2) as executor:
        assert_array_equal(executor.total(np.exp, shards), expected)


@pytest.mark.parametrize(
    "settings",
    [{"mmi": True}, {"family": "segment", "order": 2}, {"family": "mixar"}],
    ids=str,
)
def test_families_of_words(client, whistles, settings, saved):
    settings = {"perturb": False, "n_states": 3, "n_mixtures": 2, **settings}
    with working_on(client):
        far = latens.Recognizer.train(whistles, **settings)
        results = far.recognize_each(whistles)
    assert saved(far) == saved(latens.Recognizer.train(whistles, **settings))
    assert results == far.recognize_each(whistles)


def test_sentences_are_decoded_aligned_and_adapted_to(client, sentences, tone_model, saved):
    model, some, lock = latens.load(tone_model), sentences[:12], threading.Lock()

    def progress(*report):
        assert not lock.locked()  # Like a progress bar, it cannot be pickled.

    def results():
        return (
            model.recognize_each(some, adapt="environment", n_best=2, progress=progress),
            model.align(some, progress=progress),
            saved(model.adapt(some, progress=progress)),
        )

    with working_on(client):
        far = results()
    assert far == results()


def test_estimators(client):
    series = [*np.random.default_rng(0).normal(size=(4, 13_000, 1)).cumsum(axis=1)]
    estimators = (
        latens.HMM(3, max_iter=2, tol=0),
        latens.GaussianMixture(3, max_iter=2, tol=0),
        latens.MixAR(2, order=1, max_iter=2, tol=0),
        latens.StateSpace(order=1, method="em", max_iter=2, tol=0),
    )
    for estimator in estimators:
        expected = estimator.fit(series).history_
        with working_on(client):
            assert_array_equal(estimator.fit(series).history_, expected)


@pytest.mark.parametrize(
    "command",
    [
        "train words -o out/new.latens",
        "recognize model.latens words --adapt",
        "evaluate model.latens words",
        "align model.latens words -o out",
        "adapt model.latens words -o out/new.latens",
        "features words -o out",
        "study words --n-folds 2",
    ],
)
def test_commands_with_relative_paths(
    client, command, whistle_folder, whistle_model, tmp_path, monkeypatch, capsys
):
    shutil.copytree(whistle_folder, tmp_path / "words")
    shutil.copy(whistle_model, tmp_path / "model.latens")
    monkeypatch.chdir(tmp_path)  # The workers stay where they were.

    def outcome(*more):
        status, printed, _ = run(capsys, *command.split(), "--json", *more)
        files = {path: path.read_bytes() for path in tmp_path.glob("out/**/*.*")}
        shutil.rmtree("out", ignore_errors=True)
        return status, json.loads(printed), files

    before = n_tasks(client)
    far = outcome("--scheduler", client.scheduler.address)
    assert n_tasks(client) > before
    assert far == outcome()


def test_mixtures_go_to_their_own_folder(client, whistles, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with working_on(client):
        files = latens.mix(whistles[:3], "mixed", noise=whistles[-1].path, snr=10)
    assert {tmp_path / one.output for one in files} == {*tmp_path.glob("**/*.wav")}
    assert [*tmp_path.iterdir()] == [tmp_path / "mixed"]


def test_bad_files_and_narrow_audio_are_reported(client, whistles, tmp_path, caplog):
    gone = [latens.Utterance(tmp_path / f"{name}.wav", whistles[0].text) for name in "ab"]
    wide = latens.Recognizer.train(whistles, sample_rate=32000, high_frequency=15000)
    with latens.cluster(client):
        with pytest.raises(latens.BadFilesError, match="2 recordings"):
            latens.Recognizer.train([*whistles, *gone])
        wide.recognize_each(whistles)
    assert "18 of 18 recordings have a rate as low as" in caplog.text


def test_an_unreachable_scheduler(whistle_folder, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("latens.core.clusters._CONNECTION_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
    status, _, error = run(
        capsys, "train", whistle_folder, "-o", tmp_path / "m", "--scheduler", address
    )
    assert status == 1
    assert error.startswith(f"Error: No Dask scheduler answers at {address}.")
    assert not [*tmp_path.iterdir()]


def test_a_scheduler_that_goes_away():
    with local_cluster(0) as own, latens.cluster(own.scheduler.address), open_executor(2) as far:
        threading.Timer(0.3, own.cluster.close).start()
        with pytest.raises(latens.LatensError, match="was lost"):
            far.total(abs, [MemoryShard(1)])


def test_mistakes(client, whistle_folder, tmp_path, capsys, monkeypatch):
    command = "train", whistle_folder, "-o", tmp_path / "m", "--scheduler"
    address = client.scheduler.address
    assert "Give its address" in run(capsys, *command, " ")[2]
    assert "not a scheduler's address" in run(capsys, *command, address.replace("tcp", "tpc"))[2]
    assert "Leave out --jobs" in run(capsys, *command, address, "--jobs", 1)[2]
    monkeypatch.setattr("latens.core.clusters.__version__", "99")
    assert "Install 99 there" in run(capsys, *command, address)[2]
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "latens[dask]" in run(capsys, *command, address)[2]


def test_sentences_survive_a_dead_worker(client, sentences, tone_lexicon, saved):
    lost, train = [], partial(latens.Recognizer.train, sentences[:30], lexicon=tone_lexicon)

    def progress(stage, done, total):
        if (stage, done) == ("Training", 3):
            held = client.has_what()
            worker = max(held, key=lambda one: sum("keep" in str(key) for key in held[one]))
            lost.extend(key for key in held[worker] if "keep" in str(key))
            os.kill(client.run(os.getpid)[worker], 9)

    with latens.cluster(client):
        model = train(progress=progress)
    assert lost
    assert saved(model) == saved(train())
