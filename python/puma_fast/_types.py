"""The types of the public signatures. Run-time checks take their choices from these."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


class FrameLike(Protocol):
    """A pandas, polars, Arrow or Dask frame, or a dict of columns."""

    def __getitem__(self, name: Any, /) -> Any: ...


ColumnLike: TypeAlias = Iterable[Any] | SupportsArray
"""An entry per item: a list, generator, array, series or table, or with `data=` a column's name."""
FloatOrArray: TypeAlias = Any
"""A float, or an array if it is per class. A union would make type checkers refuse either use."""
PathLike: TypeAlias = str | os.PathLike[str]
Seed: TypeAlias = int | np.integer[Any] | np.random.Generator | None

MethodName = Literal["auto", "percentile", "basic", "BCa", "normal", "studentized"]
Alternative = Literal["two-sided", "less", "greater"]
MissingPolicy = Literal["raise", "drop", "wrong"]
ComparisonTest = Literal[
    "auto", "permutation", "bootstrap", "t", "wilcoxon", "mcnemar", "wilcoxon_per_class"
]
CorrectionName = Literal["holm", "bh", "none"]
# These add the spellings of scipy and statsmodels, which work but which no message lists.
IntervalMethod = Literal[MethodName, "bca"]
Correction = Literal[CorrectionName, "fdr_bh", "benjamini-hochberg"]
CurveKind = Literal["roc", "pr", "calibration"]
Band = Literal["pointwise", "simultaneous"]

# Those of scikit-learn and scipy.
Average = Literal["macro", "binary", "micro", "weighted", "samples"]
AucAverage = Literal["macro", "micro", "weighted", "samples"]
MultiClass = Literal["raise", "ovr", "ovo"]
Normalize = Literal["true", "pred", "all"]
MultiOutput = Literal["uniform_average", "raw_values"]
ZeroDivision: TypeAlias = Literal["warn"] | float
NanPolicy = Literal["propagate", "omit", "raise"]
PValueMethod = Literal["auto", "exact", "asymptotic"]
TauVariant = Literal["b", "c"]
ZeroMethod = Literal["wilcox", "pratt", "zsplit"]

MeanMethod = Literal["t", "normal"]
BleuTokenizer = Literal["13a", "zh", "char", "none"]
BleuSmoothing = Literal["exp", "none", "floor", "add-k"]
RougeTokenizer = Literal["unicode", "ascii"]
ReplyFormat = Literal["json", "yaml", "markdown"]
MeasurementLevel = Literal["interval", "ordinal", "nominal"]
EvalAverage = Literal["items", "tasks"]
Task = Literal["classification", "estimation", "text", "retrieval"]
TimeUnit = Literal["ns", "us", "ms", "s"]
Direction = Literal["higher", "lower"]

# These only tell a type checker what `score` returns. For any other name that is left open.
# fmt: off
ScalarMetric = Literal[
    "accuracy", "balanced_accuracy", "mcc", "cohen_kappa", "specificity", "hamming_loss",
    "precision", "precision_macro", "precision_micro", "precision_weighted", "precision_samples",
    "recall", "recall_macro", "recall_micro", "recall_weighted", "recall_samples",
    "f1", "f1_macro", "f1_micro", "f1_weighted", "f1_samples", "f1_of_means",
    "fbeta", "fbeta_macro", "fbeta_micro", "fbeta_weighted", "fbeta_samples",
    "roc_auc", "roc_auc_ovr", "average_precision", "recall_at_precision", "tpr_at_fpr",
    "top_k_accuracy", "brier", "log_loss", "ece",
    "mae", "mdae", "mse", "rmse", "mape", "r2", "sa", "pearson", "spearman", "kendall",
    "mean", "median", "quantile", "p50", "p95", "p99",
    "rouge1", "rouge2", "rougeL", "rougeLsum", "bleu", "chrf", "perplexity", "mrr", "map",
    "spr", "tokens_per_second", "mttd", "mttr", "olympic", "judged_mean",
]
PerLabelMetric = Literal[
    "precision_per_class", "recall_per_class", "f1_per_class", "fbeta_per_class", "bradley_terry",
]
# fmt: on
