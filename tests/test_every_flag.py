"""No flag is ignored in silence: each one, in the commands, on each kind of input."""

import argparse
import json
from functools import cache

import pytest
from commands import run, write_csv
from harness_logs import lm_eval_run
from puma_database import add_run

import puma_fast as pf
from puma_fast._app import cli, flags
from puma_fast._app.report.document import Report

parser = cache(flags.parser)
COMMANDS = next(a for a in parser()._actions if isinstance(a, argparse._SubParsersAction)).choices

# If a flag is obeyed, its value changes the result on these inputs, or one of its two does.
VALUES = {
    "--against": "a|b",
    "--average": "tasks",
    "--better": "lower",
    "--by": "topic",
    "--cluster": "topic",
    "--confidence": "0.8",
    "--dataset": "other",
    "--emissions": "emissions.csv",
    "--eval-metric": "other",
    "--filter": "other",
    "--id": "topic",
    "--json": "",
    "--key": "answer",
    "--latency": "size",
    "--latency-unit": "s",
    "--metric": "mcc",
    "--min-spr": "1",
    "--option": "beta=2",
    "--per-file": "",
    "--pos-label": "x",
    "--pred": "topic",
    "--qrels": "qrels",
    "--response": "topic",
    "--run": "topic",
    "--score": "size",
    "--seed": "1",
    "--system": "topic",
    "--table": "instances",
    "--task": "text",
    "--tokens": "size",
    "--truth": "topic",
    "--truth-file": "truth.csv",
    "--weight": "size",
}
# What these do depends on the data, and has tests of its own.
ELSEWHERE = {"--help", "--out", "--margin", "--exact", "--strict", "--resamples", "--scheduler"}
# These do something only where a true value is missing, or labels differ by case.
PERMISSIONS = {"--skip-unlabelled", "--case-sensitive"}

LABELS = "--truth y --metric f1_macro"
LONG = "--id id --pred p"
# For score, compare and report; and for gate.
INPUTS = {
    "wide": (f"wide.csv {LABELS} --pred a --pred b", None),
    "long": (f"long.csv {LABELS} {LONG} --system model", None),
    "per file": (f"a.csv b.csv {LABELS} {LONG} --per-file", None),
    "scored": ("wide.csv --pred s --pred t", "a.csv b.csv --id id --pred s"),
    "trec": ("a.run b.run --qrels qrels --metric mrr", None),
    "logs": ("logs", None),
    "puma": ("puma.db", "a.db b.db"),
}
# Flags that say what holds anyway.
TRUE_ANYWAY = {"trec": {"--per-file", "--skip-unlabelled"}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    truth, topic, size = list("xyzxyzxy"), [0, 1] * 4, list(range(1, 9))
    answers = {"a": list("xyzxyxyy"), "b": [*"xyzxyzx", None]}
    right = {
        name: [(p == y) / k for p, y, k in zip(own, truth, size, strict=True)]
        for name, own in answers.items()
    }
    items = {"id": list(range(8)), "y": truth, "topic": topic, "size": size}
    write_csv(folder / "wide.csv", **items, **answers, s=right["a"], t=right["b"])
    write_csv(folder / "truth.csv", id=items["id"], y=truth[::-1])
    twice = {name: column * 2 for name, column in items.items()}
    write_csv(folder / "long.csv", **twice, model="a" * 8 + "b" * 8, p=answers["a"] + answers["b"])
    write_csv(
        folder / "emissions.csv",
        **{name: [1] for name in ("run_id", "duration", "emissions", "energy_consumed")},
        project_name=["a"],
    )
    (folder / "qrels").write_text("".join(f"q{k} 0 {y} 1\n" for k, y in enumerate(truth)))
    (folder / "older.json").write_text(
        json.dumps({k: {"priority": "x", "prediction": "x"} for k in "ab"})
    )
    (folder / "numbered").write_text("".join(f"{k} 0 {y} 1\n" for k, y in enumerate(truth)))
    for name, own in answers.items():
        scores = [*right[name][:-1], right[name][-1] if name == "a" else None]
        write_csv(folder / f"{name}.csv", **items, p=own, s=scores)
        lines = (
            f"q{k} Q0 {p} 2 1 {name}\nq{k} Q0 w 1 {k % 3 + 0.5} {name}\n"
            for k, p in enumerate(own)
            if p
        )
        (folder / f"{name}.run").write_text("".join(lines))
        tasks = {"long": {"acc": right[name]}, "short": {"acc": [0, 0, 1][name == "b" :]}}
        lm_eval_run(
            folder / "logs" / name,
            tasks,
            name,
            change=lambda row: row["doc"].update(size=1 + row["doc_id"]),
        )
        for path in ("puma.db", f"{name}.db"):
            extra = {"strategy": None, "topic": topic, "size": size}
            add_run(folder / path, name, truth, own, "triage", range(8), **extra)
    return folder


@pytest.fixture
def outcome(folder, monkeypatch):
    """A command's exit code and results. A report's are its JSON, less the words on its methods."""

    def as_text(report):
        studies = report.to_dict()["studies"]
        return json.dumps([{**study, "methods": None} for study in studies])

    monkeypatch.chdir(folder)
    monkeypatch.setattr(cli, "parser", parser)
    monkeypatch.setattr(Report, "write", lambda report, folder: None)
    monkeypatch.setattr(Report, "__str__", as_text)
    return lambda *words: run(*words, "--resamples 19")


def flags_of(command):
    return sorted({a.option_strings[-1] for a in COMMANDS[command]._actions if a.option_strings})


# All commands read by one route, so each input is walked by the quickest, and some by the others.
WALKS = {
    "score": list(INPUTS),
    "compare": ["wide", "puma"],
    "gate": ["scored", "puma"],
    "report": ["scored", "puma"],
}


@pytest.mark.parametrize(("command", "layout"), [(c, one) for c in WALKS for one in WALKS[c]])
def test_each_flag_is_obeyed_or_refused(outcome, command, layout):
    given = f"{command} {INPUTS[layout][command == 'gate']}"
    given += " --margin 0.1" * (command == "gate")
    plain = outcome(given)
    assert plain.code != 2, plain.err
    ignored = []
    for flag in flags_of(command):
        if flag in {*ELSEWHERE, *given.split(), *TRUE_ANYWAY.get(layout, ())}:
            continue
        if flag in PERMISSIONS and layout not in ("scored", "trec", "logs"):
            continue
        values = [""] if flag in PERMISSIONS else VALUES[flag].split("|")
        found = next((own for v in values if (own := outcome(given, flag, v)) != plain), None)
        assert found is None or found.code in (0, 1, 2, 3), found.err
        ignored += [flag] * (found is None)
        if found is not None and "had no effect" in found.err:
            assert found[:2] == plain[:2]
            assert flag in found.err
            assert layout not in ("logs", "puma")
    assert not ignored


WIDE = "wide.csv --truth y --pred a"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("score puma.db --key answer", "--key does nothing without"),
        ("score puma.db --pos-label x", "--pos-label means nothing to f1_macro"),
        ("score a.run --qrels qrels --metric mrr --weight size", "--weight is for a table"),
        (f"score {WIDE} --metric judged_mean --skip-unlabelled", "uses the unlabelled"),
        (f"score {WIDE} --metric f1 --dataset triage", "--dataset is for PUMA's database"),
        ("score puma.db --scheduler none", "--scheduler is for tables"),
        ("compare logs --scheduler none", "--scheduler is for tables"),
        ("score a.run --qrels qrels --metric mrr --scheduler none", "--scheduler is for tables"),
        ("score puma.db --system model", "--system is always model and strategy"),
        (f"score long.csv {LABELS} {LONG} --system model --by model", "--by groups items"),
        (f"score a.csv b.csv --truth-file truth.csv {LABELS} --pred p", "pass --per-file"),
        ("score older.json", "name a metric of those with --metric"),
        ("score puma.db a.db", "read by itself"),
    ],
)
def test_refusals_name_the_flag(outcome, words, message):
    assert message in outcome(words).refusal()


