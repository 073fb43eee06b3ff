"""Sequences with hidden structure: recognizers, hidden Markov and state-space models, forecasts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from latens.core.version import __version__ as __version__

# Names are imported on first use, since scikit-learn alone takes longer than a recognition.
_HOMES = {
    "BadFilesError": "core.errors",
    "Detection": "speech.results",
    "Evaluation": "speech.evaluation",
    "FeatureSettings": "features.settings",
    "FileError": "core.errors",
    "Forecaster": "series.forecaster",
    "FrontEnd": "estimators.front_end",
    "GaussianMixture": "estimators.mixture",
    "HMM": "estimators.hmm",
    "InputError": "core.errors",
    "LDMClassifier": "estimators.segments",
    "LatensError": "core.errors",
    "Lexicon": "language.lexicon",
    "LinearGaussian": "series.linear_gaussian",
    "MixAR": "estimators.mixar",
    "NGram": "language.ngram",
    "Noise": "speech.noise",
    "RawFormat": "formats.audio",
    "Recognition": "speech.results",
    "Recognizer": "speech.recognizer",
    "SegmentClassifier": "estimators.segments",
    "SequenceClassifier": "estimators.classifier",
    "StateSpace": "estimators.state_space",
    "Study": "studies.findings",
    "Utterance": "formats.corpus",
    "Verifier": "speech.speakers.verifier",
    "add_noise": "speech.noise",
    "backtest": "studies.backtests",
    "cluster": "core.clusters",
    "correlation_dimension": "series.invariants",
    "correlation_entropy": "series.invariants",
    "correlation_sums": "series.invariants",
    "cross_validate": "studies.validation",
    "embed": "series.invariants",
    "estimate_ngram": "language.estimation",
    "export_htk": "speech.htk_export",
    "find_recordings": "formats.corpus",
    "forecast": "series.forecaster",
    "identify": "series.identification",
    "import_htk": "speech.htk_import",
    "invariants": "series.survey",
    "load": "loading",
    "lyapunov_exponent": "series.invariants",
    "lyapunov_spectrum": "series.invariants",
    "mix": "speech.noisy_files",
    "read_arpa": "formats.arpa",
    "read_audio": "formats.audio",
    "read_corpus": "formats.corpus",
    "read_grammar": "formats.jsgf",
    "read_lexicon": "formats.lexicons",
    "read_speakers": "speech.speakers.corpora",
    "read_table": "formats.tables",
    "reestimate_htk": "speech.htk_training",
    "simulate": "series.responses",
    "smooth": "series.responses",
    "study": "studies.recognition",
    "surrogate_test": "series.invariants",
    "write_alignments": "speech.alignment_files",
    "write_arpa": "formats.arpa",
    "write_features": "speech.feature_files",
    "write_report": "reports.writing",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from latens.core.clusters import cluster as cluster
    from latens.core.errors import BadFilesError as BadFilesError
    from latens.core.errors import FileError as FileError
    from latens.core.errors import InputError as InputError
    from latens.core.errors import LatensError as LatensError
    from latens.estimators.classifier import SequenceClassifier as SequenceClassifier
    from latens.estimators.front_end import FrontEnd as FrontEnd
    from latens.estimators.hmm import HMM as HMM
    from latens.estimators.mixar import MixAR as MixAR
    from latens.estimators.mixture import GaussianMixture as GaussianMixture
    from latens.estimators.segments import LDMClassifier as LDMClassifier
    from latens.estimators.segments import SegmentClassifier as SegmentClassifier
    from latens.estimators.state_space import StateSpace as StateSpace
    from latens.features.settings import FeatureSettings as FeatureSettings
    from latens.formats.arpa import read_arpa as read_arpa
    from latens.formats.arpa import write_arpa as write_arpa
    from latens.formats.audio import RawFormat as RawFormat
    from latens.formats.audio import read_audio as read_audio
    from latens.formats.corpus import Utterance as Utterance
    from latens.formats.corpus import find_recordings as find_recordings
    from latens.formats.corpus import read_corpus as read_corpus
    from latens.formats.jsgf import read_grammar as read_grammar
    from latens.formats.lexicons import read_lexicon as read_lexicon
    from latens.formats.tables import read_table as read_table
    from latens.language.estimation import estimate_ngram as estimate_ngram
    from latens.language.lexicon import Lexicon as Lexicon
    from latens.language.ngram import NGram as NGram
    from latens.loading import load as load
    from latens.reports.writing import write_report as write_report
    from latens.series.forecaster import Forecaster as Forecaster
    from latens.series.forecaster import forecast as forecast
    from latens.series.identification import identify as identify
    from latens.series.invariants import correlation_dimension as correlation_dimension
    from latens.series.invariants import correlation_entropy as correlation_entropy
    from latens.series.invariants import correlation_sums as correlation_sums
    from latens.series.invariants import embed as embed
    from latens.series.invariants import lyapunov_exponent as lyapunov_exponent
    from latens.series.invariants import lyapunov_spectrum as lyapunov_spectrum
    from latens.series.invariants import surrogate_test as surrogate_test
    from latens.series.linear_gaussian import LinearGaussian as LinearGaussian
    from latens.series.responses import simulate as simulate
    from latens.series.responses import smooth as smooth
    from latens.series.survey import invariants as invariants
    from latens.speech.alignment_files import write_alignments as write_alignments
    from latens.speech.evaluation import Evaluation as Evaluation
    from latens.speech.feature_files import write_features as write_features
    from latens.speech.htk_export import export_htk as export_htk
    from latens.speech.htk_import import import_htk as import_htk
    from latens.speech.htk_training import reestimate_htk as reestimate_htk
    from latens.speech.noise import Noise as Noise
    from latens.speech.noise import add_noise as add_noise
    from latens.speech.noisy_files import mix as mix
    from latens.speech.recognizer import Recognizer as Recognizer
    from latens.speech.results import Detection as Detection
    from latens.speech.results import Recognition as Recognition
    from latens.speech.speakers.corpora import read_speakers as read_speakers
    from latens.speech.speakers.verifier import Verifier as Verifier
    from latens.studies.backtests import backtest as backtest
    from latens.studies.findings import Study as Study
    from latens.studies.recognition import study as study
    from latens.studies.validation import cross_validate as cross_validate


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'latens' has no attribute {name!r}")
    return getattr(import_module(f"latens.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
