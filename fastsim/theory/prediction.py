"""The record that theory returns for a cell and that a store keeps."""

from typing import NamedTuple


class Prediction(NamedTuple):
    """Predicted means over replications, with e = β̂ − β* and Δ = β* − centre.

    Where theory does not apply the first four numbers are NaN and `reason` says why.
    """

    prediction_error: float
    """E eᵀΣe; the risk is this over p."""
    l2_error: float
    """E ‖e‖²; NaN, with no reason, where only the fitted values are sure to be unique."""
    relative_se: float
    """The prediction's own Monte Carlo error over its value; 0 where it is an integral."""
    degrees_of_freedom: float
    """The fit's effective number of parameters."""
    floor: float
    """ΔᵀΣΔ, the prediction error of the centre itself."""
    l2_floor: float
    """‖Δ‖²."""
    energy_mean: float
    """The exact mean of the noise energy ‖sw‖²/n; NaN where it is infinite."""
    reason: str
