"""Figures that other people published, recomputed from their public data."""

import csv
import json
import re

import numpy as np
import pytest
from scipy import stats

import puma_fast as pf

MILLION = 1_000_000
ISSUE_TYPES = ["bug", "feature", "question"]
GPT4O_F1 = 0.8069990873845255
REGRESSORS = {
    "DecisionTreeRegressor": "DTR",
    "RandomForestRegressor": "RFR",
    "AdaBoostRegressor": "ABR",
    "XGBRegressor": "XGBR",
    "LinearSVR": "LSVR",
    "MLPRegressor": "MLPR",
    "GradientBoostingRegressor": "GBR",
}


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def story_points(path):
    return np.array([float(row["storypoint"]) for row in read_rows(path)])


def width(result):
    return result.confidence_interval.high - result.confidence_interval.low


def assert_surrounds(result, expected):
    assert result.estimate == pytest.approx(expected, abs=1e-12)
    assert result.confidence_interval.low < expected < result.confidence_interval.high


@pytest.fixture(scope="module")
def gpt(shared):
    rows = read_rows(shared / "issue_classification/gpt_15000/predictions.csv")
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.fixture(scope="module")
def clover(shared):
    folder = shared / "story_points/seven_regressors/clover"
    return story_points(folder / "clover.csv"), np.loadtxt(folder / "clover_GBR.txt")


def test_puma_triage(shared):
    folder = shared / "issue_classification/puma"
    items = json.loads((folder / "triage_cache.json").read_text()).values()
    published = json.loads((folder / "triage_metrics.json").read_text())
    y, p = [item["priority"] for item in items], [item["prediction"] for item in items]

    assert pf.score("f1_macro", y, p) == pytest.approx(published["f1_macro"], abs=1e-15)
    assert pf.score("accuracy", y, p) == pytest.approx(0.61, abs=1e-15)
    matrix = pf.confusion_matrix(y, p, labels=published["labels"])
    assert matrix.tolist() == published["confusion_matrix"]
    report = pf.classification_report(y, p, output_dict=True)
    assert list(report) == list(published["classification_report"])
    for name, row in published["classification_report"].items():
        assert report[name] == pytest.approx(row, abs=1e-15)


def test_puma_estimation_leaves_out_its_null_prediction(shared):
    folder = shared / "story_points/puma"
    items = json.loads((folder / "estimation_cache.json").read_text()).values()
    published = json.loads((folder / "estimation_metrics.json").read_text())
    y, p = [item["story_points"] for item in items], [item["prediction"] for item in items]
    for metric in ["mae", "mdae"]:
        assert pf.score(metric, y, p, missing="drop") == pytest.approx(published[metric], abs=1e-15)


@pytest.mark.parametrize(("model", "suffix"), [("gpt4o", "4o"), ("gpt4o_mini", "4omini")])
def test_gpt_scores(shared, gpt, model, suffix):
    folder = shared / "issue_classification/gpt_15000"
    published = read_rows(folder / f"confusion_matrix_extende_{suffix}.csv")[0]
    for metric, column in [("f1", "F1-score"), ("recall", "Recall"), ("precision", "Precision")]:
        score = pf.score(f"{metric}_weighted", gpt["label"], gpt[model])
        assert score == pytest.approx(float(published[column]), abs=1e-15)


def test_one_stray_reply_sinks_only_the_drop_in(gpt):
    y, p = gpt["label"], gpt["gpt4o"]
    assert pf.score("f1_macro", y, p) == pytest.approx(GPT4O_F1, abs=1e-15)
    union = pf.f1_score(y, p, average="macro")
    assert union == pytest.approx(0.6052493155383941, abs=1e-15)
    declared = pf.f1_score(y, p, average="macro", labels=ISSUE_TYPES)
    assert declared == pytest.approx(GPT4O_F1, abs=1e-15)


def test_gpt35_log(shared):
    folder = shared / "issue_classification/nlbse24_gpt35"
    log = (folder / "cell48output.txt").read_text()
    y = re.findall(r"^Correct .*: (\w+)", log, re.MULTILINE)
    p = re.findall(r"^Predicted .*: (\w+)", log, re.MULTILINE)
    published = float(read_rows(folder / "confusion_matrix_fb.csv")[0]["F1-score"])
    assert pf.score("f1_macro", y, p) == pytest.approx(published, abs=1e-15)


def test_macro_f1_interval_as_it_is_and_at_a_million(gpt, backend):
    y, p = gpt["label"], gpt["gpt4o"]
    assert pf.backend() == backend

    plain = pf.bootstrap("f1_macro", y, p, rng=0)
    assert_surrounds(plain, GPT4O_F1)
    assert (plain.n, list(plain.labels)) == (15_000, ISSUE_TYPES)
    # The classes are balanced, so macro-F1 varies much as the accuracy does.
    assert plain.standard_error == pytest.approx(np.sqrt(0.8068 * 0.1932 / 15_000), rel=0.05)

    many = pf.bootstrap("f1_macro", y, p, n_resamples=MILLION, rng=1)
    assert_surrounds(many, GPT4O_F1)
    assert many.bootstrap_distribution.shape == (MILLION,)
    assert width(many) == pytest.approx(width(plain), rel=0.05)

    copies = 67
    tiled = pf.bootstrap("f1_macro", y * copies, p * copies, rng=2)
    assert_surrounds(tiled, GPT4O_F1)
    assert tiled.n == 1_005_000
    assert width(tiled) == pytest.approx(width(many) / np.sqrt(copies), rel=0.05)


