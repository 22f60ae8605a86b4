"""What is recorded of each fit. The kernel, the store and the exports all follow `METRICS`."""

from fastsim.metrics.declarations import (
    BY_COORDINATE,
    METRICS,
    Metric,
    Solved,
    metrics_of,
    wanted_metrics,
)

__all__ = ["BY_COORDINATE", "METRICS", "Metric", "Solved", "metrics_of", "wanted_metrics"]
