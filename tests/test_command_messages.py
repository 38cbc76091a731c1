"""The command names flags and columns, `pf.report` names keywords, and faults are not bad input."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import polars as pl
import pytest
from commands import run, write_csv

import puma_fast as pf
from puma_fast._app.flags import parser
from puma_fast._app.report.prose import remarks
from puma_fast._app.vocabulary import Flags, Keywords
from puma_fast._messages import InputError, Note, argument, keyword, role, row_at, vocabulary
from puma_fast._metrics import find


@pytest.fixture
def path(tmp_path):
    return write_csv(tmp_path / "a.csv", y="abab", p="abba", q="aaaa", s=[1, 2, 3, 4], id="1123")


@pytest.mark.parametrize(
    ("name", "value", "flag", "in_python"),
    [
        ("pos_label", None, "--pos-label", "pos_label="),
        ("table", None, "--table", "table="),
        ("n_resamples", 999, "--resamples 999", "resamples=999"),
        ("rng", None, "--seed", "seed="),
        ("confidence_level", 0.9, "--confidence 0.9", "confidence=0.9"),
        ("beta", None, "--option beta=", "options={'beta': ...}"),
        ("zero_division", 0, "--option zero_division=0", "options={'zero_division': 0}"),
        ("dayfirst", True, "--option dayfirst=true", "options={'dayfirst': True}"),
        ("tokenize", "zh", "--option tokenize=zh", "options={'tokenize': 'zh'}"),
    ],
)
def test_the_librarys_keywords(name, value, flag, in_python):
    assert (Flags().keyword(name, value), Keywords().keyword(name, value)) == (flag, in_python)
    if value is not None:
        parser().parse_args(["report", "a.csv", *flag.split()])


def test_a_keyword_that_the_command_lacks_is_not_made_a_flag():
    assert Flags().keyword("missing", "drop") == 'missing="drop" (in the library\'s own functions)'


def test_every_column_of_every_metric_has_its_flag():
    words = Flags({"truth": "y", "pred": ["p"]})
    # Battles have a reader of their own, which names their columns.
    for name in set(pf.list_metrics()) - {"bradley_terry"}:
        family = find(re.sub(r"(?<=[@^])k$|N$", "3", name)).family
        for names in (form.names for form in (family, family.other_form) if form):
            assert list(map(words.argument, names)) == ["--truth 'y'", "--pred 'p'"][-len(names) :]


def test_a_refusal_from_the_library_names_the_column_and_the_line(path, monkeypatch):
    bootstrap = pf.bootstrap

    def refusing(metric, truth, pred, **options):
        if set(pred) == {"a"}:
            raise InputError(
                f"{argument('y_pred')} at {row_at(2)} and {argument('y_true')}: "
                f"{keyword('zero_division', 0)}, {vocabulary().metric_list()}"
            )
        return bootstrap(metric, truth, pred, **options)

    monkeypatch.setattr(pf, "bootstrap", refusing)
    refusal = run("score", path, "--truth y --pred p --pred q --metric f1_macro").refusal()
    assert refusal == (
        f"puma-fast: --pred 'q' at {path}, line 4 and --truth 'y': "
        "--option zero_division=0, `puma-fast info`\n"
    )
    with pytest.raises(InputError) as caught:
        pf.report(path, task="classification", truth="y", pred="q")
    assert str(caught.value) == (
        f"pred='q' at {path}, line 4 and truth='y': "
        "options={'zero_division': 0}, pf.list_metrics()"
    )


def _as_argument(flag):
    return flag[1].replace("-", "_") + "="


def test_a_report_differs_between_the_command_and_python_only_in_advice(
    path, tmp_path, monkeypatch
):
    bootstrap = pf.bootstrap

    def noting(*data, **options):
        result = bootstrap(*data, **options)
        text = f"See {role('y_true')}, or pass {keyword('zero_division', 0)}."
        result.notes.append(Note("advice", text))
        return result

    monkeypatch.setattr(pf, "bootstrap", noting)
    flags = "--task classification --truth y --pred p --latency s --resamples 19 --out"
    assert run("report", path, flags, tmp_path / "out").code == 0
    report = pf.report(path, task="classification", truth="y", pred="p", latency="s", resamples=19)
    flag, in_python = "--option zero_division=0", "options={'zero_division': 0}"
    written = (tmp_path / "out/report.json").read_text()
    assert flag in written
    as_python = re.sub(r"--([a-z-]+)", _as_argument, written.replace(flag, in_python))
    assert report.to_dict() == json.loads(as_python)
    assert f"See the truth, or pass {in_python}." in str(report)


def test_a_refused_call_is_made_once(path, monkeypatch):
    bootstrap, calls = pf.bootstrap, []
    monkeypatch.setattr(pf, "bootstrap", lambda *a, **k: calls.append(a) or bootstrap(*a, **k))
    run("score", path, "--truth y --pred p --metric fbeta_macro").refusal()
    assert len(calls) == 1


def test_notes_are_chosen_by_their_codes():
    kept = Note("other", "3 missing predictions counted as wrong.")
    assert remarks([Note("missing_wrong", "In other words."), kept]) == [kept]


@pytest.fixture
def columns(tmp_path):
    constants = {
        "one": "a",
        "empty": "",
        "slashed": "01/02/2024 10:00",
        "local": "2024-01-01T10:00",
        "zoned": "2024-01-02T10:00Z",
        "grades": "[1,2,3]",
        "twice": "[1,1]",
        "unscored": "[-1,-9999]",
        "chinese": "你好世界你好",
        "greeting": "你好",
    }
    varied = {"y": "abab", "p": "abba", "gaps": ["a", "", "b", "a"], "n": "1234", "m": "2244"}
    varied["ragged"] = ["[1,2,3]"] * 3 + ["[1]"]
    return write_csv(tmp_path / "b.csv", **varied, **{k: [v] * 4 for k, v in constants.items()})


PYTHON = re.compile(
    r"y_true|y_pred|y_score|sample_weight|n_resamples|logprobs|qrels|pf\.|None|library's own"
    r"|(?<!--option )(?<!\w)\w+="
)


@pytest.mark.parametrize(
    ("metric", "truth", "pred", "flags", "said"),
    [
        ("fbeta_macro", "y", "p", "", "needs --option beta="),
        ("quantile", None, "n", "", "needs --option q="),
        ("p90", None, "n", "", "with --option q=0.9"),
        ("f1_mcro", "y", "p", "", "`puma-fast info` has every name"),
        ("precision_macro", "y", "one", "", "the prediction never holds 'b'"),
        ("precision", "y", "one", "--pos-label b", "pass --option zero_division="),
        ("bleu", "y", "p", "--option tokenize=x", "--option tokenize is 'x'; BLEU takes 13a,"),
        ("bleu", "y", "p", "--option smooth_value=1", "but --option smooth_method 'exp'"),
        ("bleu", "chinese", "greeting", "", "pass --option tokenize=zh"),
        ("mttr", "slashed", "local", "", "pass --option dayfirst=true"),
        ("mttr", "local", "zoned", "", "--option timezone=Europe/Madrid"),
        ("mttr", "local", "zoned", "--option timezone=3", "--option timezone is 3"),
        ("accuracy", "gaps", "p", "", "pass --skip-unlabelled"),
        ("spearman", "n", "empty", "", "No prediction of 'empty' is usable"),
        ("accuracy", "y", "p", "--cluster one", "--cluster 'one' has one value"),
        ("accuracy", "y", "p", "--table a", "--table is 'a'"),
        ("sa", "n", "m", "", "guessing from the truth."),
        ("sa", "n", "m", "--option train=[1,2,3,4,5,null]", "(null or NaN) at position 6"),
        ("olympic", None, "grades", "--option trim=2", "but --pred 'grades' has only 3"),
        ("olympic", None, "ragged", "", "--pred 'ragged' must be a table"),
        ("perplexity", None, "grades", "", "line 2 has the positive value"),
        ("perplexity", None, "unscored", "", "put null"),
        ("mrr", "grades", "twice", "", "line 2 repeats the document"),
        ("spr", None, "y", "--option required=3", "use --option schema= for types"),
    ],
)
def test_the_command_names_nothing_of_python(columns, metric, truth, pred, flags, said):
    flags += f" --metric {metric} --pred {pred} --resamples 19"
    done = run("score", columns, flags, ["--truth", truth] if truth else [])
    printed = done.out + done.err
    assert done.code in (0, 2) and said in printed
    assert not PYTHON.search(printed.replace(str(columns), ""))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"metric": "fbeta_macro"}, "needs options={'beta': ...}"),
        ({"metric": "f1_mcro"}, "pf.list_metrics() has every name"),
        ({"task": "text", "options": {"tokenize": "x"}}, "options['tokenize'] is 'x'; ROUGE-L"),
        ({"truth": "gaps"}, "pass skip_unlabelled=True"),
        ({"cluster": "one"}, "cluster='one' has one value"),
        ({"table": "a"}, "table is 'a'"),
    ],
)
def test_refusals_from_python_name_its_keywords(columns, changes, said):
    with pytest.raises(InputError, match=re.escape(said)) as caught:
        pf.report(columns, **{"task": "classification", "truth": "y", "pred": "p"} | changes)
    assert " --" not in f" {caught.value}"


def test_a_reports_advice_names_its_keywords(columns):
    keywords = {"truth": "y", "pred": "one", "metric": "precision_macro", "resamples": 19}
    text = str(pf.report(columns, task="classification", by="m", **keywords))
    assert "Pass options={'zero_division': ...} to choose" in text and "--option" not in text


def test_several_tables_ask_for_one(tmp_path):
    records = [{"y": 1, "p": 1}]
    (tmp_path / "a.json").write_text(json.dumps({"a": records, "b": records}))
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.executescript("CREATE TABLE a (y, p); CREATE TABLE b (y, p)")
    for path in (tmp_path / "a.json", tmp_path / "a.db"):
        assert "with --table." in run("score", path, "--truth y --pred p --metric mae").refusal()
        with pytest.raises(InputError, match=r"with table=\."):
            pf.report(path, task="estimation", truth="y", pred="p")


@pytest.mark.parametrize(
    ("changes", "from_the_command", "from_python"),
    [
        ({"task": None}, "with --task:", "with task=:"),
        ({"seed": -1}, "--seed is -1", "seed is -1"),
        ({"truth": None}, "with --truth.", "with truth=."),
        ({"metric": "f1"}, "Pass --pos-label", "Pass pos_label="),
        ({"pos_label": "z"}, "--pos-label is 'z'", "pos_label is 'z'"),
        ({"against": "z"}, "--against is 'z'", "against is 'z'"),
        ({"run": "q"}, "with --id.", "with id=."),
        ({"id": "id"}, "--run, --system or --per-file", "run=, system= or per_file=True"),
        ({"options": {"q": 1}}, "--option q is not", "options['q'] is not"),
    ],
)
def test_the_applications_own_refusals(path, changes, from_the_command, from_python):
    keywords = {"task": "classification", "truth": "y", "pred": "p"} | changes
    flags = [
        "--option=q=1" if name == "options" else f"--{name.replace('_', '-')}={value}"
        for name, value in keywords.items()
        if value is not None
    ]
    assert from_the_command in run("report", path, flags).refusal()
    with pytest.raises(InputError, match=re.escape(from_python)) as caught:
        pf.report(path, **keywords)
    assert " --" not in f" {caught.value}"


def test_the_gate_advises_only_flags_that_it_has(path):
    flags = "--truth y --pred p --id id --metric accuracy --margin 0.1"
    assert "use --run, or remove one" in run("gate", path, path, flags).refusal()


def test_the_users_own_words_are_not_reworded(tmp_path):
    path = write_csv(tmp_path / "a.csv", **{"pos_label=": "ab", "p": "ab"})
    assert "'pos_label='" in run("score", path, "--pred p --metric accuracy").refusal()


@pytest.mark.parametrize("fault", [ValueError, TypeError, KeyError])
@pytest.mark.parametrize("flags", ["", "--by y"])
def test_a_fault_of_ours_is_not_called_bad_input(path, monkeypatch, tmp_path, fault, flags):
    bootstrap = pf.bootstrap

    def faulty(metric, *data, **options):
        if not flags or "by" in options:
            raise fault("ours")
        return bootstrap(metric, *data, **options)

    monkeypatch.setattr(pf, "bootstrap", faulty)
    done = run("report", path, "--task classification --truth y --pred p --out", tmp_path, flags)
    assert done.code == 70 and "a fault in puma_fast" in done.err


@pytest.mark.parametrize(
    ("cell", "flags", "message"),
    [
        (b"\xff", "accuracy --pred c", "column 'c' holds values of the type Binary"),
        (timedelta(1), "accuracy --pred c --id c", "column 'c' holds values of the type Duration"),
        ([1], "accuracy --pred p --id c", "column 'c' holds lists or records"),
        (["a", "b"], "accuracy --response c", "column 'c': the cell holds 2 replies"),
        (date(2024, 1, 1), "mrr --pred c", "column 'c': datetime.date(2024, 1, 1) is neither"),
        pytest.param("[" * 5000, "mrr --pred c", "over 16 deep", id="deep"),
        ("a", "accuracy --pred y --id y --system c --system c", "--system repeats"),
        pytest.param("a", "mrr --pred c --option q=" + "[" * 5000, "not an option", id="option"),
    ],
)
def test_cells_of_the_wrong_type_are_bad_input(tmp_path, cell, flags, message):
    columns = {"y": ["a", "b"], "p": ["a", "a"], "c": [cell, cell]}
    pl.DataFrame(columns).write_parquet(path := tmp_path / "a.parquet")
    assert message in run("score", path, "--truth y --metric", flags).refusal()


@pytest.mark.parametrize("replies", [[["yes"], ["no"], []], [{"a": "yes"}, {"a": "no"}, None]])
def test_wrapped_replies_and_huge_ids_are_read(tmp_path, replies):
    columns = {"id": [1e300, 2e300, 3.0], "y": ["yes", "no", "no"], "r": replies}
    pl.DataFrame(columns).write_parquet(path := tmp_path / "a.parquet")
    (score,) = run("score", path, "--id id --truth y --response r --metric accuracy --json").json()
    assert score["estimate"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("flags", ["--truth y --pred x", "--truth x --pred y"])
def test_a_number_too_large_to_draw_is_bad_input(tmp_path, flags):
    path = write_csv(tmp_path / "a.csv", y=[1, 2, 3], x=[1, 1.7e308, 3])
    done = run("report", path, "--task estimation --out", tmp_path / "out", flags)
    assert "line 3: 1.7e+308 is too large" in done.refusal()


@pytest.mark.parametrize(("metric", "warned"), [("f1_macro", True), ("recall_macro", False)])
def test_a_metric_that_spares_failures_is_warned_of(tmp_path, metric, warned):
    # "guesses" has one more right answer than "fails", and seven wrong ones.
    answers = {"fails": [*"ab" * 6, *[""] * 8], "guesses": "ab" * 6 + "aabababa"}
    path = write_csv(tmp_path / "a.csv", y="ab" * 10, **answers)
    keywords = {"truth": "y", "pred": list(answers), "metric": metric, "resamples": 19}
    text = str(pf.report(path, task="classification", **keywords))
    assert ("By accuracy, which charges both alike, guesses leads" in text) == warned
