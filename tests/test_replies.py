"""Answers in raw replies, by the order of evidence. Replies written here are synthetic."""

import json
import sqlite3
import zipfile
from collections import Counter
from contextlib import closing

import polars as pl
import pytest
from commands import run, write_csv

from puma_fast._app.study.labels import Classes
from puma_fast._app.study.replies import read_replies
from puma_fast._app.study.reply_sets import ExpectedSets
from puma_fast._app.study.reply_values import Expected

PARSE, FORMAT = "parse_failure", "format_failure"
ISSUES, LETTERS, SUMS = ["bug", "feature"], ["A", "B", "C"], ["16", "1250"]


def answers(replies, classes, key=None, hint="y"):
    """Each reply's class or other answer, or else its kind of failure. No classes mean numbers."""
    known = Classes(Counter(classes or ()))
    expected = Expected(known if classes else None)
    rows, _ = read_replies(pl.Series("r", replies, pl.String), expected, key, hint)
    return [
        status if answer is None else (known.find(answer) or answer) if classes else float(answer)
        for answer, status in rows.select("answer", "reading").rows()
    ]


def check(table, classes):
    """Each reply alone, and among the others."""
    assert {reply: answers([reply], classes)[0] for reply in table} == table
    assert dict(zip(table, answers(list(table), classes), strict=True)) == table


def test_code_and_quoted_json_do_not_void_an_answer():
    replies = [
        "The loop `while (ok) { i++; }` never ends.\nLabel: bug",
        "It prints {name} for the name. It is a bug.",
        'With {"retries": 3} it hangs. Label: bug',
        'The file starts {"a": [1, 2 and stops.\nLabel: bug',
        '{"kind": "feature"} is what the form sends.\nLabel: bug',
        'It renders {"label": "OK"} twice.\n**Label:** bug',
        "```yaml\nlabel: feature\n```\nThe label is bug.",
        "Passing `label: feature` crashes it.\nLabel: `bug`",
        "```\nLabel: bug\n```",
        '{"a": 1} is refused.\nLabel: bug\nSee {name}',
    ]
    check(dict.fromkeys(replies, "bug"), ISSUES)


def test_a_stated_answer_beats_any_mention_though_it_is_wrong():
    replies = [
        "Label: question\nThe runner-up is bug.",
        "Label: question (the parent is bug)",
        "At first sight it is a bug.\nFinal answer: question",
        "The answer is question. The next best is bug.",
        "The correct label for this issue is a question.\nAlternative label: bug",
        "bug\n<answer>question</answer>",
        "**Answer:**\n\nquestion\n\nIf not, it is a bug.",
        "Category: question\nParent: bug",
        '{"label": "question", "runner_up": "bug"}',
    ]
    check(dict.fromkeys(replies, "question"), ISSUES)


def test_the_order_of_evidence():
    table = {
        '{"label": "bug"}\nAnswer: feature': "bug",
        "Answer: feature\nOn reflection, my final answer is bug.": "bug",
        "Answer: feature\n\\boxed{\\text{bug}}": "bug",
        "Category: UI\nLabel: bug": "bug",
        "feature\nLabel: bug, since it crashes": "bug",
        "#### Feature\nLabel: bug": "bug",
        "bug\nThe parent is feature.": "bug",
        "The label is blurred.\nThe answer is bug.": "bug",
        "Answer: It is a bug.": "bug",
        '{"label": "bug"}\nOtherwise, the answer would be feature. The label is clear.': "bug",
        "Sure!\nI don't think the answer is feature, it's a bug": "bug",
        "Label: bug | Confidence: high<|im_end|>": "bug",
        "The second call fails and I would classify this as a bug.": "bug",
        "This is a question, though one could say it is a bug.": PARSE,
        "Bug. The app crashes on start.": "bug",
        "Label: not a bug at all\nThe parent is bug.": PARSE,
        "Severity: blocker\nThe parent is bug.": PARSE,
        "question\nThe parent is bug.": PARSE,
        "The runner-up is bug.": PARSE,
        "Rejected label: bug": PARSE,
        "<options>bug, feature</options>\nAnswer: bug": "bug",
        "Label: bug\nLabel: question": PARSE,
        "Label: bug or feature": PARSE,
        "Label: bug, or maybe feature": PARSE,
        "Answer: I cannot tell from this.": PARSE,
        '{\n"why": "the answer is bug",\n"label": "bug"': PARSE,
        "{'label': 'bug'}": PARSE,
        '```json\n{"why": "a "crash", so the label is bug.\n"}\n```': PARSE,
        '{"label": " "}': FORMAT,
        "<think>Label: bug": PARSE,
        '{"label": ["bug", "feature"]}': FORMAT,
        '```json\n{"choices": [\n"feature",\n"bug"\n]}\n```': FORMAT,
    }
    check(table, ISSUES)


