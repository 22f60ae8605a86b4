import numpy as np
import pytest

from fastsim.model.signal import draw_coefficients


@pytest.mark.parametrize(("density", "count"), [(0.0, 1), (0.1, 20), (1.0, 200)])
@pytest.mark.parametrize("values", ["gaussian", "constant"])
def test_the_signal_has_the_asked_size_and_support(density, count, values):
    beta, prior, _ = draw_coefficients(1, 200, density, 3.0, values, 0.5)
    assert np.count_nonzero(beta) == count
    assert len(set(beta[beta != 0])) == (count if values == "gaussian" else 1)
    assert np.linalg.norm(beta) == pytest.approx(3)
    assert np.linalg.norm(beta - prior) == pytest.approx(0.5)


def test_a_sweep_moves_one_signal_and_a_new_seed_draws_another():
    sparse = draw_coefficients(1, 100, 0.1, 1.0, "gaussian", 1.0)
    dense = draw_coefficients(1, 100, 0.5, 1.0, "gaussian", 2.0)
    assert np.all(dense.beta[sparse.beta != 0] != 0)
    np.testing.assert_allclose(dense.prior_error, 2 * sparse.prior_error)
    assert not np.allclose(draw_coefficients(2, 100, 0.1, 1.0, "gaussian", 1.0).beta, sparse.beta)
