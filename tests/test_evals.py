"""A harness's logs as the data of the verbs, against the harness's own figures."""

import numpy as np
import pytest
from harness_logs import inspect_log, lm_eval_run, write_json

import puma_fast as pf
from puma_fast._messages import InputError, InputTypeError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"n_resamples": 199, "rng": 0}
OLD, NEW = "gpt-4o-2024-05-13", "gpt-4o-2024-08-06"
ERROR = RuntimeError("sandbox")


@pytest.fixture
def read(shared):
    return lambda path, **options: pf.io.read_evals(shared / "evals" / path, **options)


@pytest.fixture
def logs(tmp_path):
    def read(**systems):
        own = (write_json(tmp_path / f"{m}.json", inspect_log(v, m)) for m, v in systems.items())
        return pf.io.read_evals(list(own))

    return read


def codes(result):
    return {note.code for note in result.notes}


@pytest.mark.parametrize(
    ("path", "options", "system", "metric", "figure", "stderr"),
    [
        ("lm-eval/generated-group", {}, OLD, "mean", 0.4555438473, 0.0331055616),
        ("lm-eval/generated-group", {}, NEW, "mean", 0.5166046130, 0.0332560125),
        ("lm-eval/generated-group", {"average": "items"}, OLD, "mean", 0.4671532847, 0.0302452103),
        ("lm-eval/generated-group", {"average": "items"}, NEW, "mean", 0.5182481752, 0.0302324642),
        ("inspect/real/*mmlu*", {}, "openai/gpt-4", "mean", 0.7824561404, 0.0244818508),
        ("inspect/generated/*tau*", {}, None, "mean", 0.42, 0.0522161911),
        ("inspect/generated/*tau*", {}, None, "pass@2", 0.5666666667, 0.0567446442),
        ("inspect/generated/*tau*", {}, None, "pass^2", 0.2733333333, 0.0554838540),
        ("inspect/generated/*tau*", {"metric": "reward/max"}, None, "mean", 0.72, 0.0641426981),
    ],
)
def test_scores_and_standard_errors(read, path, options, system, metric, figure, stderr):
    evals = read(path, **options)
    result = pf.bootstrap(metric, evals[system] if system else evals, rng=0)
    assert result.estimate == pytest.approx(figure, abs=1e-10)
    assert result.standard_error == pytest.approx(stderr, rel=0.03)
    assert not any("reproduce" in note.code for note in result.notes)


@pytest.mark.parametrize(
    ("path", "options", "figures"),
    [
        ("lm-eval/gsm8k", {}, [1 / 3, 2 / 3]),
        ("lm-eval/mmlu_pro_plus", {}, [3 / 9, 6 / 9]),
        ("lm-eval/generated-two-filters", {"filter": "strict-match"}, [0.30, 0.44]),
        ("lm-eval/generated-two-filters", {"filter": "flexible-extract"}, [0.40, 0.56]),
        ("inspect/real/*15-18-04*", {}, [0.8]),
        ("inspect/real/*_popularity.json", {}, [2 / 3]),
        ("inspect/vitals", {}, [0.596154, 0.480769]),
        ("inspect/generated/*errors-eval*", {"metric": "reward"}, [0.0909090909]),
        ("inspect/generated/*errors-json*", {"metric": "reward"}, [0.0909090909]),
        ("inspect/generated/*errors-eval*", {"metric": "half"}, [0.0454545455]),
    ],
)
def test_scores(read, path, options, figures):
    found = [pf.score("mean", system) for system in read(path, **options).values()]
    assert found == pytest.approx(figures, abs=1e-6)


def test_a_paired_test_on_the_real_group(read):
    evals = read("lm-eval/generated-group", average="items")
    difference = pf.compare("mean", evals, test="mcnemar", **QUICK)[NEW, OLD]
    assert (round(difference.difference, 4), round(difference.pvalue, 5)) == (0.0511, 0.04356)
    with pytest.raises(InputError, match='average="items"'):
        pf.compare("mean", read("lm-eval/generated-group"), test="mcnemar")


def test_a_size_weighted_group_is_averaged_over_items(shared, tmp_path):
    folder = shared / "evals/lm-eval/generated-group"
    for path in (folder / OLD).iterdir():
        source = folder / "weighted-results" / f"{OLD}.json" if path.suffix == ".json" else path
        (tmp_path / path.name).write_bytes(source.read_bytes())
    evals = pf.io.read_evals(tmp_path)
    assert (pf.score("mean", evals), evals.notes) == (pytest.approx(0.4671532847), [])


def test_by_task(read):
    evals = read("lm-eval/generated-group")
    found = pf.bootstrap("mean", evals[OLD], by="task")
    assert {task: (r.n, r.method) for task, r in found.items()} == {
        "lb_LCB_generation": (78, "Wilson"),
        "lb_math_comp": (146, "Wilson"),
        "lb_spatial": (50, "Wilson"),
    }
    assert found["lb_math_comp"].estimate == pytest.approx(0.4794520547945205)
    assert list(pf.compare("mean", evals, by="task", test="mcnemar", **QUICK)) == list(found)


