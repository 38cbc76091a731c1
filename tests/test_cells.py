"""A cell means the same in every format and at any size. All data here is synthetic."""

import json
import random
import warnings
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
import sacrebleu
from commands import run, taken_as_large, write_csv
from sklearn import metrics

import puma_fast as pf
from puma_fast._app.study.lists import list_in

FLAGS = "--truth y --pred p --resamples 9 --json"


def scored(path, flags):
    """The scores or the refusal, which must be the same when the file is streamed."""
    small = run("score", path, flags)
    with taken_as_large():
        large = run("score", path, flags)
    if small.code:
        assert small.refusal() == large.refusal()
        return small.err
    keys = ("system", "metric", "n", "audit")
    for one, other in zip(small.json(), large.json(), strict=True):
        assert [one[key] for key in keys] == [other[key] for key in keys]
        assert one["estimate"] == pytest.approx(other["estimate"])
    return small.json()


def from_csv(folder, flags, **columns):
    return scored(write_csv(folder / "a.csv", **columns), flags)


def in_every_format(folder, flags, **columns):
    """As Python prints the values in CSV, and as stored in JSON Lines and Parquet."""
    frame = pl.DataFrame(columns, strict=False)
    frame.write_ndjson(folder / "a.jsonl")
    frame.write_parquet(folder / "a.parquet")
    first = from_csv(folder, flags, **columns)
    for name in ("a.jsonl", "a.parquet"):
        assert estimates(scored(folder / name, flags)) == pytest.approx(estimates(first)), name
    return first


def estimates(scores):
    assert not isinstance(scores, str), scores
    return [round(one["estimate"], 12) for one in scores]


def said(scores):
    return " ".join(entry["text"] for one in scores for entry in one["audit"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('["a", "b"]', ["a", "b"]),
        ("""['a, b', "it's", 'x\\ny', None]""", ["a, b", "it's", "x\ny", None]),
        ("['a' 'b'\n 'c']", ["a", "b", "c"]),
        ("[1.  2.5 -3e-01]", [1, 2.5, -0.3]),
        ("('a',)", ["a"]),
        ("{'a'}", ["a"]),
        ("set()", []),
        ("array(['a', 'b'], dtype='<U1')", ["a", "b"]),
        ("[np.str_('a'), np.int64(2), True]", ["a", 2, True]),
        ("tensor([[1, 0]], device='cuda:0')", [[1, 0]]),
        ('c("a", "b")', ["a", "b"]),
        ("[good first issue, doc:1, 007]", ["good first issue", "doc:1", "007"]),
        ("[{'a': 1}]", [{"a": 1}]),
        *((text, None) for text in ["(A)", "[0, 5)", "[1] and [2]", "['a'", "[1 2 ... 9]", "a"]),
        ("['a', 'b' 'c']", None),
        ("[__import__('os')]", None),
    ],
)
def test_lists_as_programs_print_them(text, expected):
    assert list_in(text) == expected


def test_whatever_python_and_json_print_is_read_back():
    rng = random.Random(0)
    for _ in range(300):
        words = ["".join(rng.choices("a'\"\\,[]( \né:", k=rng.randrange(6))) for _ in range(3)]
        value = [*words, rng.random(), rng.randrange(-9, 9), None, [True]]
        assert list_in(repr(value)) == list_in(json.dumps(value)) == value
        assert list_in(str(np.array(words))) == words


@pytest.mark.parametrize(
    "form",
    [
        *("[{}]", "[[{}]]", "({},)", "['{}']", "np.float64({})", "Decimal('{}')", "tensor({})"),
        "array([{}], dtype=float32)",
        "tensor([{}], device='cuda:0', grad_fn=<AddBackward0>)",
        "tf.Tensor({}, shape=(), dtype=float32)",
    ],
)
def test_one_number_in_a_wrapper(tmp_path, form):
    p = [form.format(one) for one in (1.1, 2.1, 4.9, 7.9)]
    found = from_csv(tmp_path, f"{FLAGS} --metric mae", y=[1, 2, 5, 8], p=p)
    assert (estimates(found), said(found)) == ([pytest.approx(0.1)], "")


