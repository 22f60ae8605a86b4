"""Every built-in loss against its own value, and its machine code against its Python."""

import numpy as np
import pytest
from scipy import optimize

from fastsim.losses import LOSSES, Absolute, Huber, LogCosh, Loss, Power, Quantile, Squared
from fastsim.losses.compiled import vectorised

EXAMPLES = [
    Squared(),
    Huber(0.2),
    Huber(1.5),
    Absolute(),
    Quantile(0.1),
    Quantile(0.8),
    LogCosh(),
    Power(1.1),
    Power(1.6),
    Power(2),
]
# 74 points, so that vectorised loops have a remainder. None is near a corner.
SIZES = np.geomspace(1.1e-3, 1.3e3, 37)
POINTS = np.r_[-SIZES[::-1], SIZES]
EXTREMES = np.array([-1e100, -1e12, -1e-12, -1e-100, 0.0, 1e-100, 1e-12, 1e12, 1e100])
STEPS = [1e-2, 0.7, 50.0]

each_loss = pytest.mark.parametrize("loss", EXAMPLES, ids=str)
each_step = pytest.mark.parametrize("step", STEPS)


def at(function, points, *arguments):
    return np.array([function(float(point), *arguments) for point in points])


def slope(function, *arguments):
    gap = 1e-5 * np.abs(POINTS)
    above, below = (at(function, POINTS + side * gap, *arguments) for side in (1, -1))
    return (above - below) / (2 * gap)


def test_every_built_in_loss_has_an_example():
    built_in = {kind for kind in LOSSES.values() if kind.is_built_in()}
    assert built_in == {type(loss) for loss in EXAMPLES}


@each_loss
def test_the_score_is_the_slope_of_a_value_that_is_least_at_zero(loss):
    assert loss.value(0.0) == 0 < at(loss.value, POINTS).min()
    assert at(loss.score, POINTS) == pytest.approx(slope(loss.value), rel=1e-7)


@each_loss
def test_the_curvature_is_the_slope_of_the_score(loss):
    assert at(loss.curvature, POINTS) == pytest.approx(slope(loss.score), rel=1e-6, abs=1e-10)


@each_loss
@each_step
def test_the_prox_is_the_minimiser_that_scipy_finds(loss, step):
    for point in POINTS[::3]:
        found = optimize.minimize_scalar(
            lambda x, point=point: step * loss.value(x) + (x - point) ** 2 / 2,
            bounds=sorted([0.0, point]),
            options={"xatol": 1e-10 * abs(point)},
        )
        assert loss.prox(point, step) == pytest.approx(found.x, abs=1e-6 * abs(point))


@each_loss
@each_step
def test_the_derived_curvature_and_prox_agree_with_the_closed_forms(loss, step):
    derived = at(lambda point: Loss.prox(loss, point, step), POINTS)
    assert derived / POINTS == pytest.approx(at(loss.prox, POINTS, step) / POINTS, abs=1e-10)
    derived = at(lambda point: Loss.curvature(loss, point), POINTS)
    assert derived == pytest.approx(at(loss.curvature, POINTS), rel=1e-6, abs=1e-10)


@each_loss
@each_step
def test_the_envelope_gives_two_derivatives_of_moreaus_envelope(loss, step):
    def moreau(point):
        nearest = loss.prox(point, step)
        return loss.value(nearest) + (point - nearest) ** 2 / (2 * step)

    score, bend = vectorised(loss).envelope(POINTS, step)
    assert score == pytest.approx(slope(moreau), rel=1e-7)
    assert bend == pytest.approx((1 - slope(loss.prox, step)) / step, rel=1e-5, abs=1e-7)


@each_loss
def test_compiled_equals_python(loss):
    compiled, points = vectorised(loss), np.r_[POINTS, EXTREMES]
    for name in ("value", "score"):
        expected = at(getattr(loss, name), points)
        np.testing.assert_allclose(getattr(compiled, name)(points), expected, rtol=1e-12)
    expected = at(loss.curvature, points)
    np.testing.assert_allclose(compiled.curvature(points), expected, rtol=1e-12, atol=1e-15)
    for step in STEPS:
        gaps = compiled.prox(points, step) - at(loss.prox, points, step)
        assert np.all(np.abs(gaps) <= 1e-12 * np.abs(points))


def test_arrays_keep_their_shape():
    table = POINTS.reshape(2, -1).T
    np.testing.assert_array_equal(vectorised(Huber(1.5)).score(table), np.clip(table, -1.5, 1.5))


@pytest.mark.parametrize(
    ("loss", "kinked", "growth"),
    [
        (Squared(), False, 2),
        (Huber(1e-6), False, 1),
        (Absolute(), True, 1),
        (Quantile(0.01), True, 1),
        (LogCosh(), False, 1),
        (Power(1.01), False, 1.01),
    ],
    ids=str,
)
def test_the_kink_and_the_growth_are_read_from_the_score(loss, kinked, growth):
    assert (loss.kinked, loss.growth) == (kinked, growth)
