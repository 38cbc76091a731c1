"""Multilabel data, specificity and weighted kappa, against scikit-learn. All data is synthetic."""

import pickle
import warnings

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from commands import run
from scipy import sparse
from sklearn import metrics as sk
from sklearn.exceptions import UndefinedMetricWarning

import puma_fast as pf
from puma_fast._app.study import streaming
from puma_fast._inputs.arrays import objects
from puma_fast._intervals.score import Score
from puma_fast._messages import InputError, InputTypeError
from puma_fast._metrics import find
from puma_fast._sources import collect
from puma_fast._sources.source import Batch, InMemory

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

AVERAGES = {"micro": "micro", "macro": "macro", "weighted": "weighted", "samples": "samples"}
AVERAGES["per_class"] = None
SOME = ["accuracy", "f1_macro", "precision_micro", "f1_samples", "recall_per_class", "hamming_loss"]
QUICK = {"n_resamples": 199, "rng": 0}


def tables(seed, rows=60, labels=5, shares=None, systems=1):
    """Labels tend to come together, and so do errors."""
    rng = np.random.default_rng(seed)
    shares = np.linspace(0.4, 0.1, labels) if shares is None else shares
    busy = rng.choice([0.5, 1.5], (rows, 1))
    truth = rng.random((rows, len(shares))) < shares * busy
    truth[np.arange(len(shares)) % rows, np.arange(len(shares))] = True
    draws = (rng.random(truth.shape) for _ in range(systems))
    return truth, *(np.where(truth, own > 0.25 * busy, own < 0.3 * shares) for own in draws)


def lists(table):
    return [[f"tag{k:03}" for k in np.flatnonzero(row)[::-1]] for row in table]


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_every_metric_equals_scikit_learns(seed):
    truth, predicted = tables(seed, rows=[8, 60, 300][seed % 3], labels=[3, 70][seed % 2])
    rng = np.random.default_rng(seed)
    weights = {"sample_weight": rng.integers(0, 4, len(truth)) / 3 + 0.1} if seed > 1 else {}
    options = {**weights, "zero_division": [0, 1, np.nan][seed % 3]}
    if seed > 3:
        options["labels"] = [2, 0]
    for name, average in AVERAGES.items():
        expected = sk.precision_recall_fscore_support(
            truth, predicted, beta=2, average=average, **options
        )
        names = [f"{measure}_{name}" for measure in ("precision", "recall", "fbeta", "f1")]
        *found, f1 = pf.score(names, truth, predicted, beta=2, **options).values()
        close(found, expected[:3])
        close(f1, sk.f1_score(truth, predicted, average=average, **options))
        own = pf.precision_recall_fscore_support(
            truth, predicted, beta=2, average=average, **options
        )
        close(own[:3], expected[:3])
        assert own[3] is expected[3] is None or np.allclose(own[3], expected[3], 1e-13)
    for name, theirs in {"accuracy": sk.accuracy_score, "hamming_loss": sk.hamming_loss}.items():
        close(pf.score(name, truth, predicted, **weights), theirs(truth, predicted, **weights))
    one = pf.score("f1", truth, predicted, pos_label=1, **weights)
    close(one, sk.f1_score(truth[:, 1], predicted[:, 1], **weights))


@pytest.mark.parametrize("seed", range(3))
def test_the_other_drop_ins(seed):
    truth, predicted = tables(seed)
    rng = np.random.default_rng(seed)
    weights = {"sample_weight": rng.integers(1, 4, len(truth)) / 2} if seed else {}
    for normalize in (True, False):
        found, expected = (
            own.accuracy_score(truth, predicted, normalize=normalize, **weights) for own in (pf, sk)
        )
        close(found, expected)
    found, expected = (
        own.classification_report(truth, predicted, output_dict=True, **weights) for own in (pf, sk)
    )
    assert list(found) == list(expected)
    close(*([list(row.values()) for row in own.values()] for own in (found, expected)))
    truth[:, 0] = ~truth[:, 1]
    scores = (truth + 2 * rng.random(truth.shape)).round(1)
    for average in AVERAGES.values():
        options = {"average": average, "max_fpr": 0.4 if seed == 2 else None, **weights}
        expected = sk.roc_auc_score(truth, scores, **options)
        close(pf.roc_auc_score(truth, scores, **options), expected)
        close(pf.roc_auc_score(lists(truth), scores, **options), expected)