def test_lists_of_one_number(tmp_path):
    y, p = [[1], [0], [1], [0]], [[0.9], [0.8], [0.7], [0.1]]
    assert estimates(in_every_format(tmp_path, f"{FLAGS} --metric mae", y=y, p=p)) == [0.325]
    assert estimates(in_every_format(tmp_path, f"{FLAGS} --metric roc_auc", y=y, p=p)) == [0.75]


def test_a_wrapped_number_has_a_decimal_point_in_any_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("y;p\n1,5;[1.250]\n2,5;[2.250]\n")
    assert estimates(scored(path, f"{FLAGS} --metric mae")) == [0.25]


@pytest.mark.parametrize("cell", ["(1.1)", "[1, 2]", "[1,5]", "sqrt(4)", "False", "no"])
def test_what_is_not_one_number_is_a_failure(tmp_path, cell):
    found = from_csv(tmp_path, "--pred p --json", p=[cell, *[1] * 120, "[4]"])
    assert estimates(found) == [pytest.approx(124 / 121)]
    assert f"1 prediction rejected as no number: {cell!r}" in said(found)


def test_booleans_are_one_and_zero(tmp_path):
    p = [True, False, True, True]
    assert estimates(in_every_format(tmp_path, "--pred p --json", p=p)) == [0.75]
    found = in_every_format(tmp_path, f"{FLAGS} --metric brier", y=[1, 0, 0, 1], p=p)
    assert estimates(found) == [0.25]
    words = ["TRUE", " no", "Yes", "np.False_", "0.5", "tensor(True)"]
    assert estimates(from_csv(tmp_path, "--pred p --json", p=words)) == [pytest.approx(3.5 / 6)]


def test_a_column_without_a_number_is_refused_with_a_cell(tmp_path):
    message = from_csv(tmp_path, "--pred p", p=["", "pass", "fail"], other="abc")
    assert "a.csv, line 3, column 'p' holds 'pass', which is no number" in message
    pl.DataFrame({"y": [1, 2], "p": [[1, 2], [3, 4]]}).write_parquet(path := tmp_path / "b")
    assert "row 1, column 'p' holds '[1, 2]'" in scored(path, f"{FLAGS} --metric mae")


@pytest.mark.parametrize(
    ("y", "p", "expected"),
    [
        ("1 0 2 1", "1.000000 0.000000 2.000000 0.000000", 0.75),
        ("1.000 0.50 100 -0", "1 .5 1e2 0.0", 1),
        ("3.1 3.10 3.1 3.10", "3.1 3.1 3.100 3.10", 0.5),
        ("007 7 01 8", "7 07 1 008", 0),
        ("1 1000 2.5", "1,000 1,000 2,5", 2 / 3),
        ("1 2 0 1", "1,000 2,000 0,000 2,000", 0.75),
        ("1,000 2,000 0,000 1,000", "1 2 0 2", 0.75),
        ("5 7 1200", "5,000 7 1,200", 2 / 3),
        ("9007199254740993 2", "9007199254740992.000 2.000", 0.5),
        ("1.000 0.000", "True false", 1),
        ("1 0 bug ui", "tensor(1) [0] ['Bug'] ['ui','bug']", 0.75),
        ("[1] 1 [1,2]", "1 [1] [1,2]", 1 / 3),
    ],
)
def test_equal_values_are_one_label(tmp_path, y, p, expected):
    found = from_csv(tmp_path, f"{FLAGS} --metric accuracy", y=y.split(), p=p.split())
    assert estimates(found) == [pytest.approx(expected)]


@pytest.mark.parametrize("side", ["y", "p"])
def test_decimals_in_parquet(tmp_path, side):
    frame = pl.DataFrame({"y": [1, 0, 1, 1], "p": [1, 0, 1, 0]})
    frame.cast({side: pl.Decimal(12, 6)}).write_parquet(tmp_path / "a")
    assert estimates(scored(tmp_path / "a", f"{FLAGS} --metric recall")) == [pytest.approx(2 / 3)]


