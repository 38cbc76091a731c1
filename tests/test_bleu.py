"""BLEU against sacrebleu, the published WMT22 scores and worked cases."""

import itertools
import json
import random

import numpy as np
import pytest
from sacrebleu import BLEU

import puma_fast as pf


def close(expected, tolerance=1e-10):
    return pytest.approx(expected, rel=0, abs=tolerance)


def test_published_wmt22_scores(shared):
    folder, checked = shared / "translation/wmt22", 0

    def lines(name):
        return (folder / name).read_text("utf-8").removesuffix("\n").split("\n")

    for row in lines("automatic-scores.tsv")[1:]:
        pair, system, _, _, metric, published = row.split("\t")
        name = f"generaltest2022.{pair}.{{}}.{pair[-2:]}".format
        if not metric.startswith("bleu-") or not (folder / name(f"hyp.{system}")).exists():
            continue
        files = sorted(folder.glob(name("ref." + metric[5:].replace("all", "*"))))
        data = list(zip(*map(lines, files), strict=True)), lines(name(f"hyp.{system}"))
        tokenize = "zh" if pair == "en-zh" else "13a"
        assert pf.score("bleu", *data, tokenize=tokenize) == close(float(published)), row
        checked += 1
    assert checked >= 16


@pytest.mark.parametrize(
    ("references", "predictions", "options", "expected"),
    [
        (["a b c d e", "f g h i j"], ["a b c d e", "v w x y z"], {}, 50),
        (["a b c d e", "f g"], ["a b c d e", "f g"], {}, 100),
        (["fix bug"], ["fix bug"], {}, 0),
        (["fix bug"], ["fix bug"], {"effective_order": True}, 100),
        (["fix bug"], ["fix bug"], {"max_ngram_order": 2}, 100),
        (["a b c y d"], ["a b c x d"], {"smooth_method": "none"}, 0),
        (["a b c y d"], ["a b c x d"], {}, 42.728701),
        (["a b c d"], ["w x y z"], {}, 0),
        ([""], [""], {}, 0),
        ([["a b c d e f", "a b c d"]], ["a b c d e"], {}, 100),
        (["a b c d e f g h i"], ["a b c d"], {}, 28.650480),
        ([["a b c d e f g h i", ""]], ["a b c d"], {}, 28.650480),
        ([["a b c d e f g h i", None]], ["a b c d"], {}, 28.650480),
        ([["a", "b", "c", "y", "d"]], [["a", "b", "c", "x", "d"]], {}, 42.728701),
        ([[1, 2, 3, 9, 4]], [[1, 2, 3, 8, 4]], {}, 42.728701),
        (["a b c d", "e f g h"], ["a b c d", None], {"missing": "wrong"}, 100 / np.e),
        (["a b c d", "e f g h"], ["a b c d", None], {"missing": "drop"}, 100),
    ],
)
def test_worked_cases(references, predictions, options, expected):
    score = pf.score("bleu", references, predictions, **options)
    assert score == close(expected, 1e-6)
    assert pf.bleu(references, predictions, **options).score == close(score)
    assert 0 <= score <= 100


def test_sentence_scores_leave_out_the_orders_that_a_short_output_lacks():
    result = pf.bleu(["fix bug", "a"], ["fix bug", None], missing="drop")
    np.testing.assert_array_equal(result.sentence_scores, [100, np.nan])
    assert (result.score, result.n) == (0, 1)


def assert_equals_sacrebleu(references, predictions, **options):
    scorer = BLEU(force=True, **options)
    expected = scorer.corpus_score(predictions, list(itertools.zip_longest(*references)))
    result = pf.bleu(references, predictions, **options)
    assert result.score == close(expected.score)
    assert result.precisions == close(expected.precisions)
    assert result.brevity_penalty == close(expected.bp)
    assert (result.prediction_length, result.reference_length) == (
        expected.sys_len,
        expected.ref_len,
    )
    if options.get("smooth_method") != "add-k":
        assert (result.counts, result.totals) == (tuple(expected.counts), tuple(expected.totals))
    assert result.signature.split("|")[:5] == str(scorer.get_signature()).split("|")[:5]
    scorer.effective_order = True
    sentences = [one.score for one in map(scorer.sentence_score, predictions, references)]
    assert result.sentence_scores == close(sentences)


@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("tokenize", ["13a", "zh", "char", "none"])
def test_tokenizers_equal_sacrebleus_on_random_text(tokenize, lowercase):
    rng = random.Random(0)
    pieces = [*"aAb1122....,,--  \n'/&<$_\\~\t\0\x1c\x7f\x85\xa0é登录。—“\u2003\u3000\ud800𠀀😀"]
    pieces += ["&amp;", "&quot;", "lt;", "&gt;", "<skipped>", "-\n", "a long run of plain words"]
    texts = [rng.choices(pieces, k=rng.randrange(30)) for _ in range(600)]

    def changed(text):
        return "".join(piece + " " * (rng.random() < 0.2) for piece in text) + rng.choice("x1.")

    references = [[changed(text) for _ in range(rng.randint(1, 3))] for text in texts]
    predictions = list(map("".join, texts))
    assert_equals_sacrebleu(references, predictions, tokenize=tokenize, lowercase=lowercase)


