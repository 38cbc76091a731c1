"""Stand-ins for functions of scikit-learn and scipy, with their arguments and conventions.

docs/migrating.md lists every difference.
"""

from puma_fast._dropins.classification import (
    accuracy_score,
    confusion_matrix,
    f1_score,
    fbeta_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from puma_fast._dropins.classification_table import classification_report
from puma_fast._dropins.correlation import kendalltau, spearmanr
from puma_fast._dropins.regression import (
    mean_absolute_error,
    median_absolute_error,
    root_mean_squared_error,
)
from puma_fast._dropins.roc import roc_auc_score, roc_curve

__all__ = [
    "accuracy_score",
    "classification_report",
    "confusion_matrix",
    "f1_score",
    "fbeta_score",
    "kendalltau",
    "mean_absolute_error",
    "median_absolute_error",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "spearmanr",
]