def test_retrieved_ids_match_judged_ones_of_the_same_number(tmp_path):
    flags = f"{FLAGS} --metric mrr"
    found = in_every_format(tmp_path, flags, y=[[7], [3]], p=[[1.0, 7.0], [3.0, 9.0]])
    assert estimates(found) == [0.75] and "such as '7.0' to '7'" in said(found)
    y, p = [["3.1"], ["3.10"], ["007"]], [["3.10", "3.1"], ["3.100"], ["7.0"]]
    assert estimates(in_every_format(tmp_path, flags, y=y, p=p)) == [pytest.approx(0.5 / 3)]
    pl.DataFrame({"y": [[7], [3]], "p": [[Decimal("7.000")]] * 2}).write_parquet(tmp_path / "b")
    assert estimates(scored(tmp_path / "b", flags)) == [0.5]


TAGS = [["ui", "db"], ["ui"], ["db"], ["ui", "db"]], [["ui"], ["ui", "db"], ["db"], ["ui", "db"]]


def test_lists_of_labels_are_multilabel(tmp_path):
    found = in_every_format(tmp_path, f"{FLAGS} --metric f1_micro", y=TAGS[0], p=TAGS[1])
    assert estimates(found) == [pytest.approx(5 / 6)] and "read as sets of labels" in said(found)
    y, p = [[1, 0, 1], [0, 1, 0]], [[True, False, False], [False, True, True]]
    found = in_every_format(tmp_path, f"{FLAGS} --metric f1_macro", y=y, p=p)
    assert estimates(found) == [pytest.approx(metrics.f1_score(y, p, average="macro"))]


@pytest.mark.parametrize("form", [set, tuple, np.array, lambda own: f"[{', '.join(own)}]"])
def test_sets_of_labels_in_other_spellings(tmp_path, form):
    y, p = ([str(form(own)) for own in side] for side in TAGS)
    found = from_csv(tmp_path, f"{FLAGS} --metric f1_micro", y=y, p=p)
    assert estimates(found) == [pytest.approx(5 / 6)]


def test_accuracy_compares_list_cells_as_written(tmp_path):
    columns = {"y": [[1, 2], [3, 4]], "p": [[2, 1], [3, 4]]}
    assert estimates(from_csv(tmp_path, f"{FLAGS} --metric accuracy", **columns)) == [0.5]
    both = from_csv(tmp_path, f"{FLAGS} --metric accuracy --metric f1_micro", **columns)
    assert estimates(both) == [0.5, 1]


def test_lists_of_one_label_beside_bare_labels(tmp_path):
    lists, bare = [["a"], ["b"], ["b"]], ["a", "a", "b"]
    for y, p in [(lists, bare), (bare, lists)]:
        assert estimates(in_every_format(tmp_path, f"{FLAGS} --metric mcc", y=y, p=p)) == [0.5]


def test_lists_among_other_cells(tmp_path):
    flags = f"{FLAGS} --metric f1_micro"
    found = from_csv(tmp_path, flags, y=[["a", "b"], "a"], p="aa")
    assert "Each true cell is one class" in said(found)
    message = from_csv(tmp_path, flags, y=[["a", "b"], ["a"]], p=[["a"], "a, b"])
    assert "line 3 holds 'a, b', but the truth is lists" in message


@pytest.mark.parametrize(("y", "p"), [("cCsS", "CcsS"), (["Mb", "MB"] * 2, ["Mb"] * 3 + ["mb"])])
def test_letter_case_can_count(tmp_path, y, p):
    flags, columns = f"{FLAGS} --metric accuracy", {"y": list(y), "p": list(p)}
    found = in_every_format(tmp_path, flags, **columns)
    assert estimates(found) == [1] and "pass --case-sensitive" in said(found)
    assert estimates(in_every_format(tmp_path, f"{flags} --case-sensitive", **columns)) == [0.5]
    assert "is for labels" in from_csv(tmp_path, "--pred p --case-sensitive", p=[1, 2])


