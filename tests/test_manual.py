"""The Python examples of the manual run as they are written."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/recognizer.md",
        "docs/sentences.md",
        "docs/listening.md",
        "docs/adaptation.md",
        "docs/studies.md",
        "docs/clusters.md",
        "docs/segments.md",
        "docs/alignment.md",
        "docs/language.md",
        "docs/features.md",
        "docs/htk.md",
        "docs/hmm.md",
        "docs/mixar.md",
        "docs/state-space.md",
        "docs/identification.md",
        "docs/forecasting.md",
        "docs/chaos.md",
        "docs/speakers.md",
    ],
)
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / page).read_text(encoding="utf-8")
    examples = re.findall(r"^```python\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)
    assert examples
    names = {}
    for example in examples:
        exec(compile(example, page, "exec"), names)
