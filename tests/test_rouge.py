"""ROUGE against rouge-score, NLTK's stemmer, textbook algorithms and worked cases."""

import itertools
import json
import random
import re
import signal
import subprocess
import sys
from collections import Counter
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from nltk.stem.porter import PorterStemmer
from rouge_score import rouge_scorer, tokenize
from scipy import stats

import puma_fast as pf

KINDS = ["rouge1", "rouge2", "rouge3", "rougeL", "rougeLsum"]
STEMMER = SimpleNamespace(stem=cache(PorterStemmer().stem))


def theirs(references, predictions, stem=False, kinds=KINDS):
    """rouge-score's (items, kinds, P R F). Remembering its tokens saves most of its time."""
    tokens = cache(lambda text: tokenize.tokenize(text, STEMMER if stem else None))
    scorer = rouge_scorer.RougeScorer(kinds, tokenizer=SimpleNamespace(tokenize=tokens))
    groups = ([one] if isinstance(one, str) else one for one in references)
    return np.array([[*row.values()] for row in map(scorer.score_multi, groups, predictions)])


def ours(references, predictions, kinds=KINDS, **options):
    scores = pf.rouge(references, predictions, metrics=kinds, **options).scores.values()
    parts = [[s.item_precision, s.item_recall, s.item_fmeasure] for s in scores]
    return np.transpose(parts, (2, 0, 1))


def assert_close(actual, expected, tolerance=1e-12):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def records(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


@cache
def summaries(shared):
    """Every pair of the public summaries: references, predictions and systems."""
    folder, rows = shared / "summaries", []
    for row in records(folder / "realsumm/abs.jsonl"):
        texts = (row[key].replace("<t>", "") for key in ("ref_summ", "system_summary"))
        rows.append((*(text.replace("</t>", "\n") for text in texts), row["system"]))
    for path in sorted(folder.glob("summeval/*.jsonl")):
        rows += [(row["references"], row["decoded"], row["model_id"]) for row in records(path)]
    for row in json.loads((folder / "pltrdy_rouge/data.json").read_text("utf-8")):
        rows.append((row["ref"], row["hyp"], "pltrdy"))
    return tuple(zip(*rows, strict=True))


@cache
def their_summary_scores(shared, stem):
    return theirs(*summaries(shared)[:2], stem, ["rouge1", "rouge2", "rougeL", "rougeLsum"])


@pytest.mark.filterwarnings("ignore:.*dropped letters")
@pytest.mark.parametrize("stem", [False, True])
def test_every_public_summary_equals_rouge_score(shared, stem):
    references, predictions, _ = summaries(shared)
    kinds, expected = (
        ["rouge1", "rouge2", "rougeL", "rougeLsum"],
        their_summary_scores(shared, stem),
    )
    assert len(predictions) > 2100
    assert_close(ours(references, predictions, kinds, use_stemmer=stem, tokenize="ascii"), expected)
    plain = np.array(
        ["".join([*r, p]).isascii() for r, p in zip(references, predictions, strict=True)]
    )
    assert plain.sum() > 1000
    assert_close(ours(references, predictions, kinds, use_stemmer=stem)[plain], expected[plain])


@pytest.mark.filterwarnings("ignore:.*dropped letters")
@pytest.mark.parametrize(
    ("system", "last", "expected"),
    [
        ("bart_out.txt", "rougeLsum", [0.47065047, 0.22986564, 0.42645697]),
        ("t5_out_11B.txt", "rougeLsum", [0.46368315, 0.22100120, 0.42247611]),
        ("M17", "rougeL", [0.47531613, 0.23431144, 0.33011393]),
        ("M20", "rougeL", [0.30399962, 0.10318322, 0.21067679]),
    ],
)
def test_system_means_of_realsumm_and_summeval(shared, system, last, expected):
    rows = [row for row in zip(*summaries(shared), strict=True) if row[2] == system]
    data = [r if isinstance(r, str) else r[0] for r, _, _ in rows], [row[1] for row in rows]
    scores = pf.score(["rouge1", "rouge2", last], *data, use_stemmer=True, tokenize="ascii")
    assert_close(list(scores.values()), expected, 1e-8)


@pytest.mark.parametrize(
    ("reference", "prediction", "kind", "expected"),
    [
        ("", "", "rouge1", (0, 0, 0)),
        ("", "bug", "rougeL", (0, 0, 0)),
        ("bug", "", "rougeLsum", (0, 0, 0)),
        ("bug", "bug", "rouge1", (1, 1, 1)),
        ("bug", "bug", "rouge2", (0, 0, 0)),
        ("bug", "bug", "rouge999999999", (0, 0, 0)),
        ("the cat", "the the the", "rouge1", (1 / 3, 1 / 2, 0.4)),
        ("a b\nc d", "c d\na b", "rougeL", (0.5, 0.5, 0.5)),
        ("a b\nc d", "c d\na b", "rougeLsum", (1, 1, 1)),
        ("a b. c d", "c d. a b", "rougeLsum", (0.5, 0.5, 0.5)),
        ("a b\na b", "a b", "rougeLsum", (1, 0.5, 2 / 3)),
        ("a b", "b a\na", "rougeLsum", (1 / 3, 1 / 2, 0.4)),
        (["d c b a", "a b x y"], "a b c d", "rouge1", (1, 1, 1)),
        (["d c b a", "a b x y"], "a b c d", "rouge2", (1 / 3, 1 / 3, 1 / 3)),
        (["d c b a", "a b x y"], "a b c d", "rougeL", (0.5, 0.5, 0.5)),
        (["a b", None], "a b", "rouge2", (1, 1, 1)),
        ("ошибка входа", "ошибка входа", "rouge1", (1, 1, 1)),
        ("登录失败", "登录失败", "rouge1", (1, 1, 1)),
        ("ошибка 500", "успех 500", "rouge1", (0.5, 0.5, 0.5)),
        ("año", "a o", "rouge1", (0, 0, 0)),
    ],
)
def test_worked_cases(reference, prediction, kind, expected):
    assert_close(ours([reference], [prediction], [kind])[0, 0], expected)
    assert_close(pf.score(kind, [reference], [prediction]), expected[2])


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("¿El AÑO—pasado?", "el año pasado"),
        ("Ошибка «ВХОДА»", "ошибка входа"),
        ("cafe\u0301 au_lait", "café au lait"),
        ("登录API失败3次。", "登 录 api 失 败 3 次"),
        ("バグです", "バ グ で す"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("ที่นี่", "ที่ นี่"),
        ("로그인 실패", "로그인 실패"),
        ("ok ❤\ufe0f fine\ud800now\0too", "ok fine now too"),
    ],
)
def test_unicode_tokens(text, tokens):
    # With one more word in the prediction, the precision tells how many tokens there are.
    count = len(tokens.split())
    assert_close(ours([text], [tokens + " extra"], ["rougeL"])[0, 0, :2], [count / (count + 1), 1])