def test_a_filter_for_scikit_learns_warning_serves_the_drop_ins():
    with pytest.warns(UndefinedMetricWarning, match="no predicted labels in 1 row") as caught:
        pf.precision_score([{"a"}], [set()], average="samples")
    assert isinstance(pickle.loads(pickle.dumps(caught[0].message)), pf.UndefinedMetricWarning)


def test_a_drop_in_counts_every_label_of_both_columns():
    assert pf.f1_score([["a"], ["a", "b"]], [["a"], ["a", "c"]], average="macro") == 1 / 3


CONTAINERS = {
    "integers": lambda table: table.astype(int),
    "floats by column": lambda table: np.asfortranarray(table, np.float32),
    "nested lists": lambda table: table.astype(int).tolist(),
    "csr": sparse.csr_matrix,
    "coo": lambda table: sparse.coo_array(table.astype(float)),
    "pandas frame": pd.DataFrame,
    "pandas nullable frame": lambda table: pd.DataFrame(table).astype("boolean"),
    "polars frame": pl.DataFrame,
    "arrow table": lambda table: pa.table({f"tag{k}": own for k, own in enumerate(table.T)}),
    "polars lists of 0 and 1": lambda table: pl.Series(table.astype(int).tolist()),
    "lists": lists,
    "lists with repeats": lambda table: [2 * row for row in lists(table)],
    "sets of numbers": lambda table: [set(np.flatnonzero(row).tolist()) for row in table],
    "pandas lists": lambda table: pd.Series(lists(table)),
    "pandas arrays": lambda table: pa.array(lists(table)).to_pandas(),
    "pandas on arrow": lambda t: pd.Series(lists(t), dtype=pd.ArrowDtype(pa.list_(pa.string()))),
    "polars lists": lambda table: pl.Series(lists(table), dtype=pl.List(pl.String)),
    "arrow slices": lambda t: pa.chunked_array([pa.array(lists(t))[:7], pa.array(lists(t))[7:]]),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_interval(container):
    data = tables(0)
    expected = pf.bootstrap("f1_macro", *data, **QUICK)
    found = pf.bootstrap("f1_macro", *map(CONTAINERS[container], data), **QUICK)
    assert (found.estimate, found.confidence_interval) == (
        expected.estimate,
        expected.confidence_interval,
    )


def test_one_column_is_single_label_unless_it_holds_sets():
    truth, predicted = [[0], [1], [1]], [[0], [1], [0]]
    assert pf.score("f1", truth, predicted) == pf.score("f1", *map(np.array, (truth, predicted)))
    assert pf.score("hamming_loss", truth, [[0], [1], [0, 1]]) == pytest.approx(1 / 6)
    assert pf.score("hamming_loss", [{0}, {1}, {1}], [{0}, {1}, {0}]) == pytest.approx(2 / 6)


def test_a_stray_label_is_a_false_alarm_of_no_class():
    truth, predicted = [{"a"}, {"a", "b"}], [{"a", "x"}, {"a", "b"}]
    names = ["accuracy", "precision_micro", "precision_samples", "precision_macro", "hamming_loss"]
    assert list(pf.score(names, truth, predicted).values()) == [1 / 2, 3 / 4, 3 / 4, 1, 1 / 4]
    assert pf.score("precision_micro", truth, predicted, labels=["a"]) == 1
    assert "'x'" in pf.bootstrap("f1_micro", truth, predicted, **QUICK).notes[0]


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        ([["a", "b"], [], ["b"]], [["a", "b"], None, None]),
        ([[1, 1], [0, 0], [0, 1]], [[1, 1], None, [np.nan, 1]]),
        (pl.Series([["a", "b"], [], ["b"]]), pl.Series([["a", "b"], None, None])),
    ],
)
def test_no_answer_is_not_the_empty_set(truth, predicted):
    names = ["accuracy", "recall_micro", "f1_samples", "hamming_loss"]
    found = pf.score(names, truth, predicted, missing="wrong", zero_division=1)
    close(list(found.values()), [1 / 3, 2 / 3, 1 / 3, 2 / 3])
    assert list(pf.score(names, truth, predicted, missing="drop").values()) == [1, 1, 1, 0]
    with pytest.raises(InputError, match=r"missing value .* row 1"):
        pf.score("accuracy", truth, predicted)


