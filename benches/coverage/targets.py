"""What the cells are held to."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from benches.coverage import bands, figures, peers


@dataclass(frozen=True)
class Target:
    about: str
    label: str
    figure: Callable
    sign: int
    """1 if the limit is a floor, and -1 if it is a ceiling."""
    limit: float | None
    form: str = "{:.1f}%"
    peer: Callable | None = None

    def missed(self, value, error):
        return self.limit is not None and self.sign * (self.limit - value) > 2 * error + 1e-9

    def lowered(self, limit):
        return replace(self, limit=limit)

    def __str__(self):
        if self.limit is None:
            return "none"
        return f"{'≥' if self.sign > 0 else '≤'} {self.form.format(self.limit)}"


def _covers(about, limit):
    return Target(about, "covers", figures.coverage, 1, limit)


def _level(about, limit):
    return Target(about, "rejects", figures.rejects, -1, limit)


def _power(about, limit):
    return Target(about, "power", figures.rejects, 1, limit)


def _beside(about, name, limit, peer):
    return Target(about, f"power over {name}", figures.lead, 1, limit, "{:+.1f}", peer)


SYNTHETIC = _covers("Synthetic classes, AUC and estimates, from 50 rows", 92)
SCORE = _covers("Other scores of one system, from 50 rows", 92)
CEILING = _covers("Ratings near the ceiling, MRR and average precision, from 50 rows", 93)
REPEATS = _covers("0/1 scores near 0 or 1, with several samples an item", 93)
PASSES = _covers("pass@k and pass^k, from 100 items", 93)
ITEMS = _covers("Scores and differences over repeated samples, from 50 items", 93)
TAIL = _covers("p95 and p99", 93)
OPEN = Target("p99 of too few rows to bound it", "infinite", figures.open_ends, 1, 100)
LONG_50 = _covers("RMSE, MAE and MTTR on long tails, 50 rows", 88)
LONG_200 = _covers("RMSE, MAE and MTTR on long tails, 200 rows", 92)
CLASSES = _covers("Macro-F1 over many small classes", 93)
NARROW = Target(
    "Macro-F1 of 0.9, 200 classes of 10 rows", "width", figures.width, -1, 0.05, "{:.3f}"
)
GUESS = Target("Macro-F1 of a constant guess", "upper end", figures.upper_end, -1, 0.03, "{:.3f}")
NEAR = Target(
    "Tokens per second with one time-out", "overshoot", figures.overshoot, -1, 0.5, "{:.2f}"
)
THRESHOLD = _covers("TPR at a false positive rate and recall at a precision, from 50 rows", 92)
POINTWISE = Target("Pointwise bands, on average", "covers", bands.on_average, 1, 93)
WORST_POINT = Target("Pointwise bands, at their worst point", "worst", bands.at_worst_point, 1, 92)
SIMULTANEOUS = Target("Simultaneous bands", "covers all", bands.everywhere, 1, 93)

RANKS = _covers("All ranks of a comparison at once", 93)
RATINGS = _covers("Bradley-Terry ratings, from 100 battles", 93)
RATING_RANKS = _covers("All Bradley-Terry ranks at once, from 100 battles", 93)
JUDGED = _covers("A judged mean, and a difference of two, from 100 labels", 93)

BOUNDED = _covers("Differences of bounded scores, from 50 rows", 93)
UNBOUNDED = _covers("Differences of unbounded scores, from 50 rows", None)
UNEQUAL = _covers("Few or very unequal clusters", None)
SMALL = _covers("Scores and differences at 30 rows", None)

LEVEL = _level("False positives, paired", 6)
FLAGS = _level("False positives where one system flags more rows", 6)
SLICES = _level("Any significant slice among 200 of equal systems, after correction", 6)
UNPAIRED = _level("False positives, unpaired, with ten times the rows on one side", 7)
AGREEMENT = Target("p and the interval contradict each other", "clashes", figures.clashes, -1, 0)
MCNEMAR = _beside("Accuracy at 200 rows, in points", "McNemar", 0, peers.mcnemar)
DELONG = _beside("AUC from 20 positives, in points", "DeLong", -3, peers.delong)
# A paired permutation test finds this gap 92.8% of the time, and 8 points may go to coverage.
MAE_POWER = _power("A real gap in MAE at 200 rows", 84.8)
MANY = _power("A clear gap among many systems, after correction", 100)
DETECTABLE = _power("A true difference of minimum_detectable", 70)
VERDICT = Target(
    "The verdict when the true loss equals the margin", "passes", figures.passes, -1, 3.5
)
WIDTH = Target(
    "From 200 rows, with no rare outcome or clusters",
    "width over BCa",
    figures.width_ratio,
    -1,
    1.1,
    "{:.2f}x",
)

ALL = [target for target in list(globals().values()) if isinstance(target, Target)]
