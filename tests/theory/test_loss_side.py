import math

import numpy as np
import pytest

from fastsim.losses import Absolute, Huber, LogCosh, Loss, Power, Quantile
from fastsim.losses.compiled import vectorised
from fastsim.model.noise import Contaminated, Laplace, Pareto, Stable, StudentT
from fastsim.penalties import Ridge
from fastsim.theory.energy import energy_ratios
from fastsim.theory.loss_side import LossSide
from tests.theory.cells import cell_of, error_of

COUNT = 400_000
DRAWS = {
    StudentT(1): lambda rng: rng.standard_cauchy(COUNT),
    Stable(1): lambda rng: rng.standard_cauchy(COUNT),
    Pareto(0.5): lambda rng: (1 + rng.pareto(0.5, COUNT)) * rng.choice([-1, 1], COUNT),
    Laplace(): lambda rng: rng.laplace(size=COUNT),
    Contaminated(0.2, 1e-3): lambda rng: (
        rng.normal(size=COUNT) * rng.choice([1, 1e-3], COUNT, p=[0.8, 0.2])
    ),
}


@pytest.mark.parametrize("law", DRAWS, ids=repr)
@pytest.mark.parametrize(
    "loss", [Huber(0.7), Absolute(), Quantile(0.8), LogCosh(), Power(1.3)], ids=repr
)
def test_expectations_match_sampling(loss, law):
    cell = cell_of(20, 5, loss, law=law, winsorize=True, scale=0.5)
    rng = np.random.default_rng(0)
    noise = 0.5 * np.clip(DRAWS[law](rng), -cell.clip, cell.clip)
    values, slopes = vectorised(loss).envelope(noise + 0.2 * rng.normal(size=COUNT), 0.6)

    def deviations(scores):
        pairs = [(scores.curvature, slopes), (scores.energy, values**2)]
        return max(abs(exact - s.mean()) / s.std() * math.sqrt(COUNT) for exact, s in pairs)

    assert deviations(LossSide(cell).scores(0.2, 0.6)) < 4.5
    assert deviations(LossSide(cell).scores(0.2, 0.7)) > 4.5


@pytest.mark.parametrize(
    "law", [StudentT(0.5), Stable(1.5), Pareto(1.5), Pareto(900), Laplace()], ids=repr
)
@pytest.mark.parametrize("spread", [1e-12, 1e-4, 0.3, 50, 1e9])
def test_the_residual_law_has_the_right_mass_and_variance(law, spread):
    cell = cell_of(loss=Power(2), law=law, winsorize=True)
    scores = LossSide(cell).scores(spread, 1.0)
    assert scores.curvature == pytest.approx(1 / 2, rel=1e-6)
    assert scores.energy == pytest.approx((cell.variance + spread**2) / 4, rel=1e-6)


def test_a_users_loss_needs_no_prox_and_no_corners():
    class UndeclaredHuber(Loss):
        width: float

        def value(self, residual):
            slope = self.score(residual)
            return slope * (residual - slope / 2)

        def score(self, residual):
            return min(max(residual, -self.width), self.width)

    options = {"penalty": Ridge(), "law": StudentT(1.5), "lam": 0.1}
    expected = error_of(loss=Huber(1.3), **options)
    assert error_of(loss=UndeclaredHuber(1.3), **options) == pytest.approx(expected, rel=1e-5)


def test_the_energy_rule_averages_like_sampled_noise_vectors():
    cell = cell_of(101, 50, law=StudentT(1.5), winsorize=True)
    ratios, weights = energy_ratios(LossSide(cell).realised_scores(1.0, 1.0), cell.n)
    noise = np.clip(
        np.random.default_rng(0).standard_t(1.5, (40_000, cell.n)), -cell.clip, cell.clip
    )
    roots = np.sqrt(np.mean(noise**2, axis=1) / cell.variance)
    allowed = 4 * roots.std() / math.sqrt(len(roots))
    assert [weights.sum(), weights @ ratios] == pytest.approx([1, 1], rel=1e-6)
    assert abs(weights @ np.sqrt(ratios) - roots.mean()) < allowed
    assert abs(1 - roots.mean()) > allowed, "the mean energy alone must not pass"