@pytest.mark.parametrize("tokenize", ["13a", "zh"])
def test_every_short_mix_of_digits_and_stops_splits_as_in_sacrebleu(tokenize):
    texts = ["".join(text) for n in range(1, 7) for text in itertools.product("1.-a", repeat=n)]
    split = BLEU(tokenize=tokenize).tokenizer
    result = pf.bleu(texts, texts, tokenize=tokenize, max_ngram_order=6)
    lengths = np.array([len(split(text).split()) for text in texts])
    assert result.totals == tuple(np.maximum(lengths - n, 0).sum() for n in range(6))


def test_every_character_of_the_basic_plane_splits_as_in_sacrebleu():
    texts = ["a".join(map(chr, range(start, start + 64))) for start in range(0, 1 << 16, 64)]
    assert_equals_sacrebleu([[text[:70] + "a"] for text in texts], texts, tokenize="zh")


def synthetic(rows, seed, longest=30):
    rng = random.Random(seed)
    return [" ".join(rng.choices("abcde", k=rng.randint(1, longest))) for _ in range(rows)]


@pytest.mark.parametrize("effective_order", [False, True])
@pytest.mark.parametrize(
    ("method", "value"),
    [("exp", None), ("none", None), ("floor", None), ("floor", 0.3), ("add-k", None), ("add-k", 2)],
)
def test_smoothing_equals_sacrebleus(method, value, effective_order):
    options = {"smooth_method": method, "smooth_value": value, "effective_order": effective_order}
    for longest in (3, 8):
        references, predictions = synthetic(60, 0, longest), synthetic(60, 1, longest)
        assert_equals_sacrebleu([[text] for text in references], predictions, **options)
        expected = BLEU(**options).corpus_score(predictions, [references]).score
        assert pf.score("bleu", references, predictions, **options) == close(expected)


def test_interval_resamples_the_segments_counts():
    references, predictions = synthetic(150, 0), synthetic(150, 1)
    scorer = BLEU(effective_order=True)
    each = [scorer.sentence_score(p, [r]) for r, p in zip(references, predictions, strict=True)]
    counts = np.array([[*s.counts, *s.totals, s.sys_len, s.ref_len] for s in each])
    sums = np.random.default_rng(0).multinomial(150, [1 / 150] * 150, 9999) @ counts
    scores = [BLEU.compute_bleu(s[:4], s[4:8], *s[8:], "exp").score for s in sums.tolist()]
    expected, tolerance = np.percentile(scores, [2.5, 97.5]), np.std(scores)
    for method, share in [("percentile", 0.15), ("auto", 0.8)]:
        result = pf.bootstrap("bleu", references, predictions, method=method, rng=0)
        assert result.confidence_interval == close(expected, share * tolerance)
        assert "13a" in result.signature


def test_compare():
    references, weak = synthetic(100, 0), synthetic(100, 1)
    systems = {"strong": references[:50] + weak[50:], "weak": weak}
    first, second = (BLEU().corpus_score(one, [references]).score for one in systems.values())
    difference = pf.compare("bleu", references, systems, rng=0)["strong", "weak"]
    assert difference.difference == close(first - second)
    assert difference.pvalue < 0.001


def test_the_unit_of_the_weights_does_not_reach_the_smoothing():
    score = pf.score("bleu", ["a b c y d"], ["a b c x d"], sample_weight=[0.001])
    assert score == close(42.728701, 1e-6)


def test_chinese_under_the_default_tokenizer_warns():
    with pytest.warns(UserWarning, match='tokenize="zh"'):
        assert pf.score("bleu", ["登录失败"], ["登录失败"]) == 0
    assert pf.bleu(["登录失败"], ["登录失败"], tokenize="13a").notes == ()
    assert pf.score("bleu", ["登录失败"], ["登录失败"], tokenize="zh") == 100


def test_result_as_json():
    result = json.loads(json.dumps(pf.bleu([["a b c y d", " "]], ["a b c x d"]).to_dict()))
    assert (result["counts"], result["totals"]) == ([4, 2, 1, 0], [5, 4, 3, 2])
    assert result["notes"] == ["1 empty reference ignored, as the item has another."]


@pytest.mark.parametrize(
    ("references", "options", "error", "message"),
    [
        ([["a", "b"]], {}, ValueError, r"zip\(\*references\)"),
        (["a", "b"], {"tokenize": "intl"}, ValueError, "'13a', 'zh', 'char', 'none'"),
        (["a", "b"], {"smooth_method": "add_k"}, ValueError, "Did you mean 'add-k'"),
        (["a", "b"], {"smooth_value": 1}, ValueError, "'exp' takes none"),
        (["a", "b"], {"smooth_method": "floor", "smooth_value": -1}, ValueError, "smooth_value"),
        (["a", "b"], {"max_ngram_order": 0}, ValueError, "max_ngram_order is 0"),
        (["a", "b"], {"lowercase": "yes"}, TypeError, "lowercase is 'yes'"),
    ],
)
def test_bad_input(references, options, error, message):
    for call in (pf.bleu, lambda *data, **options: pf.score("bleu", *data, **options)):
        with pytest.raises(error, match=message):
            call(references, ["a", "b"], **options)


def test_thai_gets_the_warning_about_the_tokenizer():
    with pytest.warns(UserWarning, match='tokenize="char"'):
        pf.bleu(["สวัสดีครับ"], ["สวัสดีครับ"])
