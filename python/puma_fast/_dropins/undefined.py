"""The warning for an undefined score, in a form that scikit-learn's users already filter."""

from __future__ import annotations

import sys
from functools import cache

from puma_fast._messages import UndefinedMetricWarning, warn


@cache
def _also(theirs: type[Warning]) -> type[Warning]:
    # No module holds this class, so a worker that raises it sends ours.
    members = {"__reduce__": lambda self: (UndefinedMetricWarning, self.args)}
    return type("UndefinedMetricWarning", (UndefinedMetricWarning, theirs), members)


def warn_undefined(message: str) -> None:
    """No filter can name scikit-learn's class before it is imported, so this never imports it."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)
    warn(message, UndefinedMetricWarning if theirs is None else _also(theirs))
