"""The chi sampler has its exact law. Each check rejects a correct one with probability `LEVEL`."""

import numpy as np
import pytest
from scipy import stats

from fastsim.jit.compiler import in_place_kernel
from fastsim.sampling import streams
from fastsim.sampling.chi import sample_chi, sample_scales, student_scales

LEVEL = 1e-4


@in_place_kernel
def fill_with_chi(stream, key, dimension, out):
    streams.start(stream, key, 0)
    for i in range(out.size):
        out[i] = sample_chi(stream, dimension)


@in_place_kernel
def fill_with_scales(sampler, stream, key, df, out):
    streams.start(stream, key, 0)
    sample_scales(sampler, (stream, df, out))


@pytest.mark.parametrize("df", [2.001, 3.0, 7.5, 1000.0])
def test_row_scales_follow_their_law_and_not_a_neighbouring_one(df):
    scales, key = np.empty(200_000), streams.stream_key(1, "scales")
    fill_with_scales(student_scales.address, streams.new_stream(), key, df, scales)
    right, wrong = (
        stats.kstest((df - 2) / scales**2, stats.chi2(each).cdf).pvalue for each in (df, 1.03 * df)
    )
    assert right > LEVEL > wrong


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