@pytest.mark.parametrize(
    ("usual", "odd", "alike"),
    [
        ("bug", "bug.", True),
        ("won't fix", "wont_fix", True),
        ("feature", "featrue", True),
        ("crítico", "critico", True),
        ("3.1", "3.10", True),
        ("C", "C++", False),
        ("1", "-1", False),
        ("class_1", "class_2", False),
        ("B-PER", "I-PER", False),
    ],
)
def test_the_audit_points_out_true_labels_that_look_alike(tmp_path, usual, odd, alike):
    y = [usual] * 9 + [odd]
    found = from_csv(tmp_path, f"{FLAGS} --metric accuracy", y=y, p=[usual] * 10)
    assert estimates(found) == [0.9]
    assert (f"{odd!r} (1) and {usual!r} (9)" in said(found)) == alike


REFERENCES = [["the printer jams a lot", "paper gets stuck"], ["it won't start", "no power at all"]]
OUTPUTS = ["the printer jams a bit", "no power at all"]


def test_lists_of_references(tmp_path):
    expected = [sacrebleu.corpus_bleu(OUTPUTS, list(zip(*REFERENCES, strict=True))).score]
    flags = f"{FLAGS} --metric bleu"
    found = in_every_format(tmp_path, flags, y=REFERENCES, p=[[one] for one in OUTPUTS])
    assert estimates(found) == pytest.approx(expected)
    assert "lists of texts" in said(found)
    for form in (json.dumps, np.array):
        found = from_csv(tmp_path, flags, y=list(map(form, REFERENCES)), p=OUTPUTS)
        assert estimates(found) == pytest.approx(expected)


def test_a_text_in_brackets_is_a_text(tmp_path):
    y, p = ["[Music]", "[1, 2]", ["a b", "c d"], "x y"], ["Music", "1 2", "c d", ["x", "y"]]
    assert estimates(from_csv(tmp_path, f"{FLAGS} --metric rouge1", y=y, p=p)) == [1]


@pytest.mark.parametrize(
    ("y", "p", "message"),
    [
        ([*REFERENCES, "['cut', 'of"], "abc", "line 4, column 'y'"),
        (OUTPUTS, REFERENCES, "line 2, column 'p': the cell lists 2 texts"),
    ],
)
def test_doubtful_lists_of_texts_are_refused(tmp_path, y, p, message):
    assert message in from_csv(tmp_path, f"{FLAGS} --metric bleu", y=y, p=p)


KINDS = ["bug", "build", "task"] * 4
CHANCES = np.random.default_rng(0).dirichlet([1, 1, 1], 12)
OF_CLASSES = "--metric roc_auc_ovr --metric brier --metric log_loss --resamples 9 --json --truth y"
EXPECTED = pytest.approx(
    [
        metrics.roc_auc_score(KINDS, CHANCES, multi_class="ovr"),
        metrics.brier_score_loss(KINDS, CHANCES),
        metrics.log_loss(KINDS, CHANCES),
    ]
)


@pytest.mark.parametrize(
    ("names", "order"),
    [
        ("p_bug p_build p_task", [2, 0, 1]),
        ("P(BUG) P(BUILD) P(TASK)", [1, 0, 2]),
        ("a b c", [0, 1, 2]),
    ],
)
def test_a_column_of_scores_for_each_class(tmp_path, names, order):
    names = names.split()
    flags = OF_CLASSES + "".join(f" --pred {names[place]}" for place in order)
    found = in_every_format(tmp_path, flags, y=KINDS, **dict(zip(names, CHANCES.T, strict=True)))
    assert estimates(found) == EXPECTED and f"{names[2]!r} of 'task'" in said(found)


def test_the_scores_of_every_class_in_one_cell(tmp_path):
    objects = [{"task": c, "bug": a, "build": b} for a, b, c in CHANCES.tolist()]
    for cells in (CHANCES.tolist(), objects):
        assert (
            estimates(in_every_format(tmp_path, f"{OF_CLASSES} --pred p", y=KINDS, p=cells))
            == EXPECTED
        )
    flags = f"{FLAGS} --metric roc_auc --pos-label task"
    expected = metrics.roc_auc_score(np.array(KINDS) == "task", CHANCES[:, 2])
    assert estimates(from_csv(tmp_path, flags, y=KINDS, p=CHANCES)) == [pytest.approx(expected)]


