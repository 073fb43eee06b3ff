from pathlib import Path


def test_to_htk_and_back(run):
    exported = run("export-htk words.latens -o htk")
    assert "HCopy cannot make" in exported.err
    assert run("features words --model words.latens --format htk -o user").status == 0
    lists = "--config htk/config --hmm-list htk/hmmlist --dictionary htk/dict"
    assert (
        run(f"import-htk htk/models.mmf {lists} -o back.latens --json").json["front_end"]["kind"]
        == "USER"
    )
    assert "by HTK" in run("info back.latens").out

    files = sorted(Path("user").glob("*/*.htk"))
    Path("all.scp").write_text("\n".join(map(str, files)))
    entries = (f'"*/{one.parent.name}/{one.stem}.lab"\n{one.parent.name}\n.\n' for one in files)
    Path("labels.mlf").write_text("#!MLF!#\n" + "".join(entries))
    found = run("evaluate back.latens all.scp --mlf labels.mlf --json").json
    assert (found["utterances"], found["errors"]) == (len(files), 0)
    assert run("adapt back.latens all.scp --mlf labels.mlf -o adapted.latens").status == 0


def test_a_kaldi_directory_of_features(run):
    assert run("features words.csv --format kaldi -o data").status == 0
    assert "precomputed features (39 wide)" in run("train data -o a.latens").out
    assert run("evaluate a.latens data --json").json["errors"] == 0
    assert run("study data --folds speaker --json").status == 0
    for line in ("recognize a.latens words", "train data -o b.latens --noise words.csv"):
        outcome = run(line)
        assert outcome.status == 1
        assert "precomputed features" in outcome.err
