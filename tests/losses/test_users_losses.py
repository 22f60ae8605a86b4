"""Losses that users write: what is refused, and that the code which runs is the code written."""

import math

import numpy as np
import pytest

from fastsim import InputError, Loss
from fastsim.losses import Huber, Squared, base
from fastsim.losses.checks import check_loss
from fastsim.losses.compiled import compile_loss, vectorised
from fastsim.penalties import Shrinkage
from fastsim.solve.profile import Difficulty, Profile


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(base, "LOSSES", dict(base.LOSSES))


def loss_from(value, score):
    methods = {"value": lambda self, t: value(t), "score": lambda self, t: score(t)}
    return type("Mine", (Loss,), methods)()


FLAWED = {
    "least at zero": (lambda t: (t - 1) ** 2 / 2, lambda t: t - 1),
    "convex": (lambda t: math.log1p(t * t), lambda t: 2 * t / (1 + t * t)),
    "not the slope of its value": (lambda t: t * t, lambda t: t),
    "jumps at -1": (lambda t: max(abs(t) - 1, 0), lambda t: math.copysign(abs(t) > 1, t)),
    "no faster than the squared": (lambda t: t**4 / 4, lambda t: t**3),
    "grow on both sides": (lambda t: min(t, 0) ** 2 / 2, lambda t: min(t, 0)),
    "residuals of any size": (lambda t: math.log(math.cosh(t)), math.tanh),
}


@pytest.mark.parametrize("cause", FLAWED)
def test_a_loss_that_solvers_would_get_wrong_is_refused_naming_its_flaw(cause):
    with pytest.raises(InputError, match=cause):
        check_loss(loss_from(*FLAWED[cause]))


def test_a_loss_without_a_score_is_refused():
    class Unfinished(Loss):
        def value(self, residual):
            return abs(residual)

    with pytest.raises(InputError, match="both value and score"):
        check_loss(Unfinished())


def test_a_prox_that_belongs_to_another_loss_is_refused():
    class Mistaken(Huber):
        prox = Squared.prox

    with pytest.raises(InputError, match="its prox"):
        check_loss(Mistaken(1.5))


def test_a_subclass_with_its_own_score_takes_none_of_its_parents_shortcuts():
    class Clipped(Squared):
        k: float
        value, score = Huber.value, Huber.score

    loss = Clipped(1.5)
    check_loss(loss)
    assert (loss.prox(10.0, 2.0), loss.curvature(10.0)) == pytest.approx((7, 0))
    ridge = Profile(40, 20, Squared(), Shrinkage(0.0, 0.1), False, 1e-5, Difficulty(0.5, 1, 1))
    assert ridge.is_linear_system and not ridge._replace(loss=loss).is_linear_system


@pytest.mark.parametrize("k", [math.nan, math.inf, "1", True, None, 0])
def test_a_parameter_must_be_a_finite_number_in_range(k):
    with pytest.raises(InputError, match=r"^k = "):
        check_loss(Huber(k))


def test_a_class_registers_under_its_name_but_never_a_built_in_one():
    class TiltedSquare(Loss):
        pass

    assert base.LOSSES["tilted_square"] is TiltedSquare
    with pytest.raises(InputError, match="built-in"):
        type("Huber", (Loss,), {})
    assert base.LOSSES["huber"] is Huber


def test_code_that_cannot_be_compiled_is_refused_naming_the_class():
    with pytest.raises(InputError, match="Mine cannot be compiled"):
        compile_loss(loss_from(lambda t: t * t / 2, lambda t: t))


def expectile(weight):
    """The same class, as a notebook defines it anew after an edit."""

    class Expectile(Loss):
        level: float
        factor = weight

        def value(self, residual):
            return residual * self.score(residual) / 2

        def score(self, residual):
            return self.factor * residual * (self.level if residual > 0 else 1 - self.level)

    return Expectile(0.8)


def test_a_redefined_class_runs_the_new_code_and_a_changed_constant_is_noticed():
    points = np.array([-3.0, -0.5, 0.0, 2.0])
    for weight in (1.0, 3.0):
        loss, steepness = expectile(weight), weight * np.where(points > 0, 0.8, 0.2)
        check_loss(loss)
        assert vectorised(loss).score(points) == pytest.approx(steepness * points)
        assert vectorised(loss).prox(points, 2.0) == pytest.approx(points / (1 + 2 * steepness))
    assert expectile(1.0).fingerprint() == expectile(1.0).fingerprint() != loss.fingerprint()
    type(loss).factor = 5.0
    with pytest.raises(InputError, match="changed since it was compiled"):
        compile_loss(loss)