def test_choices_by_letter():
    replies = ["The answer is (B).", "Answer: (B)", "B)", "(B)", "B.", "[B]", "Option B", "[[B]]"]
    replies += ["B: Paris", "Option B is the correct answer.", "<choice>B</choice>"]
    replies += ["B) Paris", "B. Paris", "ANSWER: $B$", "<answer> B </answer>", "Answer - B"]
    replies += [r"\boxed{B}", r"So $\boxed{\textbf{(B)}\ 12}$.", r"\(\text{Answer: } B\)"]
    replies += ["The correct option is **B. Paris**", "The answer is B because A is too small."]
    replies += ["A) Rome is wrong\nB) Paris is right\nSo it is B.", '{"answer": "(B) Paris"}']
    others = {"Answer: (E)": "E", "E": "E", "A) Rome\nB) Paris": PARSE, "A good question.": PARSE}
    check(dict.fromkeys(replies, "B") | others | {"The answer is (A) and (B).": PARSE}, LETTERS)
    assert answers(["B", "The answer is (A)."], ["(A)", "(B)"]) == ["(B)", "(A)"]


def test_classes_keep_their_own_punctuation():
    classes = ["C", "C#", "C++", "N/A", "Yes, partly", "Yes", "(1,2)"]
    assert answers([f"Label: {name}. Done." for name in classes], classes) == classes
    assert answers([r"\boxed{[1,2]}"], classes) == ["[1,2]"]


@pytest.mark.parametrize(("classes", "as_read"), [(None, float), (SUMS, str)])
def test_numbers(classes, as_read):
    replies = ["8 * 2 = <<8*2=16>>16\n#### 16", "So 16. #### 16\n\nQuestion: What is 3?"]
    replies += [r"\[ \boxed{16} \]", r"$\boxed{\$16}$", r"\boxed{16 \text{ eggs}}", "$16$"]
    replies += ["<answer>\n16\n</answer>", "The answer is 16 eggs.", "16 story points"]
    replies += ["#### 1. Count\nThe total is 8.\n#### 2. Double\nThe answer is **16**."]
    replies += [r"First \boxed{8}. Final answer: The final answer is $16$. I hope it is correct."]
    replies += ['With {"retries": 3} it hangs.\nEstimate: 16', "In [0, 1) it holds.\nAnswer: 16"]
    replies += [r"\boxed{x = 16}", r"\boxed{16^\circ}", "Answer: 16 km/h</s>"]
    unread = ["Answer: 3 or 5", "Answer: 4/5", r"\boxed{3} and \boxed{5}", r"\boxed{16"]
    unread += ["1. Count the eggs", "3 eggs are left over"]
    others = {"#### -17": as_read(-17), "17": as_read(17)} | dict.fromkeys(unread, PARSE)
    check(dict.fromkeys(replies, as_read(16)) | others, classes)


def test_a_number_in_doubt_is_refused():
    unread = ["#### 1,250", "Answer: 5 million", "Answer: 3-5", "Answer: five\nThe total is 3"]
    unread += ["8\n" + r"\boxed{\sqrt{2}}", "Answer: 80%", '{"answer": "many"}']
    check(dict.fromkeys(unread, FORMAT) | {r"\boxed{\dfrac{1}{4}}": 0.25}, None)
    assert answers(["#### 1,250", r"\boxed{1{,}250}", "Answer: 16%"], SUMS) == [*["1250"] * 2, "16"]


def test_a_column_shows_its_own_name_for_the_answer():
    levels = ["high", "low", "blocker"]
    replies = [f"Type: task\nPriorité: {level}\nThe parent is low." for level in levels]
    assert answers(replies, levels[:2]) == levels
    both = ["Before: low\nAfter: high", "Before: high\nAfter: low"]
    assert answers(both, levels) == [PARSE, PARSE]
    assert answers(both, levels, hint="After") == ["high", "low"]
    assert answers([*both, "low"], levels, key="before") == ["low", "high", PARSE]


def test_the_key_of_json_replies():
    assert answers(['{"is_wrong": true, "confidence": 1}'], ["0", "1"]) == ["1"]
    assert answers(['{"label": "bug", "guess": "feature"}'], ISSUES) == ["bug"]
    assert answers(['{"label": "bug", "y": "feature"}'], ISSUES) == ["feature"]
    assert answers(['{"confidence": 0.9}'], None) == [FORMAT]


