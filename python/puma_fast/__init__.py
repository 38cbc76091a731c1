"""Fast, trustworthy error bars for model evaluations."""

from puma_fast._base import VERSION, UndefinedMetricWarning
from puma_fast._inference.api import bootstrap, score
from puma_fast._kernels import backend
from puma_fast._metrics import list_metrics
from puma_fast._metrics.custom import Metric

__version__ = VERSION

__all__ = [
    "Metric",
    "UndefinedMetricWarning",
    "backend",
    "bootstrap",
    "list_metrics",
    "score",
]
