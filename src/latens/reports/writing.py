"""From any result to its page on disk."""

from os import PathLike
from typing import Any

import jinja2

from latens.core.errors import InputError
from latens.formats.output import atomic_write
from latens.reports.evaluation import evaluation_page
from latens.speech.evaluation import Evaluation

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("latens.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["percent"] = lambda fraction, decimals=2: f"{fraction:.{decimals}%}"
# Past this, a list stops being readable. The page says what it leaves out.
_TEMPLATES.globals["most_rows"] = 100


def write_report(
    result: object = None,
    path: str | PathLike[str] | None = None,
    *,
    title: str | None = None,
    evaluation: Evaluation | None = None,
) -> None:
    """Write one self-contained HTML page, with no script and nothing to fetch.

    Parameters
    ----------
    result : object
        What an `evaluate` method returns, or `study`, `identify`, `simulate`, `smooth`, `forecast`,
        `backtest` or `invariants`.
    path : path-like
    title : str, optional
        By default, the kind of result.
    evaluation : Evaluation, optional
        Another name for `result`.
    """
    if path is None or (result is not None and evaluation is not None):
        raise InputError("A report needs one result and a path. Call write_report(result, path).")
    kind, content = _page_of(evaluation if result is None else result)
    template = _TEMPLATES.get_template(f"{kind.lower()}.html")
    page = template.render(content, title=kind if title is None else title)
    atomic_write(path, page.encode(errors="backslashreplace"))


def _page_of(result: object) -> tuple[str, dict[str, Any]]:
    if isinstance(result, Evaluation):
        return "Evaluation", evaluation_page(result)

    # These bring in Matplotlib, which takes longer to import than a recognizer to evaluate.
    from latens.reports.identification import identification_page
    from latens.reports.invariants import invariants_page
    from latens.reports.series import backtest_page, outlook_page, response_page
    from latens.reports.speakers import speakers_page
    from latens.reports.study import study_page
    from latens.series.forecaster import Outlook
    from latens.series.identification import Identification
    from latens.series.responses import Response
    from latens.series.survey import Survey
    from latens.speech.speakers.evaluation import SpeakerEvaluation
    from latens.studies.backtests import Backtest
    from latens.studies.findings import Study

    match result:
        case Identification():
            return "Identification", identification_page(result)
        case Response():
            return "Response", response_page(result)
        case Outlook():
            return "Forecast", outlook_page(result)
        case Backtest():
            return "Backtest", backtest_page(result)
        case Study():
            return "Study", study_page(result)
        case SpeakerEvaluation():
            return "Speakers", speakers_page(result)
        case Survey():
            return "Invariants", invariants_page(result)
    raise InputError(
        f"There is no report for the type {type(result).__name__}. Give an Evaluation, or what "
        "study, identify, simulate, smooth, forecast, backtest or invariants returns."
    )
