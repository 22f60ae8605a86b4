"""The losses. Each is one file; importing it here is its registration."""

from fastsim.losses.absolute import Absolute
from fastsim.losses.base import LOSSES, Loss
from fastsim.losses.huber import Huber
from fastsim.losses.logcosh import LogCosh
from fastsim.losses.power import Power
from fastsim.losses.quantile import Quantile
from fastsim.losses.squared import Squared

__all__ = ["LOSSES", "Absolute", "Huber", "LogCosh", "Loss", "Power", "Quantile", "Squared"]