def test_the_audit_tells_failures_apart_and_shows_them(tmp_path):
    replies = ['{"label": "bug"}', '{"kind": 1}', '{"label": "bu', "No idea.", "No idea.", ""]
    replies += ["It is a bug.", "Label: question", "No idea!"]
    path = write_csv(tmp_path / "a.csv", id=[*range(8), 4], y=["bug"] * 9, r=replies)
    (score,) = run("score", path, "--id id --truth y --response r --metric accuracy --json").json()
    counts = {entry["kind"]: entry["count"] for entry in score["audit"] if entry["count"]}
    assert counts == {"failed": 5, PARSE: 4, FORMAT: 1, "implied": 1, "stray": 1, "duplicate": 1}
    texts = {entry["kind"]: entry["text"] for entry in score["audit"]}
    assert texts[PARSE].endswith(""": 'No idea.', '{"label": "bu', ''.""")
    assert texts[FORMAT].endswith(""": '{"kind": 1}'.""")
    assert score["estimate"] == 2 / 8


@pytest.mark.parametrize("form", [None, json.dumps, repr])
def test_a_list_of_one_reply_is_that_reply(tmp_path, form):
    def score(truth, cells):
        path = tmp_path / "a.jsonl"
        rows = ({"y": y, "r": r} for y, r in zip(truth, cells, strict=True))
        path.write_text("\n".join(map(json.dumps, rows)))
        path = write_csv(tmp_path / "a.csv", y=truth, r=map(form, cells)) if form else path
        return run("score", path, "--truth y --response r --metric accuracy --resamples 99 --json")

    for truth, cells in [
        (["yes", "no", "no"], [["yes"], ["Hm.\nAnswer: no\nBye"], []]),
        (["yes", "no", "no"], [[["yes"]], [["#### no"]], [["yes"]]]),
        (["yes", "no", "no"], [[{"a": "yes"}], [{"a": "no"}], [{"a": "yes"}]]),
        ([1, 0, 0], [[1], [0], [1]]),
    ]:
        assert score(truth, cells).json()[0]["estimate"] == pytest.approx(2 / 3)
    message = score(["yes", "no"], [["yes"], ["no", "yes"]]).refusal()
    assert "column 'r': the cell holds 2 replies" in message


def test_a_list_is_the_reply_where_answers_are_lists(tmp_path):
    path = write_csv(tmp_path / "a.csv", y=['["a", "b"]', '["c"]'], r=['["b", "a"]', '["d", "c"]'])
    (score,) = run("score", path, "--truth y --response r --metric mrr --json").json()
    assert score["estimate"] == (1 + 1 / 2) / 2
    write_csv(path, r=['["a", "b"]', '["c"]', "['d']", '["e'])
    assert run("score", path, "--response r --metric spr --json").json()[0]["estimate"] == 2 / 4


def test_the_refusal_shows_replies_if_none_can_be_read(tmp_path):
    path = write_csv(tmp_path / "a.csv", y=ISSUES, r=["Hard to say.", '{"why": "unclear"}'])
    message = run("score", path, "--truth y --response r --metric accuracy").refusal()
    assert "'Hard to say.'. r: 1 format failure" in message


def test_real_replies_agree_with_lm_eval(shared):
    ours, theirs = [], []
    for pattern, classes in [("gsm8k/samples*", SUMS), ("mmlu_pro_plus/samples*", LETTERS)]:
        paths = sorted((shared / "evals/lm-eval").glob(pattern))
        rows = [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]
        ours += answers([row["resps"][0][0] for row in rows], classes)
        theirs += [row["filtered_resps"][0] for row in rows]
    # One reply is cut off, and one says "the correct answer is (D) and (K)", and then (K).
    assert len(ours) == 24
    differing = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    assert differing == [(PARSE, "D"), (PARSE, "[invalid]")]


def test_real_replies_agree_with_inspect(shared):
    with zipfile.ZipFile(next((shared / "evals/inspect/real").glob("*_mmlu_*"))) as log:
        samples = [json.loads(log.read(n)) for n in log.namelist() if n.startswith("samples/")]
    replies = [sample["output"]["choices"][0]["message"]["content"] for sample in samples]
    theirs = [sample["scores"]["choice"]["answer"] or PARSE for sample in samples]
    assert (len(replies), answers(replies, list("ABCD"))) == (285, theirs)