EYE = np.eye(3)


@pytest.mark.parametrize(
    ("metric", "truth", "predicted", "options", "message"),
    [
        *(
            (metric, EYE, EYE, {}, f"{metric} needs one label per item")
            for metric in ("mcc", "cohen_kappa", "balanced_accuracy", "specificity", "roc_auc")
        ),
        ("accuracy", [np.inf, 1], [1, 1], {}, "y_true is inf at row 0"),
        ("f1", EYE, EYE, {}, "multilabel. Pass pos_label="),
        ("f1", [{"a"}], [{"a"}], {"pos_label": "b"}, "pos_label is 'b'"),
        ("f1_macro", EYE, EYE, {"labels": [3]}, "labels names 3"),
        ("accuracy", EYE, EYE * 0.7, {}, "y_pred has 0.7 at row 0"),
        ("accuracy", sparse.csr_matrix(np.diag([1, 2, 1])), EYE, {}, "y_true has 2 at row 1"),
        ("accuracy", EYE, EYE[:, :2], {}, "3 columns but y_pred has 2"),
        ("accuracy", EYE, EYE[:2], {}, "3 rows but y_pred has 2"),
        ("accuracy", EYE, [[0], [1], [1, 2]], {}, "y_true is an indicator table"),
        ("accuracy", [[0, 0, 1], [0, 1]], EYE[:2], {}, "another length at row 1"),
        ("accuracy", [["a", "b"], []], [["a"], "b"], {}, "'b' at row 1"),
        ("accuracy", [["a", "b"], ["a", 1]], [[], []], {}, "'a' at row 0 and 1 at row 1"),
        ("accuracy", [["a", "b"], []], [[1], []], {}, "mixed types"),
        ("accuracy", [["a", "b"], ["a", None]], [[], []], {}, "among the labels at row 1"),
        ("accuracy", [["a", "b"], None], [[], []], {}, "y_true has a missing value"),
        ("f1_macro", [[], []], [[], []], {}, "no label in any row"),
        ("accuracy", pd.DataFrame(EYE), pd.DataFrame(EYE)[[1, 0, 2]], {}, "same order"),
        ("cohen_kappa", [*"abc"], [*"abc"], {"weights": "linear"}, "needs the order"),
        ("cohen_kappa", [1, 2], [1, 2], {"weights": "square"}, "weights is 'square'"),
        ("cohen_kappa", [1, 2], [1, 2], {"weights": "linear", "labels": [1]}, "holds 2"),
    ],
)
def test_bad_input(metric, truth, predicted, options, message):
    with pytest.raises((InputError, InputTypeError), match=message):
        pf.score(metric, truth, predicted, **options)


def test_lists_that_became_text_give_a_warning():
    with pytest.warns(UserWarning, match="store them as lists"):
        pf.score("accuracy", ["['a', 'b']", "[]"], ["['b', 'a']", "[]"])


@pytest.mark.parametrize("labels", [5, 70])
@pytest.mark.parametrize("container", ["lists", "csr", "integers"])
def test_a_tally_gives_the_bits_of_the_arrays(container, labels, tmp_path):
    if (container, labels) == ("integers", 70):
        labels = 3
    data, tallies = tables(1, labels=labels), [pf.Tally(), pf.Tally()]
    held = CONTAINERS[container]
    for tally, cuts in zip(tallies, ([20, 21, 50], [35]), strict=True):
        for rows in np.split(np.arange(60)[:: len(cuts) - 2], cuts):
            tally.update(*(held(table[rows]) for table in data))
    tallies[0].save(tmp_path / "tally")
    assert pf.Tally.load(tmp_path / "tally") == pickle.loads(pickle.dumps(tallies[1]))
    expected = pf.bootstrap(SOME, *map(held, data), **QUICK)
    for name, found in pf.bootstrap(SOME, pf.Tally.load(tmp_path / "tally"), **QUICK).items():
        assert found.to_dict() == expected[name].to_dict()


