"""Classification, score and estimation metrics, as values and as intervals."""

from functools import partial
from importlib import import_module

import numpy as np

import puma_fast as pf
from benches.case import Z95, Case, Peer

MILLION = 1_000_000
NAMES = ("bug", "feature", "question", "documentation", "other")
K = len(NAMES)

# Inputs


def labels(rng, rows, systems=1):
    truth = rng.integers(K, size=rows)
    answers = (
        np.where(rng.random(rows) < 0.7, truth, rng.integers(K, size=rows)) for _ in range(systems)
    )
    return truth, *answers


def strings(container, rng, rows):
    # Splitting makes every string an object of its own, as a parser does.
    columns = (",".join(NAMES[code] for code in codes.tolist()) for codes in labels(rng, rows))
    return tuple(container(column.split(",")) for column in columns)


def pairs(rng, rows):
    truth = rng.normal(size=rows)
    return truth, truth + rng.normal(size=rows)


def scores(rng, rows):
    truth, noisy = pairs(rng, rows)
    return truth > 0, 1 / (1 + np.exp(-noisy))


def errors(truth, predicted):
    return (np.abs(truth - predicted),)


# Expected answers. A million rows are too many to resample naively, and enough for normal theory.


def table_by_hand(truth, predicted):
    return np.bincount(truth * K + predicted, minlength=K * K).reshape(K, K)


def f1_of_tables(tables):
    return 2 * np.einsum("...ii->...i", tables) / (tables.sum(-1) + tables.sum(-2))


def resampled_f1(truth, predicted, n_resamples):
    shares = table_by_hand(truth, predicted).ravel() / len(truth)
    tables = np.random.default_rng(1).multinomial(len(truth), shares, n_resamples)
    return f1_of_tables(tables.reshape(-1, K, K))


def f1_interval_by_hand(truth, predicted, n_resamples=100_000):
    return np.percentile(resampled_f1(truth, predicted, n_resamples).mean(-1), [2.5, 97.5])


def first_class_f1_interval(truth, predicted):
    return np.percentile(resampled_f1(truth, predicted, 100_000)[:, 0], [2.5, 97.5])


def f1_of_strings(*columns):
    code = {name: index for index, name in enumerate(NAMES)}
    codes = (np.array([code[name] for name in np.asarray(column, object)]) for column in columns)
    return f1_of_tables(table_by_hand(*codes)).mean()


def normal_interval(estimate, variance):
    return estimate + Z95 * np.sqrt(variance) * np.array([-1, 1])


def mae_interval(truth, predicted):
    (error,) = errors(truth, predicted)
    return normal_interval(error.mean(), error.var() / len(error))


def mdae_interval(truth, predicted):
    """The resampled median's rank is binomial about the middle."""
    return np.quantile(errors(truth, predicted)[0], normal_interval(0.5, 0.25 / len(truth)))


def auc_interval(truth, score):
    """DeLong's interval."""
    positive, negative = np.sort(score[truth]), np.sort(score[~truth])
    wins = np.searchsorted(negative, positive) / len(negative)
    losses = np.searchsorted(positive, negative) / len(positive)
    return normal_interval(wins.mean(), wins.var() / len(wins) + losses.var() / len(losses))


def spearman_interval(x, y):
    """The interval from the influence function of Spearman's rho, for data without ties."""
    n = len(x)
    rank_x, rank_y = x.argsort().argsort(), y.argsort().argsort()
    influence = rank_x * rank_y
    for own, other in ((rank_x, rank_y), (rank_y, rank_x)):
        influence -= np.cumsum(other[own.argsort()])[own]
    return normal_interval(np.corrcoef(rank_x, rank_y)[0, 1], (12 * influence / n**2).var() / n)


# Our calls and the peers'


def our_interval(metric, *data, **options):
    interval = pf.bootstrap(metric, *data, rng=0, progress=False, **options).confidence_interval
    return interval.low, interval.high