def test_real_broken_json_gives_no_answer(shared):
    rows = json.loads((shared / "llm_json/zeroeval_crux/gemma-2-2b-it.json").read_bytes())
    found = answers([row["output"][0] for row in rows], [row["answer"] for row in rows])
    assert found.count(PARSE) == 21  # those that json.loads cannot read in their code fence


def test_replies_agree_with_pumas_parser(shared):
    query = """select distinct raw_response, parsed_label from predictions
        join instances using (instance_id) where dataset = 'triage_jira'"""
    with closing(sqlite3.connect(f"file:{shared}/puma_db/puma.db?immutable=1", uri=True)) as db:
        replies, labels = zip(*db.execute(query), strict=True)
    assert answers(replies, list(filter(None, labels))) == [label or PARSE for label in labels]


def scored(tmp_path, truth, answers, flags):
    path = write_csv(tmp_path / "a.csv", y=truth, p=answers)
    (result,) = run("score", path, "--truth y --resamples 19 --json", flags).json()
    return result["estimate"], {entry["kind"]: entry for entry in result["audit"]}


SETS = [["ui", "db"], ["ui"], ["db"], ["ui", "db"]]


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    "write",
    [
        str,
        ", ".join,
        lambda labels: f"```json\n{json.dumps(labels)}\n```",
        lambda labels: json.dumps({"why": "it is slow", "tags": labels, "other": ["db"]}),
        lambda labels: f"See [1], which is not about db.\n**Labels:** {'; '.join(labels)}.",
    ],
)
def test_a_reply_gives_a_set_where_the_truth_is_multilabel(tmp_path, write, stored):
    replies = list(map(write, [["ui"], ["ui", "db"], ["db"], ["db", "ui"]]))
    path = write_csv(tmp_path / "a.csv", y=SETS, p=replies)
    if stored:
        pl.DataFrame({"y": SETS, "p": replies}).write_ipc(path := tmp_path / "a.feather")
    flags = "--truth y --response p --metric f1_micro --resamples 19 --json"
    # Five labels are found, one is missed and one is added.
    assert run("score", path, flags).json()[0]["estimate"] == pytest.approx(10 / 12)


def test_a_reply_with_no_set_is_a_failure(tmp_path):
    replies = ["It is not ui, db or api [1].", '{"tags": {"a": 1}}', "Labels: api", "['ui', 'db']"]
    f1, audit = scored(tmp_path, SETS, replies, "--response p --metric f1_micro")
    assert [audit[kind]["count"] for kind in (PARSE, FORMAT, "stray")] == [1, 1, 1]
    assert f1 == pytest.approx(4 / 9)  # Two labels are found, four are missed and one is added.


def sets_in(replies, classes=("ui", "db", "api", "Q and A"), width=None):
    expected = ExpectedSets(Classes(Counter(classes)), width)
    rows, _ = read_replies(pl.Series("r", replies), expected, None, "y")
    return [
        status if answer is None else json.loads(answer)
        for answer, status in rows.select("answer", "reading").rows()
    ]


def test_sets_follow_the_order_of_evidence():
    both = ["ui", "db"]
    table = {
        'Labels: ui, needs triage\nI considered ["api"] too.': ["ui", "needs triage"],
        'Options: ["ui", "db"]\n<answer>api</answer>': ["api"],
        "Labels: api\nFinal answer: ui, db": both,
        "Labels:\n- ui\n- db\nBoth are slow.": both,
        "1. ui\n2. db": both,
        "ui\ndb": both,
        "Labels: ui and db, because the api is fine": both,
        "Labels: ui, Q and A": ["ui", "Q and A"],
        "The labels are ui, db. The api is fine.": both,
        "<labels>ui; db</labels>": both,
        'Sure:\n```json\n[\n  "ui",\n  "db"\n]\n```': both,
        '{"labels": "ui, db"}': both,
        '{"labels": []}': [],
        "[]": [],
        "Labels: none": [],
        "Labels: ui (button), db (query)": both,
        "Labels:\nui\ndb": both,
        "Labels: ui,\ndb": both,
        "Labels:\n- **ui** (button)\n\n- **db**: the query": both,
        "1. ui - the button\n2. db - the query": both,
        "Labels: ui as well as db": both,
        "Labels: ui，db, confidence 0.9": both,
        "Labels: ui - the button, db - the query": PARSE,
        "Labels: ui. Also db.": both,
        "Possible labels: ui, db\nI pick the last": PARSE,
        '["db", null]': FORMAT,
        'I cannot choose among ["ui", "db"].': PARSE,
        "Rejected labels: api": PARSE,
        "Labels: ui or db": PARSE,
        'Labels: ui\nLabels: db\n["ui", "db", "api"]': PARSE,
        "Labels: " + "ui, " * 60 + "db": PARSE,
        '{"labels": [["ui"]]}': FORMAT,
    }
    assert {reply: sets_in([reply])[0] for reply in table} == table
    assert dict(zip(table, sets_in(list(table)), strict=True)) == table


