"""Fast, trustworthy error bars for model evaluations."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from puma_fast._base import VERSION as __version__

# A name loads on first use, so that a program waits only for the modules that it needs.
_HOMES = {
    "_api.bootstrap": ("bootstrap",),
    "_api.compare": ("compare",),
    "_api.curve": ("curve",),
    "_api.describe": ("describe",),
    "_api.score": ("score",),
    "_app.report": ("report",),
    "_dropins.classification": (
        "accuracy_score",
        "confusion_matrix",
        "f1_score",
        "fbeta_score",
        "precision_recall_fscore_support",
        "precision_score",
        "recall_score",
    ),
    "_dropins.classification_table": ("classification_report",),
    "_dropins.correlation": ("kendalltau", "spearmanr"),
    "_dropins.regression": (
        "mean_absolute_error",
        "median_absolute_error",
        "root_mean_squared_error",
    ),
    "_dropins.roc": ("roc_auc_score", "roc_curve"),
    "_hypothesis.means": ("cohens_d", "mean_ci"),
    "_hypothesis.normality": ("normality", "shapiro"),
    "_hypothesis.wilcoxon": ("wilcoxon",),
    "_kernels": ("backend",),
    "_messages": ("UndefinedMetricWarning",),
    "_metrics": ("list_metrics",),
    "_metrics.bleu": ("bleu",),
    "_metrics.carbon": ("co2eq", "pue"),
    "_metrics.custom": ("Metric",),
    "_metrics.judging": ("judge",),
    "_metrics.parsing": ("parse_rate",),
    "_metrics.rouge": ("rouge",),
    "_results.base": ("ConfidenceInterval",),
    "_results.bootstrap": ("BootstrapResult",),
    "_results.comparison": ("Comparison",),
    "_results.curve": ("Curve",),
    "_results.difference": ("Difference",),
    "_results.slices": ("Slices",),
    "_sources.tally": ("Tally",),
}

if _TYPE_CHECKING:
    from puma_fast import io, plot
    from puma_fast._api.bootstrap import bootstrap
    from puma_fast._api.compare import compare
    from puma_fast._api.curve import curve
    from puma_fast._api.describe import describe
    from puma_fast._api.score import score
    from puma_fast._app.report import report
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
    from puma_fast._hypothesis.means import cohens_d, mean_ci
    from puma_fast._hypothesis.normality import normality, shapiro
    from puma_fast._hypothesis.wilcoxon import wilcoxon
    from puma_fast._kernels import backend
    from puma_fast._messages import UndefinedMetricWarning
    from puma_fast._metrics import list_metrics
    from puma_fast._metrics.bleu import bleu
    from puma_fast._metrics.carbon import co2eq, pue
    from puma_fast._metrics.custom import Metric
    from puma_fast._metrics.judging import judge
    from puma_fast._metrics.parsing import parse_rate
    from puma_fast._metrics.rouge import rouge
    from puma_fast._results.base import ConfidenceInterval
    from puma_fast._results.bootstrap import BootstrapResult
    from puma_fast._results.comparison import Comparison
    from puma_fast._results.curve import Curve
    from puma_fast._results.difference import Difference
    from puma_fast._results.slices import Slices
    from puma_fast._sources.tally import Tally
else:

    def __getattr__(name: str) -> object:
        if name in ("io", "plot"):
            return _import_module(f"puma_fast.{name}")
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = found = getattr(_import_module(f"puma_fast.{module}"), name)
                return found
        raise AttributeError(f"module 'puma_fast' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "BootstrapResult",
    "Comparison",
    "ConfidenceInterval",
    "Curve",
    "Difference",
    "Metric",
    "Slices",
    "Tally",
    "UndefinedMetricWarning",
    "__version__",
    "accuracy_score",
    "backend",
    "bleu",
    "bootstrap",
    "classification_report",
    "co2eq",
    "cohens_d",
    "compare",
    "confusion_matrix",
    "curve",
    "describe",
    "f1_score",
    "fbeta_score",
    "io",
    "judge",
    "kendalltau",
    "list_metrics",
    "mean_absolute_error",
    "mean_ci",
    "median_absolute_error",
    "normality",
    "parse_rate",
    "plot",
    "precision_recall_fscore_support",
    "precision_score",
    "pue",
    "recall_score",
    "report",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "rouge",
    "score",
    "shapiro",
    "spearmanr",
    "wilcoxon",
]
