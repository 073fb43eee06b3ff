"""latens beside its peers, on one thread and with the same data and parameters."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import kaldi_native_fbank as kaldi
import numpy as np
from hmmlearn import hmm as hmmlearn
from sklearn import mixture
from workloads import FSDD_RATE, fsdd_waveforms, fsdd_words, in_turns, print_row, word_hmm

import latens
from latens.core.arrays import Floats

_ITERATIONS = 10


def compare_word_models() -> float:
    """Time one EM iteration over ten word models. Gives hmmlearn's time, the yardstick Y."""
    words = fsdd_words()
    starts = [word_hmm(sequences) for sequences in words]
    peers = [
        partial(_peer_iteration, _gmm_hmm(start), np.vstack(own, dtype=float), [*map(len, own)])
        for start, own in zip(starts, words, strict=True)
    ]
    ours, yardstick = np.sum(list(map(_time_iterations, starts, words, peers)), axis=0)
    _report("EM iteration: FSDD, 10 words, 8 states x 8 Gaussians", ours, "hmmlearn", yardstick)
    return yardstick


def compare_features() -> None:
    """Time 13 MFCCs for every FSDD recording, from memory."""
    waveforms = fsdd_waveforms("all.csv")
    scaled = [(32768 * waveform).tolist() for waveform in waveforms]  # Its fastest input.
    options = kaldi.MfccOptions()
    options.frame_opts.samp_freq, options.frame_opts.dither = FSDD_RATE, 0

    def peer(samples: list[float]) -> Floats:
        extractor = kaldi.OnlineMfcc(options)
        extractor.accept_waveform(FSDD_RATE, samples)
        extractor.input_finished()
        return np.array([extractor.get_frame(i) for i in range(extractor.num_frames_ready)])

    front_end = latens.FrontEnd("MFCC_0", FSDD_RATE, n_jobs=1).fit(waveforms)
    jobs = partial(front_end.transform, waveforms), lambda: list(map(peer, scaled))
    ours, theirs = in_turns(*jobs, rounds=15)
    _report("MFCCs of 3,000 recordings", ours, "kaldi-native-fbank", theirs)


def compare_ergodic(n_states: int, n_frames: int, n_channels: int) -> None:
    """Time training, scoring and decoding of one sequence against hmmlearn's faster mode."""
    rng = np.random.default_rng(0)
    model = latens.HMM.from_parameters(
        start_probabilities=np.full(n_states, 1 / n_states),
        transitions=0.9 * np.eye(n_states) + 0.1 * rng.dirichlet(np.ones(n_states), n_states),
        means=2 * rng.standard_normal((n_states, n_channels)),
        covariances=rng.uniform(0.5, 2, (n_states, n_channels)),
    ).set_params(n_jobs=1)
    frames, _ = model.sample(n_frames, random_state=0)
    peer = hmmlearn.GaussianHMM(n_states, implementation="scaling", init_params="")
    peer.startprob_, peer.transmat_ = model.start_probabilities_, model.transitions_
    peer.means_, peer.covars_ = model.means_.copy(), model.covariances_.copy()

    name = f"{n_states} ergodic states, one sequence of {n_frames:,} x {n_channels}"
    for method in ("score", "predict"):
        calls = (partial(getattr(one, method), frames) for one in (model, peer))
        ours, theirs = in_turns(*calls, rounds=5)
        _report(f"`{method}`: {name}", ours, "hmmlearn", theirs)
    ours, theirs = _time_iterations(model, frames, partial(_peer_iteration, peer, frames, None))
    _report(f"EM iteration: {name}", ours, "hmmlearn", theirs)


def compare_mixtures(covariance: str) -> None:
    """Time a whole fit of a Gaussian mixture to the frames of three FSDD words."""
    frames = np.vstack([one for word in fsdd_words()[:3] for one in word]).astype(np.float64)
    settings = {"max_iter": 20, "tol": 0, "random_state": 0}
    ours = latens.GaussianMixture(16, covariance=covariance, n_jobs=1, **settings)
    peer = mixture.GaussianMixture(16, covariance_type=covariance, **settings)
    name = f"Mixture fit: 16 {covariance} Gaussians, {len(frames):,} x 39, 20 iterations"
    times = in_turns(*(partial(one.fit, frames) for one in (ours, peer)), rounds=3)
    _report(name, times[0], "scikit-learn", times[1])


def _time_iterations(start: latens.HMM, sequences: Any, peer: Callable[[], None]) -> list[float]:
    """What each further iteration adds to the public `fit`, and the time of the peer's."""

    def fit(iterations: int) -> None:
        latens.HMM(init=start.model_, max_iter=iterations, tol=0, n_jobs=1).fit(sequences)

    many, one, theirs = in_turns(partial(fit, 1 + _ITERATIONS), partial(fit, 1), peer, rounds=5)
    return [(many - one) / _ITERATIONS, theirs]


def _gmm_hmm(start: latens.HMM) -> hmmlearn.GMMHMM:
    peer = hmmlearn.GMMHMM(8, 8, covariance_type="diag", init_params="")
    peer.n_features = start.n_features_in_
    peer.startprob_, peer.transmat_ = start.start_probabilities_.copy(), start.transitions_.copy()
    peer.weights_, peer.means_ = start.weights_.copy(), start.means_.copy()
    peer.covars_ = start.covariances_.copy()
    peer._check()
    return peer


def _peer_iteration(peer: Any, frames: Floats, lengths: list[int] | None) -> None:
    """The body of hmmlearn's loop. Its `fit` would add a k-means start."""
    peer = copy.deepcopy(peer)  # Every round starts from the same parameters.
    statistics, _ = peer._do_estep(frames, lengths)
    peer._do_mstep(statistics)


def _report(job: str, ours: float, peer: str, theirs: float) -> None:
    print_row(
        job, f"{1000 * ours:,.0f} ms", f"{peer} {1000 * theirs:,.0f} ms", f"{theirs / ours:.1f}x"
    )
