import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from latens.models.hmm.topology import Topology


def test_left_to_right_with_a_skip():
    topology = Topology.left_to_right(4, skips=1)
    assert topology.moves.tolist() == [[1, 1, 1, 0], [0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1]]
    assert topology.ending_in_last_state().fits(np.array([1, 2, 3, 10**9])).tolist() == [0, 0, 1, 1]


@given(arrays(bool, (6, 4), fill=st.nothing()), st.lists(st.integers(1, 25), min_size=1))
def test_the_lengths_that_fit_match_a_count_of_paths(cells, lengths):
    initial, final, moves = cells[0], cells[1], cells[2:]
    counts = [initial @ np.linalg.matrix_power(1.0 * moves, n - 1) @ final for n in lengths]
    assert Topology(initial, moves, final).fits(np.array(lengths)).tolist() == [
        count > 0 for count in counts
    ]
