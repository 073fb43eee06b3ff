"""Print the speed tables of docs/benchmarks.md. Run it on a quiet machine."""

import warnings

import peers
from commands import time_commands
from threadpoolctl import threadpool_limits
from threads import compare_threads
from workloads import print_header


def main() -> None:
    """Run every comparison in one go, so that the ratios share a machine and a moment."""
    warnings.simplefilter("ignore")  # The peers warn of their iteration caps.
    print_header("Job, on one thread", "latens", "Peer", "Ratio")
    with threadpool_limits(1):
        yardstick = peers.compare_word_models()
        peers.compare_features()
        peers.compare_ergodic(n_states=4, n_frames=1_000_000, n_channels=3)
        peers.compare_ergodic(n_states=100, n_frames=20_000, n_channels=10)
        peers.compare_mixtures("diag")
        peers.compare_mixtures("full")
    print_header("Command", "Wall time", f"Y = {yardstick:.1f} s", "Peak memory")
    time_commands(yardstick)
    print_header("On FSDD", "Two threads", "Two processes", "Share", "Identical results")
    compare_threads()


if __name__ == "__main__":
    main()