def test_sets_under_the_columns_own_name():
    replies = ["Components: ui, db\nSo it seems.", "Components: api\nNot the db."]
    assert sets_in(replies) == [["ui", "db"], ["api"]]


def test_sets_of_numbers_and_rows_of_a_table():
    replies = ['{"labels": ["3", 12]}', "Labels: 0, 1, 1", "[0, 1]", "Labels: ui"]
    assert sets_in(replies, ()) == [[3, 12], [0, 1, 1], [0, 1], FORMAT]
    assert sets_in(replies, (), width=3) == [FORMAT, [0, 1, 1], FORMAT, FORMAT]


def test_a_row_of_another_length_fails_alone(tmp_path):
    truth, replies = [[0, 0, 1], [1, 1, 0], [1, 0, 0]], ["[0, 0, 1]", "[1, 1]", "[1, 0, 0]"]
    f1, audit = scored(tmp_path, truth, replies, "--response p --metric f1_micro")
    assert (f1, audit[FORMAT]["count"]) == (pytest.approx(4 / 6), 1)


@pytest.mark.parametrize("beside", ["", "--metric f1_micro"])
def test_the_accuracy_of_sets_in_replies(tmp_path, beside):
    replies = ["Labels: ui, db", "Labels: UI", '{"labels": ["ui"]}', "['ui', 'db']"]
    path = write_csv(tmp_path / "a.csv", y=SETS, p=replies)
    flags = f"--truth y --response p --metric accuracy {beside} --resamples 19 --json"
    assert run("score", path, flags).json()[0]["estimate"] == 0.75


@pytest.mark.parametrize(
    ("truth", "replies", "right"),
    [
        (["[1, 2]", "[1,2]", "[3]"], ["[1, 2]", "[1,2]", "[4]"], 2),
        (["['c ', 'd']", "['c', 'd']", "['e']"], ["['c ', 'd']", "['c', 'd']", "['d']"], 2),
        (["['1', '2']", "['a', 'b']", "['b', 'c']"], ["[1, 2]", "('a', 'b')", "['c', 'b']"], 0),
    ],
)
def test_a_programs_list_in_a_reply_counts_as_written(tmp_path, truth, replies, right):
    accuracy, _ = scored(tmp_path, truth, replies, "--response p --metric accuracy")
    assert accuracy == pytest.approx(right / 3)


def test_a_wrapped_value_in_a_reply_is_that_value():
    check(dict.fromkeys(["tensor(2.5)", "np.float64(2.5)", '{"estimate": [2.5]}'], 2.5), None)
    check({'{"label": ["bug"]}': "bug"}, ISSUES)
    assert answers(['{"answer": [1]}'], ["1", "[1]"]) == [FORMAT]


def test_a_class_in_another_case_is_a_wrong_answer_where_case_counts(tmp_path):
    flags = "--response p --metric accuracy --case-sensitive"
    accuracy, audit = scored(tmp_path, ISSUES * 2, ["BUG", "feature", "bug", "Timeout"], flags)
    assert (accuracy, audit["stray"]["count"], audit[PARSE]["count"]) == (0.5, 1, 1)


@pytest.mark.parametrize("flag", ["--response", "--pred"])
def test_whole_numbers_match_with_or_without_thousands_marks(tmp_path, flag):
    truth, given = ["2,125", "1,450,000", "3000", "7"], ["2125", "1450000", "3,000", "8"]
    assert scored(tmp_path, truth, given, f"{flag} p --metric accuracy")[0] == 0.75
    assert (
        scored(tmp_path, ["2,125", "1,5"], ["2125", "1.5"], f"{flag} p --metric accuracy")[0] == 0.5
    )


@pytest.mark.parametrize(
    ("truth", "told"),
    [
        (["1", "1.0", "2"], "one class with and without .0"),
        (["ui;db", "ui", "api"], "'ui;db' is one class"),
        (["ui, db", "ui, api", "docs"], "'ui, api' is one class"),
        (["Food, drink", "1,5", "1"], ""),
    ],
)
def test_the_audit_points_out_true_labels_that_may_be_misread(tmp_path, truth, told):
    _, audit = scored(tmp_path, truth, truth[:1] * 3, "--pred p --metric accuracy")
    assert any(told in entry["text"] for entry in audit.values()) == bool(told)
