"""Theorems 3.1 and 3.2, which concern the noise alone."""

import math
from collections.abc import Iterator

import numpy as np

from fastsim.analysis.plots.style import GUIDE_COLOUR, series_look
from fastsim.paper.audit.finding import FLAT, Finding, exponent, listed, near, positive
from fastsim.paper.audit.lab import Lab
from fastsim.paper.audit.model import LAW, SIZES, TAIL_INDEX
from fastsim.sampling.noise import draw_noise
from fastsim.theory.printed import variance_as_printed

_VECTORS, _VECTORS_AT_ONCE = 1000, 50


def effective_variance(lab: Lab) -> Iterator[Finding]:
    """Equation (2) against the exact integral."""
    sizes = [2 * 10**power for power in (3, 6, 9, 12)]
    excesses = [variance_as_printed(LAW, n) / LAW.effective_variance(n) - 1 for n in sizes]
    yield Finding(
        "Theorem 3.1(i)",
        "The winsorised variance tends to equation (2).",
        f"Equation (2) is off by {listed(excesses, '+.2%')} at n = {listed(sizes, '.0e')}.",
        near(excesses[-1], 0, 1e-3),
    )


def concentration(lab: Lab) -> Iterator[Finding]:
    """The spread of the realised noise energy as n grows."""
    ratios = {n: _energy_ratios(n) for n in SIZES}
    spreads = [float(sample.std()) for sample in ratios.values()]
    limit = (2 - TAIL_INDEX) / math.sqrt(LAW.tail_constant * (4 - TAIL_INDEX))
    with lab.figure("noise_energy") as (axes,):
        for index, (n, sample) in enumerate(ratios.items()):
            axes.ecdf(sample, color=series_look(index)["color"], label=f"n = {n:,}")
        axes.axvline(1, color=GUIDE_COLOUR, linestyle="--", label="the claimed limit")
        axes.set(xlim=(0, 3), xlabel=r"noise energy $\Vert w \Vert^2 / (n \sigma_n^2)$")
        axes.set(ylabel="share of noise vectors below", title="Theorem 3.1(ii): the noise energy")
    yield Finding(
        "Theorem 3.1(ii)",
        "The noise energy over its mean tends to 1.",
        f"Its standard deviation is {listed(spreads, '.2f')} at n = {listed(SIZES)}; "
        f"the fourth moment gives the limit {limit:.3f}.",
        positive(-exponent(SIZES[1:], spreads[1:]), FLAT),
    )


def fisher_information(lab: Lab) -> Iterator[Finding]:
    """One observation's information about its location, from the density itself."""
    grid = np.sinh(np.linspace(-15, 15, 60_001))
    density = LAW.density(grid)
    information = float(np.trapezoid(np.gradient(density, grid) ** 2 / density, grid))
    products = [information * LAW.effective_variance(n) for n in SIZES]
    yield Finding(
        "Theorem 3.2",
        "One observation's Fisher information is of the order of 1 / sigma_n^2.",
        f"It is {information:.4f} at every n, which is {listed(products)} times 1 / sigma_n^2 "
        f"at n = {listed(SIZES)}.",
        near(exponent(SIZES, products), 0, FLAT),
    )
    yield Finding(
        "Theorem 3.2",
        "The sample's Fisher information diverges.",
        f"It is {information:.4f} n, where the paper has order n^{2 - 2 / TAIL_INDEX:.2f}.",
        positive(information, 1e-6),
    )


def _energy_ratios(n: int) -> np.ndarray:
    batches = (
        draw_noise(LAW, n, LAW.clip_level(n), 1, start, start + _VECTORS_AT_ONCE)
        for start in range(0, _VECTORS, _VECTORS_AT_ONCE)
    )
    energies = np.concatenate([np.mean(batch**2, axis=1) for batch in batches])
    return energies / LAW.effective_variance(n)
