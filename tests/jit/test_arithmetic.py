"""The hand-vectorised arithmetic against NumPy, at sizes that leave every kind of remainder."""

import numba
import numpy as np
import pytest
from scipy import signal

from fastsim.jit import elementary, recursions, rows
from fastsim.jit.compiler import OPTIONS
from fastsim.jit.vectors import padded

# Not `kernel`: the cache is keyed on the package's source, and is no place for tests.
compiled = numba.njit(**OPTIONS)
rng = np.random.default_rng(0)


@compiled
def elementary_functions(positive, exponent, angle):
    return (
        elementary.log64(positive),
        float(elementary.log32(np.float32(positive))),
        elementary.exp64(exponent),
        elementary.expm1_64(exponent),
        elementary.sine_and_cosine64(angle),
        elementary.sine_and_cosine32(np.float32(angle)),
    )


def test_elementary_functions_are_good_to_a_few_units_in_the_last_place():
    positive = np.r_[np.geomspace(2.0**-100, 2.0**100, 1001), np.linspace(0.5, 2, 1000)]
    positive = positive.astype(np.float32).astype(float)
    sizes = np.geomspace(1e-30, 699, 500)
    exponent = np.r_[sizes, -sizes, np.linspace(-5, 5, 1001)]
    angle = np.linspace(-np.pi / 2, np.pi / 2, 2001)
    results = zip(*map(elementary_functions, positive, exponent, angle, strict=True), strict=True)
    log64, log32, exp64, expm1_64, circle64, circle32 = map(np.array, results)
    np.testing.assert_allclose(log64, np.log(positive), rtol=1e-15)
    np.testing.assert_allclose(log32, np.log(positive), rtol=5e-7)
    np.testing.assert_allclose(exp64, np.exp(exponent), rtol=1e-15)
    np.testing.assert_allclose(expm1_64, np.expm1(exponent), rtol=1e-15)
    circle = np.c_[np.sin(angle), np.cos(angle)]
    np.testing.assert_allclose(circle64, circle, rtol=0, atol=1e-15)
    np.testing.assert_allclose(circle32, circle, rtol=0, atol=5e-7)


@compiled
def discounted(x, pole, gain, forwards, backwards):
    recursions.discount_forwards(x, pole, gain, forwards)
    recursions.discount_backwards(backwards, pole, gain, backwards)


@pytest.mark.parametrize("pole", [0.0, 0.5, -0.99])
@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 16, 23, 1001])
def test_recursions_match_scipys_filter_and_stay_within_their_vector(size, pole):
    x, memory = rng.standard_normal(size), np.full((2, size + 16), np.nan)
    forwards, backwards = memory[0, 8:-8], memory[1, 8:-8]
    backwards[:] = x
    discounted(x, pole, 0.3, forwards, backwards)
    assert forwards == pytest.approx(signal.lfilter([0.3], [1, -pole], x), abs=1e-12)
    assert backwards[::-1] == pytest.approx(signal.lfilter([0.3], [1, -pole], x[::-1]), abs=1e-12)
    assert np.isnan(memory).sum() == 32


@compiled
def listed_products(table, listed, x, weights, dots, total):
    rows.row_dots(table[: listed.size], x, dots)
    rows.add_listed(table, listed, weights, total)


@compiled
def whole_products(table, x, weights, dots, total, constrained):
    rows.row_dots(table, x, dots)
    rows.add_rows(table, weights, total)
    rows.constrain(table, weights, constrained)
    rows.rescale(x, 2.0)
    return rows.squared_length(x)


def with_spare_room(values):
    """The three entries past the last row may hold anything."""
    return np.r_[values, [np.nan] * 3]


each_shape = pytest.mark.parametrize(
    ("count", "width"), [(0, 16), (1, 16), (2, 32), (3, 48), (4, 16), (5, 16), (13, padded(1001))]
)


@each_shape
@pytest.mark.parametrize("storage", [np.float32, np.int16])
def test_products_with_listed_rows(storage, count, width):
    table = rng.integers(-30_000, 30_000, (20, width)).astype(storage)
    listed, weights = rng.permutation(20)[:count], rng.standard_normal(count)
    x, start = rng.standard_normal((2, width), np.float32)
    dots, total = with_spare_room(np.zeros(count)), start.copy()
    listed_products(table, listed, x, with_spare_room(weights), dots, total)
    chosen, slack = table[listed].astype(float), 30_000 * 1e-6 * np.sqrt(width)
    assert dots[:count] == pytest.approx(table[:count].astype(float) @ x, abs=slack)
    assert total == pytest.approx(start + weights @ chosen, abs=slack)


@each_shape
def test_products_and_constraints_with_orthonormal_rows(count, width):
    table = np.linalg.qr(rng.standard_normal((width, 16)))[0].T.copy()[:count]
    (x, start), targets = rng.standard_normal((2, width)), rng.standard_normal(count)
    moves, dots = with_spare_room(targets), with_spare_room(np.zeros(count))
    total, constrained = start.copy(), start.copy()
    length = whole_products(table, x.copy(), moves, dots, total, constrained)
    assert length == pytest.approx(4 * x @ x, rel=1e-13)
    assert dots[:count] == pytest.approx(table @ x, abs=1e-12)
    assert total == pytest.approx(start + targets @ table, abs=1e-12)
    assert table @ constrained == pytest.approx(targets, abs=1e-12)
    assert constrained == pytest.approx(start + moves[:count] @ table, abs=1e-12)