def test_ascii_tokenizer_warns_of_the_letters_that_it_drops():
    with pytest.warns(UserWarning, match="dropped letters such as 'о' from 2 texts"):
        assert pf.score("rouge1", ["ошибка 500"], ["успех 500"], tokenize="ascii") == 1
    assert pf.rouge(["it’s £5"], ["it s 5"], tokenize="ascii").notes == ()


@pytest.mark.filterwarnings("ignore:.*dropped letters")
@pytest.mark.parametrize("stem", [False, True])
def test_random_text_equals_rouge_score(stem):
    rng = random.Random(0)
    pieces = [*"ab1   \n\n.-_@`[{\0\r", "A", "ing", "ies", "é", "İ", "\u212a", "\ud800", "x" * 13]

    def text():
        return "".join(rng.choices(pieces, k=rng.choice([0, 5, 30, 30, 150])))

    references = [[text() for _ in range(rng.randint(1, 3))] for _ in range(400)]
    predictions = [text() for _ in references]
    actual = ours(references, predictions, tokenize="ascii", use_stemmer=stem)
    assert_close(actual, theirs(references, predictions, stem))


def test_lsum_breaks_ties_as_rouge_score_does_in_long_lines():
    rng = random.Random(1)

    def text():
        lengths = rng.choices([1, 7, 63, 64, 65, 129], k=rng.randint(1, 3))
        return "\n".join(" ".join(rng.choices("abcdef", k=length)) for length in lengths)

    data = [text() for _ in range(40)], [text() for _ in range(40)]
    assert_close(ours(*data, ["rougeLsum"]), theirs(*data, kinds=["rougeLsum"]))


def textbook_lcs(a, b):
    row = [0] * (len(b) + 1)
    for x in a:
        above, row = row, [0]
        for j, y in enumerate(b):
            row.append(above[j] + 1 if x == y else max(above[j + 1], row[j]))
    return row[-1]


@pytest.mark.parametrize("alphabet", [2, 20, 400])
def test_lcs_equals_the_textbook_on_both_sides_of_each_word_size(alphabet):
    rng, lengths = random.Random(alphabet), [1, 63, 64, 65, 127, 128, 129, 256, 257, 330]
    sizes = list(itertools.product(lengths, lengths))
    a, b = ([rng.choices(range(alphabet), k=size[side]) for size in sizes] for side in (0, 1))
    expected = [textbook_lcs(x, y) / len(x) for x, y in zip(a, b, strict=True)]
    assert_close(pf.rouge(a, b)["rougeL"].item_recall, expected)