@pytest.mark.parametrize("metric", ["mae", "sa", "spearman"])
def test_estimation_intervals_as_they_are_and_at_a_million(clover, metric):
    y, p = clover
    expected = {
        "mae": 3.2793864733578104,
        "sa": 1 - 3.2793864733578104 / np.abs(y[:, None] - y).mean(),
        "spearman": stats.spearmanr(y, p).statistic,
    }[metric]

    plain = pf.bootstrap(metric, y, p, rng=0)
    assert_surrounds(plain, expected)

    many = pf.bootstrap(metric, y, p, n_resamples=MILLION, rng=1)
    assert_surrounds(many, expected)
    assert many.bootstrap_distribution.shape == (MILLION,)
    assert many.standard_error == pytest.approx(plain.standard_error, rel=0.05)

    copies = 2605
    tiled = pf.bootstrap(metric, np.tile(y, copies), np.tile(p, copies), n_resamples=199, rng=2)
    assert_surrounds(tiled, expected)
    assert tiled.n >= MILLION
    assert tiled.standard_error == pytest.approx(many.standard_error / np.sqrt(copies), rel=0.2)


def test_tawos_baselines(shared):
    folder = shared / "story_points/tawos_splits"
    table = read_rows(folder / "published_table2.csv")
    rows = [row for row in table if row["method"] in ("Mean", "Median")]
    assert len(rows) == 32
    for row in rows:
        train = story_points(folder / f"{row['project']}-train.csv")
        y = story_points(folder / f"{row['project']}-test.csv")
        p = np.full(len(y), pf.score(row["method"].lower(), train))
        scores = pf.score(["mae", "mdae", "sa"], y, p, train=train)

        # The table rounds one MAE twice: 3.99499 to 3.995 to 4.00.
        slack = 0.0051 if (row["project"], row["method"]) == ("APSTUD", "Mean") else 0.005
        assert scores["mae"] == pytest.approx(float(row["MAE"]), abs=slack)
        assert scores["mdae"] == pytest.approx(float(row["MdAE"]), abs=0.005)
        # The authors simulated their baseline with 1,000 guesses; ours is exact.
        assert 100 * scores["sa"] == pytest.approx(float(row["SA"]), abs=0.58)
        exact = 1 - np.abs(y - p).mean() / np.abs(y[:, None] - train).mean()
        assert scores["sa"] == pytest.approx(exact, abs=1e-12)


@pytest.mark.parametrize("project", ["clover", "mesos", "mule", "springxd"])
def test_seven_regressors(shared, project):
    folder = shared / "story_points/seven_regressors" / project
    y = story_points(folder / f"{project}.csv")
    report = (folder / "result.txt").read_text()
    published = re.findall(r"Result for (\w+).*?MAE (\S+)\s+MQE (\S+)", report, re.DOTALL)
    assert len(published) == 7
    for model, mae, mse in published:
        p = np.loadtxt(folder / f"{project}_{REGRESSORS[model]}.txt")
        # XGBoost's predictions were printed as float32.
        rel = 1e-9 if model == "XGBRegressor" else 1e-13
        assert pf.score("mae", y, p) == pytest.approx(float(mae), rel=rel)
        assert pf.score("rmse", y, p) ** 2 == pytest.approx(float(mse), rel=rel)


@pytest.mark.parametrize(
    ("name", "mean", "deviation"),
    [
        ("Lew", -177.435, 277.332168044316),
        ("Lottery", 518.958715596330, 291.699727470969),
        ("Mavro", 2.001856, 0.000429123454003053),
        ("NumAcc1", 10000002, 1),
        ("NumAcc2", 1.2, 0.1),
        ("NumAcc4", 10000000.2, 0.1),
    ],
)
def test_nist_certified_values(shared, name, mean, deviation):
    text = (shared / "nist_strd" / f"{name}.txt").read_text()
    x = np.array(re.findall(r"^[ \t]*(-?[\d.]+)\s*$", text, re.MULTILINE), dtype=float)
    n = len(x)
    assert pf.score("mean", x) == pytest.approx(mean, rel=2e-15)

    # NumAcc4's decimals are inexact in binary, which leaves eight digits of the deviation.
    rel = 1e-8 if name == "NumAcc4" else 1e-12
    spread = pf.score("rmse", x, np.full(n, pf.score("mean", x)))
    assert spread * np.sqrt(n / (n - 1)) == pytest.approx(deviation, rel=rel)

    result = pf.bootstrap("mean", x, method="percentile", rng=0)
    assert result.standard_error == pytest.approx(deviation * np.sqrt(n - 1) / n, rel=0.03)
