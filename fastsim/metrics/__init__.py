"""What is recorded of each fit. The kernel, the store and the exports all follow `METRICS`."""

from fastsim.metrics.declarations import METRICS, Metric, Solved, metrics_of

__all__ = ["METRICS", "Metric", "Solved", "metrics_of"]