def test_columns_of_scores_are_systems_unless_they_are_plainly_classes(tmp_path):
    y, first = [0, 1, 1, 0], np.array([0.2, 0.7, 0.4, 0.1])
    flags = "--truth y --metric brier --resamples 9 --json --pred m0 --pred m1"
    brier = pytest.approx(metrics.brier_score_loss(y, first))
    assert estimates(from_csv(tmp_path, flags, y=y, m0=first, m1=first)) == [brier] * 2
    assert estimates(from_csv(tmp_path, flags, y=y, m0=1 - first, m1=first)) == [brier]
    assert "Pass --pos-label" in from_csv(tmp_path, flags, y="abba", m0=first, m1=first)


def test_scores_whose_names_contradict_their_order_are_refused(tmp_path):
    columns = dict(zip(["task", "bug", "other"], CHANCES.T[[2, 0, 1]], strict=True))
    flags = f"{OF_CLASSES} --pred task --pred bug --pred other"
    assert "--option labels=" in from_csv(tmp_path, flags, y=KINDS, **columns)
    flags += ' --option labels=["task","bug","build"]'
    assert estimates(from_csv(tmp_path, flags, y=KINDS, **columns)) == EXPECTED


def test_a_record_that_lists_a_systems_items(tmp_path):
    path, flags = tmp_path / "a.json", f"{FLAGS} --metric accuracy"
    path.write_text('{"model": "m", "y": [1, 0, 1], "p": [1, 1, 1]}')
    assert estimates(scored(path, flags)) == [pytest.approx(2 / 3)]
    path.write_text('{"model": "m", "y": [1, 0, 1], "p": [1, 1]}')
    assert "'y' has 3, 'p' has 2" in scored(path, flags)
    columns = {"model": ["a", "b"], "y": [["x", "y"]] * 2, "p": [["x", "x"], ["x", "y"]]}
    assert estimates(in_every_format(tmp_path, f"{flags} --system model", **columns)) == [0.5, 1]
    in_every_format(tmp_path, flags, y=[[1, 0, 1]] * 2, p=[[True, True, True]] * 2)
    assert "pass --system" in said(scored(tmp_path / "a.jsonl", flags))
    columns |= {"id": [[1, 2], [2, 1]], "y": [["x", "y"], ["y", "x"]]}
    found = in_every_format(tmp_path, f"{flags} --system model --id id", **columns)
    assert estimates(found) == [0.5, 0]


@pytest.mark.parametrize(
    "cell", ["[" * 5000 + "]" * 5000, '{"a":' * 500 + "1" + "}" * 500], ids=len
)
@pytest.mark.parametrize(
    "flags", ["mrr --truth y", "olympic", "perplexity", "pass@1", "log_loss --truth y"]
)
def test_a_cell_of_endless_brackets_is_bad_input(tmp_path, cell, flags):
    path = write_csv(tmp_path / "a.csv", y=[1, 0], p=[cell] * 2)
    assert "line 2, column 'p'" in run("score", path, "--pred p --metric", flags).refusal()
    path.write_text(f'{{"y": 1, "p": {cell}}}\n' * 2)
    assert "line 1" in run("score", path, "--pred p --metric", flags).refusal()


@pytest.mark.parametrize("metric", ["rouge1", "bleu"])
def test_lists_that_are_meant_another_way_get_a_warning(metric):
    with pytest.warns(UserWarning, match="whole phrases count as single tokens"):
        pf.score(metric, [["the door will not open"]], [["the door will not close"]])
    with pytest.warns(UserWarning, match="whole phrases count as single tokens"):
        pf.score(metric, [["it jams", "it sticks"]], [["it", "jams"]])
    with pytest.warns(UserWarning, match="each word of a list counts as a reference"):
        pf.score(metric, [["the", "door", "opens"]], ["the door opens"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pf.score(metric, [["in", "New York"]], [["in", "New York"]])
        pf.score(metric, [["Paris", "paris"], ["Rome", "Roma"]], ["in Paris", "Rome"])