@pytest.mark.parametrize(
    ("words", "idle"),
    [
        (f"report {WIDE} --task classification {{}}", "--tokens size"),
        (f"report {WIDE} --task classification {{}}", "--latency-unit s"),
        ("report wide.csv --truth size --pred s --task estimation {}", "--pos-label x"),
        (f"score {WIDE} --metric accuracy {{}}", "--key answer"),
        (f"score {WIDE} --metric accuracy {{}}", "--pos-label x"),
        ("score wide.csv --pred s --metric p95 {}", "--skip-unlabelled"),
        (f"score {WIDE} --metric fbeta --pos-label x {{}} --option beta=2", "--option beta=1"),
        (f"score {WIDE} --metric f1 --pos-label x {{}}", "--option pos_label=y"),
        ("score wide.csv --pred a --metric mrr --qrels numbered --id id {}", "--truth topic"),
        ("gate a.run b.run --qrels qrels --metric mrr --margin 0.1 {}", "--id query"),
        ("report a.run --qrels qrels {}", "--latency size"),
    ],
)
def test_flags_that_the_first_release_let_pass_get_a_warning(outcome, words, idle):
    plain, found = (outcome(words.format(flag)) for flag in ("", idle))
    assert (plain.err, found.code, found.out) == ("", plain.code, plain.out)
    (line,) = found.err.splitlines()
    assert line.startswith(f"puma-fast: warning: {idle.split()[0]} ")
    assert "had no effect" in line


def test_a_keyword_with_no_effect_is_a_warning_in_python(folder):
    given = {"task": "estimation", "truth": "size", "pred": "s", "resamples": 19}
    with pytest.warns(UserWarning, match="tokens had no effect: it does nothing without latency"):
        pf.report(folder / "wide.csv", tokens="size", **given)


def test_a_report_scores_the_positive_class_that_it_is_given(outcome):
    text = outcome(f"report {WIDE} --task classification --pos-label x").out
    (study,) = json.loads(text.splitlines()[0])
    # Of three x, the system finds two; and one of its three answers x is wrong.
    assert study["scores"]["a"]["f1"]["estimate"] == pytest.approx(2 / 3)
