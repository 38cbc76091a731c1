"""Fast, trustworthy error bars for model evaluations."""

from puma_fast._base import VERSION, UndefinedMetricWarning
from puma_fast._dropins import (
    accuracy_score,
    classification_report,
    confusion_matrix,
    f1_score,
    fbeta_score,
    kendalltau,
    mean_absolute_error,
    median_absolute_error,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
    roc_auc_score,
    roc_curve,
    root_mean_squared_error,
    spearmanr,
)
from puma_fast._inference.api import bootstrap, score
from puma_fast._kernels import backend
from puma_fast._metrics import list_metrics
from puma_fast._metrics.custom import Metric

__version__ = VERSION

__all__ = [
    "Metric",
    "UndefinedMetricWarning",
    "accuracy_score",
    "backend",
    "bootstrap",
    "classification_report",
    "confusion_matrix",
    "f1_score",
    "fbeta_score",
    "kendalltau",
    "list_metrics",
    "mean_absolute_error",
    "median_absolute_error",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "score",
    "spearmanr",
]
