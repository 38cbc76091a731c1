"""Default calls on a million synthetic predictions, with the time that each takes."""

from time import perf_counter

import numpy as np

import puma_fast as pf

ROWS = 1_000_000


def main() -> None:
    rng = np.random.default_rng(0)
    classes = np.array(["bug", "feature", "question", "documentation", "other"], dtype=object)
    labels, users = rng.choice(classes, ROWS), rng.integers(ROWS // 10, size=ROWS)
    old, new = (
        np.where(rng.random(ROWS) < skill, labels, rng.choice(classes, ROWS))
        for skill in (0.70, 0.71)
    )
    effort = rng.lognormal(1.0, 0.6, ROWS)
    estimates = effort * rng.lognormal(0.0, 0.4, ROWS)
    calls = {
        "macro-F1": lambda: pf.bootstrap("f1_macro", labels, new),
        "MAE": lambda: pf.bootstrap("mae", effort, estimates),
        "MdAE": lambda: pf.bootstrap("mdae", effort, estimates),
        "ROC AUC": lambda: pf.bootstrap("roc_auc", effort > 5, estimates),
        "Spearman": lambda: pf.bootstrap("spearman", effort, estimates),
        "macro-F1 gain, by user": lambda: pf.compare(
            "f1_macro", labels, {"new": new, "old": old}, cluster=users
        )["new", "old"],
    }

    print(
        f"{ROWS:,} synthetic rows of {ROWS // 10:,} users, 9,999 resamples, {pf.backend()} backend"
    )
    if pf.backend() == "numba":
        print("Times include Numba's compilation on the first run; it is cached for the next.")
    print(f"\n{'':24}{'estimate':>8}  {'95% interval':18}{'resampling':12}{'time':>8}")
    for name, call in calls.items():
        start = perf_counter()
        result = call()
        milliseconds = 1000 * (perf_counter() - start)
        estimate = result.estimate if hasattr(result, "estimate") else result.difference
        interval = "[{:.4f}, {:.4f}]".format(*result.confidence_interval)
        resampling = "exact" if result.exact else "approximate"
        print(f"{name:24}{estimate:8.4f}  {interval:18}{resampling:12}{milliseconds:5,.0f} ms")


if __name__ == "__main__":
    main()
