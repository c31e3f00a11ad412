"""What every engine measures: a `Metric` declares a quantity, and its `Samples` hold what the replications saw."""

from osasim.metrics.metric import Metric
from osasim.metrics.samples import Curve, Mean, Measured, Quantile, Ratio, Samples

__all__ = ["Curve", "Mean", "Measured", "Metric", "Quantile", "Ratio", "Samples"]
