"""Which pairs are compared, and the order that is fitted to the answers."""

import numpy as np
import pytest

from guiderail.guidance.mechanisms.preferences import bradley_terry, pairs_among


@pytest.mark.parametrize("count", [2, 20, 21, 300])
def test_pairs_join_all_descriptions_so_a_fit_finds_their_order(count):
    pairs, truth = pairs_among(count), np.linspace(-2, 2, count)
    wins = np.array([1 / (1 + np.exp(truth[j] - truth[i])) for i, j in pairs])
    assert len(pairs) == (count * (count - 1) // 2 if count <= 20 else 4 * count)
    assert np.corrcoef(bradley_terry(pairs, wins, count), truth)[0, 1] > 0.99