def test_the_samples_metadata(read):
    evals = read("inspect/real/*mmlu*")
    assert len(pf.score("mean", evals, by="subject")) == 57
    result = pf.bootstrap("mean", evals, cluster="metadata.subject", **QUICK)
    assert (result.n, result.notes[0].counts) == (285, {"clusters": 57})
    with pytest.raises(InputError, match="Did you mean 'subject'"):
        pf.score("mean", evals, by="subjects")
    with pytest.raises(InputTypeError, match="pass a name"):
        pf.bootstrap("mean", evals, cluster=range(285))


def test_errored_samples(read):
    evals = read("inspect/generated/*errors-eval*", metric="reward")
    result = pf.bootstrap("mean", evals, **QUICK)
    assert result.n == 11
    assert {"errored_samples", "lost_items"} <= codes(result)
    with pytest.warns(UserWarning, match="1 item, such as 7 of errors_eval, with no score left"):
        pf.score("mean", evals)
    assert pf.score("mean", evals, missing="wrong") == pytest.approx(2 / 24)
    assert pf.score("pass@2", evals, missing="wrong") == pytest.approx(2 / 12)
    with pytest.raises(InputError, match=r'1 item, down to 1.*missing="wrong"'):
        pf.score("pass@2", evals)
    with pytest.raises(InputError, match="no score in 2 items"):
        pf.score("mean", evals, missing="raise")


def test_systems_with_other_epochs_and_items(logs):
    a = {1: ["C", "I", "C"], 2: ["I", ERROR, "I"], 3: ["C"] * 3, 4: ["C"] * 3, 5: ["C"] * 3}
    b = {4: [ERROR] * 2, 3: ["I", "I"], 2: ["C", "I"], 1: ["C", "C"]}
    evals = logs(a=a, b=b)
    found = pf.compare(["mean", "pass^2"], evals, **QUICK)
    estimates = [[r.estimate for r in own.scores.values()] for own in found.values()]
    np.testing.assert_allclose(estimates, [[5 / 9, 1 / 2], [4 / 9, 1 / 3]])
    assert {"errored_samples", "items_not_shared", "lost_items"} <= codes(found["mean"])
    charged = pf.compare("mean", evals, missing="wrong", **QUICK).scores
    assert [(r.n, r.estimate) for r in charged.values()] == [(4, pytest.approx(2 / 3)), (4, 3 / 8)]
    apart = pf.compare("mean", evals, paired=False, **QUICK).scores
    assert [(r.n, r.estimate) for r in apart.values()] == [(5, pytest.approx(11 / 15)), (3, 1 / 2)]


def test_logs_that_were_read_apart_are_checked_too(tmp_path):
    def run(name, **details):
        return pf.io.read_evals(lm_eval_run(tmp_path / name, {"t": {"acc": [1, 0, 1]}}, **details))

    def changed(rows):
        return lambda row: row.update(doc_hash="other") if row["doc_id"] in rows else None

    base = run("base")
    found = pf.compare("mean", {"new": run("new", change=changed([0])), "base": base["m"]}, **QUICK)
    assert (found.scores["new"].n, "items_differ" in codes(found)) == (2, True)
    with pytest.raises(InputError, match=r"no item in common.*shuffled.*paired=False"):
        pf.compare("mean", {"new": run("all", change=changed(range(3))), "base": base})
    with pytest.raises(InputError, match="lower in others"):
        pf.compare("mean", {"new": run("loss", higher_is_better=False), "base": base})
    with pytest.raises(InputTypeError, match="others are from logs"):
        pf.compare("mean", {"new": [1, 0, 1], "base": base})


@pytest.mark.parametrize(("scale", "stated"), [(10, {}), (1, {"higher_is_better": False})])
def test_the_direction_is_the_logs(tmp_path, scale, stated):
    for model in "ab":
        lm_eval_run(tmp_path / model, {"t": {"score": [scale, 0, scale]}}, model, **stated)
    evals = pf.io.read_evals(tmp_path)
    assert pf.compare("mean", evals, **QUICK).higher_is_better is (not stated)
    assert pf.compare("mean", evals, higher_is_better=True, **QUICK).higher_is_better


def test_tasks_are_strata_and_count_equally_in_each_slice(tmp_path):
    lm_eval_run(tmp_path, {"easy": {"acc": [1] * 40}, "hard": {"acc": [0] * 10}})
    for average, expected in (("items", 0.8), ("tasks", 0.5)):
        evals = pf.io.read_evals(tmp_path, average=average)
        result = pf.bootstrap("mean", evals, **QUICK)
        assert result.bootstrap_distribution == pytest.approx(np.full(199, expected))
        assert list(pf.score("mean", evals, by="topic").values()) == pytest.approx([expected] * 2)
    with pytest.raises(InputError, match=r'function mean .* average="items"'):
        pf.score(np.mean, evals)


def test_calls_that_make_no_sense(logs):
    evals = logs(a={1: ["C"], 2: ["I"]}, b={1: ["C"], 2: ["C"]})
    with pytest.raises(InputError, match=r"2 systems.*evals\['a'\]"):
        pf.score("mean", evals)
    with pytest.raises(InputError, match="use 'mean'"):
        pf.compare("accuracy", evals)
    with pytest.raises(InputTypeError, match="the only data"):
        pf.compare("accuracy", [1, 0], evals)
    with pytest.raises(InputTypeError, match="the one system 'a'"):
        pf.compare("mean", evals["a"])
    with pytest.raises(InputError, match="leave out item="):
        pf.score("mean", evals["a"], item=[1, 2])
