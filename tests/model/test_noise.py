import math

import numpy as np
import pytest
from scipy import integrate, stats

from fastsim.model.noise import Contaminated, Gaussian, Laplace, Pareto, Stable, StudentT

SIZES = np.array([0.0, 0.02, 0.5, 0.99, 1.01, 2.5, 7.0, 30.0])
LAWS = [
    StudentT(0.5),
    StudentT(1.5),
    StudentT(5.0),
    Pareto(1.5),
    Pareto(3.0),
    Stable(0.5),
    Stable(1.5),
    Stable(1.99),
    Stable(2.0),
    Gaussian(),
    Laplace(),
    Contaminated(0.1, 5.0),
]


@pytest.mark.parametrize(
    ("law", "oracle"),
    [
        (StudentT(1.5), stats.t(1.5)),
        (Stable(0.5), stats.levy_stable(0.5, 0)),
        (Stable(1.0), stats.cauchy()),
        (Stable(1.7), stats.levy_stable(1.7, 0)),
        (Stable(2.0), stats.norm(scale=math.sqrt(2))),
        (Gaussian(), stats.norm()),
        (Laplace(), stats.laplace()),
    ],
)
def test_laws_match_scipy(law, oracle):
    np.testing.assert_allclose(law.density(-SIZES), oracle.pdf(SIZES), rtol=1e-7)
    np.testing.assert_allclose(law.survival(SIZES), 2 * oracle.sf(SIZES), rtol=1e-7)


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_the_density_integrates_to_the_survival_function(law):
    mass, _ = integrate.quad(law.density, 0.3, 6, points=[1])
    assert 2 * mass == pytest.approx(law.survival(0.3) - law.survival(6), rel=1e-8)


@pytest.mark.parametrize("law", [law for law in LAWS if law.tail_index < math.inf], ids=repr)
def test_far_tails_keep_their_relative_accuracy(law):
    t, alpha = 1e25, law.tail_index
    assert law.survival(t) * t**alpha == pytest.approx(law.tail_constant, rel=1e-7)
    assert law.density(t) * t ** (alpha + 1) == pytest.approx(alpha * law.tail_constant / 2, 1e-7)


def test_student_t_has_the_reference_variances():
    variances = [StudentT(1.5).effective_variance(n) for n in (200, 2000, 20000)]
    assert variances == pytest.approx([14.64570, 35.00821, 78.88539], abs=5e-6)
    assert StudentT(1.5).tail_constant == pytest.approx(0.7541705, abs=5e-8)


@pytest.mark.parametrize("alpha", [0.5, 1.0, 1.9])
@pytest.mark.parametrize("n", [1, 2, 10**8])
def test_pareto_variance_has_its_closed_form(alpha, n):
    exact = 1 + 2 * (n ** (2 / alpha - 1) - 1) / (2 - alpha)
    assert Pareto(alpha).effective_variance(n) == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_effective_variance_is_the_clipped_second_moment(law):
    level = min(law.clip_level(50), 1e12)
    moment, _ = integrate.quad(
        lambda x: 2 * math.exp(2 * x) * law.survival(math.exp(x)), -20, math.log(level), points=[0]
    )
    assert law.effective_variance(50) == pytest.approx(moment, rel=1e-7)


def test_tail_index_two_has_no_clip_and_no_variance():
    assert StudentT(2.0).clip_level(100) == Pareto(2.0).effective_variance(100) == math.inf