def test_systems_may_each_bring_the_same_sparse_truth():
    truth, a, b = map(sparse.csr_matrix, tables(0, systems=2))
    assert pf.compare("accuracy", {"a": (truth, a), "b": (truth.copy(), b)}, **QUICK).paired
    with pytest.raises(InputError, match="different y_true"):
        pf.compare("accuracy", {"a": (truth, a), "b": (a, b)})


def test_a_tally_of_systems_keeps_absent_answers():
    tally = pf.Tally()
    tally.update([{"a"}, set()], {"x": [None, None], "y": [{"a"}, set()]}, counts=[3, 1])
    tally.update([["b"]], {"x": [["b"]], "y": [["a"]]})
    found = pf.compare("accuracy", pickle.loads(pickle.dumps(tally)), missing="wrong", **QUICK)
    assert [found.scores[system].estimate for system in "xy"] == [0.2, 0.8]
    with pytest.raises(InputError, match="another form"):
        tally.update(sparse.csr_matrix(EYE), {"x": EYE, "y": EYE})


@pytest.mark.parametrize(
    ("design", "in_parts"), [(None, False), ("sample_weight", True), ("cluster", True)]
)
def test_partitions_that_see_different_labels(design, in_parts, monkeypatch):
    truth, a, b = tables(2, rows=200, systems=2)
    truth[:80, 1:3] = a[:80, 0] = False
    truth, a, b = (objects(lists(table)) for table in (truth, a, b))
    a[[3, 80]], b[100] = None, ["stray"]
    columns = {} if design is None else {design: np.arange(200) % 40 + 1}

    def compared(held):
        keywords = {name: held(column) for name, column in columns.items()}
        systems = {"a": held(a), "b": held(b)}
        options = {"missing": "wrong", "n_resamples": 999, "rng": 0}
        return pf.compare(SOME[1:3], held(truth), systems, **keywords, **options)

    expected = compared(lambda column: column)
    if in_parts:
        monkeypatch.setattr(collect, "_MOST_SETS", 1)
    with dask.config.set(scheduler="synchronous"):
        found = compared(lambda column: da.from_array(column, chunks=((80, 1, 0, 119),)))
    for name, comparison in found.items():
        own, wanted = comparison["a", "b"], expected[name]["a", "b"]
        assert comparison.notes == expected[name].notes
        close(own.difference, wanted.difference)
        np.testing.assert_allclose(own.standard_error, wanted.standard_error, rtol=0.15)


@pytest.mark.parametrize("size", ["small", "streamed"])
@pytest.mark.parametrize("form", ["lists.jsonl", "lists.parquet", "table.parquet"])
def test_the_command_reads_list_cells(form, size, tmp_path, monkeypatch):
    truth, predicted = tables(5)
    truth[:30, 0] = predicted[:30, 1] = predicted[3] = False
    y, p = (
        lists(own) if "lists" in form else own.astype(int).tolist() for own in (truth, predicted)
    )
    p[3] = None
    if "lists" in form:
        p[40:] = [[label.upper() for label in row] for row in p[40:]]
    frame = pl.DataFrame({"y": y, "p": p})
    for number, rows in enumerate([frame[:30], frame[30:]]):
        write = rows.write_ndjson if form.endswith("jsonl") else rows.write_parquet
        write(tmp_path / f"{number}{form}")
    if size == "streamed":
        monkeypatch.setattr(streaming, "_SMALL_BYTES", 0)
    flags = "--truth y --pred p --metric f1_per_class --resamples 99 --json"
    (found,) = run("score", *sorted(tmp_path.iterdir()), flags).json()
    close(found["estimate"], sk.f1_score(truth, predicted, average=None))
    counts = {entry["kind"]: entry["count"] for entry in found["audit"]}
    assert (counts["failed"], counts.get("normalised", 0)) == (
        1,
        predicted[40:].sum() * ("lists" in form),
    )