@pytest.mark.parametrize("orders", [[1, 2, 3, 4], [7], [13, 2, 5], [40]])
def test_ngrams_of_any_length_equal_plain_counting(orders):
    rng = random.Random(2)
    a, b = ([rng.choices("ab", [15, 1], k=rng.randrange(90)) for _ in range(60)] for _ in "ab")
    result = pf.rouge(a, b, metrics=[f"rouge{n}" for n in orders])
    for n in orders:
        x, y = (
            [Counter(tuple(t[i : i + n]) for i in range(len(t) - n + 1)) for t in side]
            for side in (a, b)
        )
        expected = [(p & q).total() / max(p.total(), 1) for p, q in zip(x, y, strict=True)]
        assert any(expected)
        assert_close(result[f"rouge{n}"].item_recall, expected)


def test_stems_are_nltks_and_not_the_original_rules():
    words = ["was", "bugs", "dying", "skies"]
    for stems, expected in [("was bug die sky", [1, 1, 1, 1]), ("wa bug dy ski", [0, 1, 0, 0])]:
        result = pf.rouge(words, stems.split(), use_stemmer=True)
        assert result["rouge1"].item_fmeasure.tolist() == expected


def test_words_share_a_stem_exactly_where_they_do_in_nltk():
    starts = re.split(" ", " a t y by sy oy ho hop hopp fil fall geo agr contro rely internationa")
    ends = re.split(
        " ",
        " s ss sses ies ied eed ed ing y e l ll at bl iz ational tional enci anci izer bli alli "
        "entli eli ousli ization ation ator alism iveness fulness ousness aliti iviti biliti fulli "
        "logi logy ally icate ative alize iciti ical ful ness al ance ence er ic able ible ant "
        "ement ment ent sion tion ion ou ism ate iti ous ive ize",
    )
    words = [*{"".join(p): 0 for p in itertools.product(starts, ends, ends[:14] + ends[39:42])}]
    words += PorterStemmer().pool
    stems = [STEMMER.stem(word) if len(word) > 3 else word for word in words]
    # Each word is set against its stem and against its neighbour in the alphabet.
    ordered = sorted(words)
    references, predictions = words + ordered[:-1], stems + ordered[1:]
    expected = [
        tokenize.tokenize(a, STEMMER) == tokenize.tokenize(b, STEMMER) != []
        for a, b in zip(references, predictions, strict=True)
    ]
    result = pf.rouge(references, predictions, metrics="rouge1", use_stemmer=True)
    assert result["rouge1"].item_fmeasure.tolist() == expected


def test_two_texts_of_100_000_words():
    words = [f"w{i}" for i in range(100_000)]
    rotated = words[30_000:] + words[:30_000]
    assert_close(pf.score("rougeL", [" ".join(words)], [" ".join(rotated)]), 0.7)


