"""Tests of fit and independence for samplers. Each returns a p-value."""

import numpy as np
from scipy import fft, stats

# Some 80 checks use this level, so together they reject a correct sampler under 1% of the time.
LEVEL = 1e-4


def fit_p_value(draws, quantile):
    """Against a symmetric law, in bins that narrow to 20 expected draws in each tail.

    `quantile` maps a probability of at most ½ to the point with that much above it.
    """
    tails = np.r_[np.geomspace(20 / draws.size, 0.02, 12), np.linspace(0.04, 0.48, 12)]
    edges = np.r_[-quantile(tails), 0, quantile(tails)[::-1]]
    shares = np.diff(np.r_[0, tails, 0.5, 1 - tails[::-1], 1])
    counts = np.diff(np.r_[0, np.searchsorted(np.sort(draws, axis=None), edges), draws.size])
    return stats.chisquare(counts, shares * draws.size).pvalue


def independence_p_value(first, second=None, lags=1024):
    """No correlation between values, or between their sizes, at any lag within `lags` either way.

    With one stream, the lags are those within it. Bounded transforms keep the normal
    approximation good under heavy tails.
    """
    largest = 0.0
    for transform in (np.tanh, lambda x: np.tanh(np.abs(x))):
        a, b = (
            stats.zscore(transform(x.astype(float)))
            for x in (first, first if second is None else second)
        )
        scores = fft.irfft(fft.rfft(a) * fft.rfft(b).conj(), len(a)) / np.sqrt(len(a))
        tested = scores[1:lags] if second is None else np.r_[scores[:lags], scores[-lags:]]
        largest = max(largest, np.abs(tested).max())
    return 2 * len(tested) * 2 * stats.norm.sf(largest)