def test_the_command_takes_only_lists_beside_lists(tmp_path):
    (file := tmp_path / "a.jsonl").write_text(
        '{"y": ["a"], "none": [], "bare": ["a"]}\n{"y": [], "none": [], "bare": "b"}\n'
    )
    flags = "--truth y --metric accuracy --json --pred"
    assert run("score", file, flags, "none").json()[0]["estimate"] == 0.5
    assert "holds 'b', but the truth is lists" in run("score", file, flags, "bare").refusal()


def test_the_gate_charges_a_failure_every_wrong_label(tmp_path):
    truth = [["a"], ["b"], ["c"]] * 4
    for name, answers in {"base": truth, "new": [None, *truth[1:]]}.items():
        pl.DataFrame({"id": range(12), "y": truth, "p": answers}).write_ndjson(
            tmp_path / f"{name}.jsonl"
        )
    flags = "--truth y --pred p --id id --metric precision_micro --margin 0.01 --resamples 99"
    outcome = run("gate", tmp_path / "base.jsonl", tmp_path / "new.jsonl", flags)
    # Eleven hits, and the false alarms b and c.
    assert outcome.code and float(outcome.out.split("| new | ")[1].split()[0]) == pytest.approx(
        11 / 13, abs=0.005
    )


@pytest.mark.parametrize("design", ["sample_weight", "strata", "cluster"])
def test_the_spread_is_that_of_resampling_by_hand(design):
    truth, predicted = tables(3, rows=120)
    groups, rng = np.arange(120) % 30, np.random.default_rng(0)
    if design == "cluster":
        weights = rng.multinomial(30, [1 / 30] * 30, 4000)[:, groups]
    elif design == "strata":
        weights = rng.multinomial(4, [1 / 4] * 4, (4000, 30)).swapaxes(1, 2).reshape(4000, -1)
    else:
        groups = groups + 1
        weights = rng.multinomial(120, [1 / 120] * 120, 4000) * groups
    by_hand = (2 * (weights @ (truth & predicted)) / (weights @ truth + weights @ predicted)).mean(
        1
    )
    found = pf.bootstrap("f1_macro", truth, predicted, **{design: groups}, method="basic", rng=0)
    assert found.standard_error == pytest.approx(by_hand.std(), rel=0.05)