def scipy_interval(statistic, *data, n_resamples):
    from scipy.stats import bootstrap

    # Batches that fit the cache show scipy at its fastest.
    batch = max(1, 100_000 // len(data[0]))
    options = {"paired": len(data) > 1, "method": "percentile", "batch": batch, "rng": 1}
    return bootstrap(data, statistic, n_resamples=n_resamples, **options).confidence_interval


def rapidstats_bootstrap(n_resamples):
    # Version 0.4.2 crashes at 5,000 resamples, so it is never asked for more than 1,000.
    return import_module("rapidstats").Bootstrap(iterations=n_resamples, seed=1)


def rapidstats_f1(truth, predicted, n_resamples):
    return rapidstats_bootstrap(n_resamples).confusion_matrix(truth, predicted).fbeta[::2]


def rapidstats_mean(values, n_resamples):
    return rapidstats_bootstrap(n_resamples).mean(values)[::2]


def rapidstats_auc(truth, score, n_resamples):
    return rapidstats_bootstrap(n_resamples).roc_auc(truth, score)[::2]


def sklearn_f1(truth, predicted):
    return import_module("sklearn.metrics").f1_score(truth, predicted, average="macro")


def polars_spearman(frame):
    return frame.select(import_module("polars").corr("x", "y", method="spearman")).item()


def correlation(module, name):
    return lambda x, y: getattr(import_module(module), name)(x, y)[0]


def binary_f1_peer(**settings):
    """rapidstats has no macro-F1, so it scores the first class against the rest."""
    return Peer(
        "rapidstats (binary F1)",
        rapidstats_f1,
        prepare=lambda truth, predicted: (truth == 0, predicted == 0),
        expected=first_class_f1_interval,
        **settings,
    )


def string_case(name, title, container):
    return Case(
        f"f1_strings_{name}",
        f"Macro-F1, strings in {title}",
        rows=MILLION,
        inputs=partial(strings, container),
        ours=lambda truth, predicted: pf.f1_score(truth, predicted, average="macro"),
        expected=f1_of_strings,
        peers=(Peer("scikit-learn", sklearn_f1, must=100, aim=500, numba_must=10),),
    )


CASES = [
    Case(
        "f1_interval_large",
        "Macro-F1 interval",
        rows=MILLION,
        resamples=9999,
        inputs=labels,
        ours=partial(our_interval, "f1_macro"),
        expected=f1_interval_by_hand,
        peers=(
            binary_f1_peer(must=10_000, aim=30_000, scaled_from=(10, 60)),
            Peer("NumPy by hand", f1_interval_by_hand, must=1.5, aim=4),
            Peer("scipy + scikit-learn", partial(scipy_interval, sklearn_f1), scaled_from=(2, 8)),
        ),
        random_bits=lambda rows: 64 * (K * K - 1),  # One word for each binomial.
        time_first_call=True,
    ),
    Case(
        "f1_interval_small",
        "Macro-F1 interval",
        rows=500,
        resamples=MILLION,
        inputs=labels,
        ours=partial(our_interval, "f1_macro"),
        expected=f1_interval_by_hand,
        peers=(
            Peer("NumPy by hand", f1_interval_by_hand, must=5, aim=12),
            binary_f1_peer(scaled_from=(200, 1000)),
        ),
        random_bits=lambda rows: 64 * (K * K - 1),
    ),
    Case(
        "mae_interval_large",
        "MAE interval",
        rows=MILLION,
        resamples=1000,
        inputs=pairs,
        ours=partial(our_interval, "mae"),
        expected=mae_interval,
        peers=(
            # Not scaled: it keeps every resample (7.5 GB), so its time is not linear in them.
            Peer("rapidstats", rapidstats_mean, must=25, aim=60, fragile=True, prepare=errors),
            Peer("scipy", partial(scipy_interval, np.mean), scaled_from=(10, 60), prepare=errors),
        ),
        time_first_call=True,
    ),
    Case(
        "mae_interval_small",
        "MAE interval",
        rows=500,
        resamples=MILLION,
        inputs=pairs,
        ours=partial(our_interval, "mae"),
        expected=lambda *data: scipy_interval(np.mean, *errors(*data), n_resamples=100_000),
        peers=(Peer("scipy", partial(scipy_interval, np.mean), must=12, aim=25, prepare=errors),),
    ),
    Case(
        "auc_interval",
        "AUC interval",
        rows=MILLION,
        resamples=1000,
        inputs=scores,
        ours=partial(our_interval, "roc_auc"),
        expected=auc_interval,
        peers=(Peer("rapidstats", rapidstats_auc, must=120, aim=300, scaled_from=(4, 24)),),
        sorts=True,
        time_first_call=True,
    ),
    Case(
        "spearman_interval",
        "Spearman interval",
        rows=MILLION,
        resamples=1000,
        inputs=pairs,
        ours=partial(our_interval, "spearman"),
        expected=spearman_interval,
        peers=(
            Peer(
                "scipy",
                partial(scipy_interval, correlation("scipy.stats", "spearmanr")),
                must=150,
                aim=400,
                scaled_from=(2, 7),
            ),
        ),
        sorts=True,
    ),
    Case(
        "mdae_interval",
        "MdAE interval",
        rows=MILLION,
        resamples=1000,
        inputs=pairs,
        ours=partial(our_interval, "mdae"),
        expected=mdae_interval,
        peers=(
            Peer(
                "scipy",
                partial(scipy_interval, np.median),
                must=1000,
                aim=2500,
                scaled_from=(5, 40),
                prepare=errors,
            ),
        ),
        sorts=True,
        random_bits=lambda rows: 2 * 64,  # One word for each of the two middle values.
    ),
    Case(
        "confusion_matrix",
        "Confusion matrix, int64",
        rows=MILLION,
        inputs=labels,
        ours=lambda truth, predicted: pf.confusion_matrix(truth, predicted),
        expected=lambda *data: import_module("sklearn.metrics").confusion_matrix(*data),
        peers=(Peer("NumPy bincount", table_by_hand, must=2, aim=6),),
    ),
    string_case("object", "an object array", partial(np.array, dtype=object)),
    string_case("list", "a list", list),
    string_case("arrow", "Arrow", lambda column: import_module("pyarrow").array(column)),
    Case(
        "f1_call_overhead",
        "Macro-F1, call overhead",
        rows=200,
        inputs=labels,
        ours=lambda truth, predicted: pf.f1_score(truth, predicted, average="macro"),
        expected=sklearn_f1,
        peers=(Peer("scikit-learn", sklearn_f1, must=20, aim=100),),
    ),
    Case(
        "auc_value",
        "AUC",
        rows=MILLION,
        inputs=scores,
        ours=lambda truth, score: pf.roc_auc_score(truth, score),
        expected=lambda *data: import_module("sklearn.metrics").roc_auc_score(*data),
        peers=(
            Peer("scors", lambda *data: import_module("scors").roc_auc(*data), must=3, aim=8),
            Peer(
                "rapidstats",
                lambda *data: import_module("rapidstats.metrics").roc_auc(*data),
                must=3,
                aim=8,
            ),
        ),
        sorts=True,
    ),
    Case(
        "spearman_value",
        "Spearman",
        rows=MILLION,
        inputs=pairs,
        ours=correlation("puma_fast", "spearmanr"),
        expected=correlation("scipy.stats", "spearmanr"),
        peers=(
            Peer(
                "polars",
                polars_spearman,
                must=3,
                aim=6,
                prepare=lambda x, y: (import_module("polars").DataFrame({"x": x, "y": y}),),
            ),
            Peer("hyper-corr", correlation("hyper_corr", "spearmanr"), must=3, aim=6),
        ),
        sorts=True,
    ),
    Case(
        "r2_value",
        "R²",
        rows=MILLION,
        inputs=pairs,
        ours=lambda *data: pf.score("r2", *data),
        expected=lambda truth, predicted: 1 - np.mean((truth - predicted) ** 2) / truth.var(),
        peers=(
            Peer(
                "scikit-learn",
                lambda *data: import_module("sklearn.metrics").r2_score(*data),
                must=1,
            ),
        ),
    ),
    Case(
        "kendall_value",
        "Kendall",
        rows=MILLION,
        inputs=pairs,
        ours=correlation("puma_fast", "kendalltau"),
        expected=correlation("scipy.stats", "kendalltau"),
        peers=(
            Peer("scipy", correlation("scipy.stats", "kendalltau"), must=4, aim=8),
            Peer("hyper-corr", correlation("hyper_corr", "kendalltau"), must=4, aim=8),
        ),
        sorts=True,
        time_first_call=True,
    ),
]
