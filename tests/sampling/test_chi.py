"""The chi sampler has its exact law. Each check rejects a correct one with probability `LEVEL`."""

import numpy as np
import pytest
from scipy import stats

from fastsim.jit.compiler import in_place_kernel
from fastsim.sampling import streams
from fastsim.sampling.chi import sample_chi

LEVEL = 1e-4


@in_place_kernel
def fill_with_chi(stream, key, dimension, out):
    streams.start(stream, key, 0)
    for i in range(out.size):
        out[i] = sample_chi(stream, dimension)


def p_value(dimension, claimed):
    draws = np.empty(200_000)
    fill_with_chi(streams.new_stream(), streams.stream_key(1, "chi", dimension), dimension, draws)
    return stats.kstest(draws, stats.chi(claimed).cdf).pvalue


@pytest.mark.parametrize("dimension", [1, 2, 3, 10, 199, 10**6])
def test_draws_follow_the_chi_law(dimension):
    assert p_value(dimension, dimension) > LEVEL


@pytest.mark.parametrize("dimension", [1, 199])
def test_the_check_rejects_one_dimension_too_few(dimension):
    assert p_value(dimension, dimension + 1) < LEVEL