@pytest.mark.parametrize(
    ("metric", "design"),
    [("f1_macro", None), ("precision_weighted", "sample_weight"), ("f1_of_means", "cluster")],
)
def test_the_shortcut_for_many_labels_follows_exact_resamples(metric, design):
    rows, rng = 20_000, np.random.default_rng(0)
    data = tables(4, rows, shares=np.append(np.geomspace(0.2, 0.01, 38), [4e-4, 0]))
    columns = {"sample_weight": rng.lognormal(0, 0.5, rows), "cluster": np.arange(rows) // 2}
    batch = Batch({None: data}, {design: columns[design]} if design else {})
    with np.errstate(all="ignore"):
        (sample,) = collect.collect(InMemory(batch), [find(metric)], {}).values()
        score = Score.of(find(metric), sample, {})
        (cells,), linear = score.sample.whole.cells, score.statistic.linear
        weights = cells.design.weights(cells.design.sampler().counts(0, slice(0, 60)))
        exact, rough = (
            own.formula(own.reduction.on(cells).totals(weights))
            for own in (score.statistic, linear)
        )
    assert linear.reduction.on(cells).width < 60
    assert abs((rough - exact).mean()) < 0.02 * exact.std()
    assert (rough - exact).std() < 0.06 * exact.std()


def test_many_labels_are_resampled_each_by_itself():
    rows = 12_000
    truth, a, b = tables(6, rows, shares=np.geomspace(0.5, 0.02, 20), systems=2)
    b = np.where(np.arange(rows)[:, None] % 4, a, b)
    found = pf.compare("recall_per_class", truth, {"a": a, "b": b}, n_resamples=1999, rng=0)
    # Each recall is the mean of its true rows' hits.
    gaps = np.where(truth, 1.0 * a - b, np.nan)
    errors = np.nanstd(gaps, axis=0) / np.sqrt(truth.sum(axis=0))
    assert not found.exact
    np.testing.assert_allclose(found["a", "b"].standard_error, errors, rtol=0.07)
    centres = found["a", "b"].bootstrap_distribution.mean(axis=1)
    assert (np.abs(centres - np.nanmean(gaps, axis=0)) < 0.1 * errors).all()


def test_slices_have_the_labels_of_all_the_rows():
    truth, predicted = tables(7)
    team = np.arange(60) // 20
    truth[team == 0, :2] = truth[team == 2] = False
    frame = pl.DataFrame({"y": lists(truth), "p": lists(predicted), "team": team})
    names = ["hamming_loss", "f1_macro", "precision_micro"]
    found = pf.bootstrap(names, "y", "p", data=frame, by="team", zero_division=0, **QUICK)
    for key, own in found.items():
        data = truth[team == key], predicted[team == key]
        macro = sk.f1_score(*data, average="macro", zero_division=0)
        expected = sk.hamming_loss(*data), macro, sk.precision_score(*data, average="micro")
        close([result.estimate for result in own.values()], expected)


@pytest.mark.parametrize("seed", range(6))
def test_single_label_metrics_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    steps = [2, 4, 9][seed % 3]
    truth = np.append(np.arange(steps), rng.integers(steps, size=50))
    predicted = np.clip(truth + rng.integers(-2, 3, len(truth)), 0, steps - seed % 2)
    weights = {"sample_weight": rng.lognormal(size=len(truth))} if seed > 2 else {}
    names = np.array(list("qwertyuiop"))
    for kind in ("linear", "quadratic"):
        options = {"weights": kind, **weights}
        expected = sk.cohen_kappa_score(truth, predicted, **options)
        close(pf.score("cohen_kappa", truth, predicted, **options), expected)
        as_text = ((own + 8).astype(str) for own in (truth, predicted))
        close(pf.score("cohen_kappa", *as_text, **options), expected)
        found = pf.score("cohen_kappa", names[truth], names[predicted], labels=names, **options)
        close(found, expected)
    expected = sk.hamming_loss(truth, predicted, **weights)
    close(pf.score("hamming_loss", truth, predicted, **weights), expected)
    close(pf.score("f1_samples", truth, predicted, **weights), 1 - expected)
    predicted = np.minimum(predicted, steps - 1)
    expected = sk.recall_score(truth != 1, predicted != 1, **weights)
    close(pf.score("specificity", truth, predicted, pos_label=1, **weights), expected)


def test_gaps_in_a_scale_are_not_guessed_silently():
    truth, predicted = [1, 2, 3, 5, 8, 8], [1, 3, 3, 8, 5, 8]
    with pytest.warns(UserWarning, match="not evenly spaced"):
        found = pf.score("cohen_kappa", truth, predicted, weights="linear")
    close(found, sk.cohen_kappa_score(truth, predicted, weights="linear"))
    options = {"weights": "linear", "labels": list(range(1, 9))}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = pf.score("cohen_kappa", truth, predicted, **options)
    close(found, sk.cohen_kappa_score(truth, predicted, **options))


def test_a_failed_answer_earns_nothing():
    # Off the scale 1 to 3, it costs 2 here. By chance the costs would add up to 10/3.
    found = pf.score("cohen_kappa", [1, 2, 3], [1, 2, None], weights="linear", missing="wrong")
    close(found, 1 - 2 / (10 / 3))
    truth, predicted = ["no", "no", "no", "yes"], ["no", None, "maybe", "no"]
    result = pf.bootstrap("specificity", truth, predicted, pos_label="yes", missing="wrong")
    assert (result.estimate, result.method) == (1 / 3, "Wilson")