def test_lsum_refuses_past_its_limit():
    at_limit = "a " * 20_000
    assert pf.score("rougeLsum", [at_limit], [at_limit]) == 1
    with pytest.raises(ValueError, match=r"Row 1 is too long for rougeLsum.*400,000,000"):
        pf.score("rougeLsum", [["a", "b"], at_limit], ["a", at_limit + "a"])
    assert pf.score("rougeLsum", [("a " * 100 + "\n") * 300], ["a " * 30_000]) == 1


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
@pytest.mark.parametrize(
    ("kind", "unit"), [("rougeL", "a b " * 10), ("rougeLsum", "a\n")], ids=["L", "Lsum"]
)
def test_ctrl_c_stops_one_huge_pair(kind, unit):
    # Left alone, each of these would take far longer than the timeout.
    script = f"""
import signal, puma_fast as pf
pf.score({kind!r}, ["a"], ["a"])
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 1)
try:
    pf.score({kind!r}, [{unit!r} * 200_000] * 2, [{unit!r} * 200_000] * 2)
except KeyboardInterrupt:
    print(pf.score({kind!r}, ["a"], ["a"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert done.stdout.strip() == b"1.0", done.stderr


def synthetic(rows, seed):
    rng = random.Random(seed)
    return [" ".join(rng.choices("abcdefghijkl", k=rng.randint(5, 40))) for _ in range(rows)]


def test_threads_change_nothing(monkeypatch):
    data, results = (synthetic(5000, 0), synthetic(5000, 1)), []
    for threads in "12":
        monkeypatch.setenv("PUMA_FAST_THREADS", threads)
        results.append(ours(*data))
    np.testing.assert_array_equal(*results)
    assert_close(results[1][-50:], theirs(data[0][-50:], data[1][-50:]))


def test_interval_is_that_of_the_items_mean():
    data = synthetic(200, 0), synthetic(200, 1)
    items = theirs(*data, kinds=["rougeL", "rouge2"])[..., 2]
    results = pf.bootstrap(["rougeL", "rouge2"], *data, method="percentile", rng=0)
    for result, values in zip(results.values(), items.T, strict=True):
        expected = stats.bootstrap((values,), np.mean, method="percentile", random_state=0)
        assert_close(result.estimate, values.mean())
        assert_close(result.confidence_interval, expected.confidence_interval, 0.002)
        assert "unicode" in result.signature


def test_compare_pairs_the_items():
    references, a, b = (synthetic(50, seed) * 8 for seed in range(3))
    results = pf.compare(["rouge1", "rougeL"], references, {"a": a, "b": b}, rng=0)
    for kind, result in results.items():
        first, second = (theirs(references, one, kinds=[kind])[:, 0, 2].mean() for one in (a, b))
        assert_close(result["a", "b"].difference, first - second)


@pytest.mark.parametrize("absent", [None, np.nan, pd.NA])
def test_missing_predictions(absent):
    data = ["a b", "c d"], [absent, "c d"]
    for policy, expected, item in [("wrong", 0.5, 0), ("drop", 1, np.nan)]:
        result = pf.rouge(*data, missing=policy)
        assert result["rouge1"].fmeasure == pf.score("rouge1", *data, missing=policy) == expected
        np.testing.assert_array_equal(result["rouge1"].item_fmeasure, [item, 1])
        assert "1 missing prediction" in result.notes[0]
    for call in (pf.rouge, lambda *data: pf.score("rouge1", *data)):
        with pytest.raises(ValueError, match=r"predictions has a missing value.*row 0"):
            call(*data)


@pytest.mark.parametrize("wrap", [tuple, iter, np.array, pd.Series, pl.Series, pa.array])
def test_containers(wrap):
    assert pf.score("rouge1", wrap(["a b", "c d"]), wrap(["a b", "c x"])) == 0.75
    assert pf.score("rouge1", wrap([["x", "a b"], ["c d", "y"]]), wrap(["a b", "c x"])) == 0.75
    assert (
        pf.score("rouge1", wrap([["A", "b"], ["c", "d"]]), wrap([["a", "b"], ["c", "d"]])) == 0.75
    )


def test_tables_hold_a_column_per_reference():
    table = pd.DataFrame({"A": ["x", "c d"], "B": ["a b", None], "output": ["a b", "c x"]})
    assert pf.score("rouge1", table[["A", "B"]], table[["output"]]) == 0.75


def test_token_lists_are_taken_as_they_are():
    references = [["New York", "!"], [["x"], ["a", "b"]], ["a"], []]
    predictions = [["New", "York", "!"], ["a", "b"], None, []]
    result = pf.rouge(references, predictions, missing="wrong")
    assert_close(result["rouge1"].item_fmeasure, [0.4, 1, 0, 0])


def test_result_as_json():
    result = json.loads(json.dumps(pf.rouge(["a b", "?"], ["a", "b"]).to_dict()))
    assert result["scores"]["rouge1"]["item_recall"] == [0.5, 0]
    assert result["scores"]["rouge1"]["precision"] == 0.5
    assert result["notes"] == ["1 item with no word to match got 0."]


@pytest.mark.parametrize(
    ("references", "predictions", "options", "error", "message"),
    [
        ("a b", "a b", {}, TypeError, "references is the single string"),
        ([], [], {}, ValueError, "references is empty"),
        (["a"], ["a", "b"], {}, ValueError, "1 item but predictions has 2"),
        (["a", None], ["a", "b"], {"missing": "drop"}, ValueError, "no reference at row 1"),
        ([[]], ["a"], {}, ValueError, "no reference at row 0"),
        (["a"], [None], {"missing": "drop"}, ValueError, "missing in every row"),
        (["a", "b"], ["a", 3], {}, TypeError, "predictions has the int 3 at row 1"),
        ([b"a"], ["a"], {}, TypeError, "references has the bytes"),
        (["a b"], [["a", "b"]], {}, TypeError, "among token lists"),
        ([["a"]], [["a", None]], {}, TypeError, "the token None at row 0"),
        ([["a"]], [["a"]], {"use_stemmer": True}, ValueError, "does not apply to token lists"),
        (["a"], ["a"], {"tokenize": "13a"}, ValueError, "'unicode', 'ascii'"),
        (["a"], ["a"], {"metrics": "rougel"}, ValueError, "Did you mean 'rougeL'"),
        (["a"], ["a"], {"metrics": ["rouge0"]}, ValueError, "metrics has 'rouge0'"),
        (pd.Series(["a"], [1]), pd.Series(["a"]), {}, ValueError, "different pandas indexes"),
    ],
)
def test_bad_input(references, predictions, options, error, message):
    with pytest.raises(error, match=message):
        pf.rouge(references, predictions, **options)
