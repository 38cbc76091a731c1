"""95% intervals on a million synthetic predictions, with the time that each takes."""

from time import perf_counter

import numpy as np

import puma_fast as pf

ROWS = 1_000_000


def main() -> None:
    rng = np.random.default_rng(0)
    classes = np.array(["bug", "feature", "question", "documentation", "other"], dtype=object)
    labels = rng.choice(classes, ROWS)
    guesses = np.where(rng.random(ROWS) < 0.7, labels, rng.choice(classes, ROWS))
    effort = rng.lognormal(1.0, 0.6, ROWS)
    estimates = effort * rng.lognormal(0.0, 0.4, ROWS)

    print(f"{ROWS:,} synthetic rows, {pf.backend()} backend")
    if pf.backend() == "numba":
        print("Times include Numba's compilation on the first run; it is cached for the next.")
    print(f"\n{'metric':10}{'estimate':>9}  {'95% interval':18}{'resamples':>10}{'time':>11}")
    for metric, data, n_resamples in [
        ("f1_macro", (labels, guesses), 9999),
        ("mdae", (effort, estimates), 9999),
        ("mae", (effort, estimates), 1000),
        ("roc_auc", (effort > 5, estimates), 1000),
    ]:
        start = perf_counter()
        result = pf.bootstrap(metric, *data, n_resamples=n_resamples, rng=0)
        milliseconds = 1000 * (perf_counter() - start)
        interval = f"[{result.confidence_interval.low:.4f}, {result.confidence_interval.high:.4f}]"
        print(
            f"{metric:10}{result.estimate:9.4f}  {interval:18}"
            f"{n_resamples:10,}{milliseconds:8,.0f} ms"
        )


if __name__ == "__main__":
    main()
