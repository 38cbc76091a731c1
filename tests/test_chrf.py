"""chrF and chrF++ against sacrebleu, the published WMT22 scores and worked cases."""

import itertools
import random
import string
import sys
from functools import cache

import numpy as np
import pytest
from sacrebleu import CHRF

import puma_fast as pf
from puma_fast._metrics import find

SPACES = [point for point in map(chr, range(0x3001)) if point.isspace()]
PIECES = [
    *"aAbc1   \0\x7féÉßİΣσ登录。—“\u200b\ufeff\u180e\u0301\ud800\udc00\uffff😀𠀀\U0010ffff",
    *["\ud83d\ude00", "a longer run of plain words", *SPACES, *string.punctuation],
]


def close(expected, tolerance=1e-12):
    return pytest.approx(expected, rel=0, abs=tolerance)


@cache
def statistics_of(references, predictions, **options):
    """sacrebleu's counts: for each item and order, the n-grams of both sides and the matches."""
    files = list(itertools.zip_longest(*references))
    return np.array(CHRF(**options)._extract_corpus_statistics(predictions, files))


def score_of(counts, **options):
    return CHRF(**options)._compute_f_score(counts.tolist())


def assert_equals_sacrebleu(references, predictions, **options):
    """Each item's counts, which show the choice of reference too, and the corpus's score."""
    expected = statistics_of(tuple(map(tuple, references)), tuple(predictions), **options)
    columns = find("chrf").family.read(["chrf"], references, predictions, **options).columns
    found = np.reshape(columns, (3, -1, len(predictions))).T.reshape(expected.shape)
    for row in np.flatnonzero((found != expected).any(axis=1))[:1]:
        pair = f"{predictions[row][:300]!a} against {references[row]!a:.900}"
        pytest.fail(f"{pair}: {found[row]}, not {expected[row]}")
    score = pf.score("chrf", references, predictions, **options)
    assert score == close(score_of(expected.sum(axis=0), **options))


def lines(path):
    return path.read_text("utf-8").removesuffix("\n").split("\n")


def test_published_wmt22_scores(shared):
    folder, checked = shared / "translation/wmt22", 0
    for row in lines(folder / "automatic-scores.tsv")[1:]:
        pair, system, _, _, metric, published = row.split("\t")
        name = f"generaltest2022.{pair}.{{}}.{pair[-2:]}".format
        output = folder / name(f"hyp.{system}")
        if metric.startswith("chrf-") and output.exists():
            # Of references that tie the first counts, and the Chinese scores are for B before A.
            files = sorted(folder.glob(name("ref." + metric[5:].replace("all", "*"))))[::-1]
            references = list(zip(*map(lines, files), strict=True))
            assert pf.score("chrf", references, lines(output)) == close(float(published)), row
            checked += 1
    assert checked >= 23


@pytest.mark.parametrize(
    ("pair", "system"), [("de-en", "LT22"), ("en-zh", "DLUT"), ("cs-uk", "AMU")]
)
def test_chrf_plus_plus_on_wmt22(shared, pair, system):
    def texts(name):
        files = sorted(shared.glob(f"translation/wmt22/*{pair}.{name}.*"))
        return [lines(file)[::8] for file in files]

    references = list(zip(*texts("ref"), strict=True))
    assert_equals_sacrebleu(references, *texts(f"hyp.{system}"), word_order=2)


@pytest.mark.parametrize(
    ("references", "predictions", "options", "expected"),
    [
        (["fix the bug"], ["fix the bug"], {}, 100),
        (["fix the bug"], ["fixthe\u3000b u g"], {}, 100),
        (["a"], ["a"], {}, 100),
        (["a"], ["a"], {"eps_smoothing": True}, 100 / 6),
        (["abc"], ["xyz"], {}, 0),
        ([""], [""], {}, 0),
        (["ab"], ["AB"], {"lowercase": True}, 100),
        # P is 1, and R the mean of 2/4 and 1/3.
        (["abcd"], ["ab"], {}, 100 * 5 * (5 / 12) / (4 + 5 / 12)),
        (["abcd"], ["ab"], {"beta": 0}, 100),
        (["a b"], ["ab"], {"char_order": 1, "whitespace": True, "beta": 1}, 80),
        # Only one mark is split off a word: "(hi" and ")", against three words.
        (["( hi )"], ["(hi)"], {"char_order": 0, "word_order": 1, "beta": 1}, 40),
        ([["xyz", None, "abc", ""]], ["abc"], {}, 100),
        (["abc", "def"], ["abc", None], {"missing": "wrong"}, 100 * 2.5 / 4.5),
        (["abc", "def"], ["abc", None], {"missing": "drop"}, 100),
    ],
)
def test_worked_cases(references, predictions, options, expected):
    assert pf.score("chrf", references, predictions, **options) == close(expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"word_order": 2},
        {"word_order": 2, "whitespace": True, "lowercase": True},
        {"word_order": 1, "char_order": 8, "eps_smoothing": True},
        {"word_order": 9, "char_order": 9, "beta": 0.5},
        {"word_order": 3, "char_order": 0, "beta": 3},
        {"char_order": 1, "beta": 0},
    ],
    ids=str,
)
def test_random_text(options):
    rng, references, predictions = random.Random(0), [], []

    def edited(parts, pieces):
        return "".join(p if rng.random() < 0.85 else rng.choice([*pieces, ""]) for p in parts)

    for _ in range(250):
        # With few pieces to a text, they meet in every order and n-grams repeat.
        pieces = [" ", *rng.sample(PIECES, rng.choice([1, 3, 12]))]
        parts = rng.choices(pieces, k=rng.choice([0, 1, 2, 4, 7, 20, 130]))
        own = [edited(parts, pieces) for _ in range(rng.randint(1, 3))]
        references.append([text for text in own if text.strip()] or own[:1])
        predictions.append(edited(parts, pieces))
    assert_equals_sacrebleu(references, predictions, **options)


def test_every_short_mix_of_punctuation_splits_as_in_sacrebleu():
    texts = ["".join(text) for n in range(6) for text in itertools.product("é(. \xa0", repeat=n)]
    references = [[" ".join(CHRF()._remove_punctuation(text))] for text in texts]
    assert_equals_sacrebleu(references, texts, char_order=0, word_order=2)


@pytest.mark.parametrize("options", [{}, {"beta": 1}, {"beta": 1, "eps_smoothing": True}], ids=str)
def test_of_references_that_tie_the_first_counts(options):
    """Texts this short often tie, exactly or but for rounding, with different counts."""
    rng = random.Random(1)
    texts = ["".join(rng.choices("abc", k=rng.randint(1, 6))) for _ in range(4000)]
    references = [texts[start : start + 4] for start in range(800, 4000, 4)]
    assert_equals_sacrebleu(references, texts[:800], **options)


def test_lengths_around_each_strip_and_where_the_method_changes():
    rng = random.Random(2)
    lengths = [*range(55, 70), *range(115, 130), *range(1198, 1203)]
    texts = ["".join(rng.choices("ab登", k=length)) for length in lengths]
    references = [[text] for text in texts] * 2 + [["a" * 1200], ["a" * 59, "a" * 1201]]
    turned = [text[-7:] + text[:-7] for text in texts]
    assert_equals_sacrebleu(references, [*turned, *texts[::-1], "a" * 700, "a" * 1200])


def test_a_very_long_text_among_short_ones():
    rng = random.Random(3)
    words = rng.choices(["a", "bug,", "(fix", "登录", "😀!", "the", "end."], k=12_000)
    long, other = " ".join(words), " ".join(word for word in words if rng.random() < 0.8)
    references = [["a bug"], [long], ["the end", "a fix"], [other]]
    assert_equals_sacrebleu(references, ["a bug.", other, "the fix", "a"], word_order=2)


def test_no_two_characters_are_confused():
    """All of Unicode, with no character twice: a count is then a matter of arithmetic."""
    text = "".join(map(chr, range(sys.maxunicode + 1)))
    options = {"char_order": 2, "whitespace": True, "beta": 1}
    # Reversed, it shares every character and no pair. Its halves share nothing.
    assert pf.score("chrf", [text], [text[::-1]], **options) == 50
    assert pf.score("chrf", [text[::2]], [text[1::2]], **options) == 0
    # Characters that agree in their low 16 bits, in texts short enough for the bit masks.
    planes = [text[plane << 16 :][:300] for plane in range(17)]
    assert pf.score("chrf", planes[1:], planes[:-1], **options) == 0


def test_whitespace_is_what_str_split_takes_for_it():
    texts = ["a".join(map(chr, range(start, start + 64))) for start in range(0, 0x3100, 64)]
    references = [[" ".join(text.split())] for text in texts]
    assert_equals_sacrebleu(references, texts, char_order=2, word_order=1)


def synthetic(rows, seed):
    rng = random.Random(seed)
    return [" ".join(rng.choices(["ab", "c", "da."], k=rng.randint(1, 12))) for _ in range(rows)]


def test_interval_resamples_the_segments_counts():
    references, predictions = synthetic(150, 0), synthetic(150, 1)
    counts = statistics_of(tuple(zip(references)), tuple(predictions))
    sums = np.random.default_rng(0).multinomial(150, [1 / 150] * 150, 4999) @ counts
    scores = list(map(score_of, sums))
    expected, error = np.percentile(scores, [2.5, 97.5]), np.std(scores)
    for method, share in [("percentile", 0.2), ("auto", 0.8)]:
        result = pf.bootstrap("chrf", references, predictions, method=method, rng=0)
        assert result.confidence_interval == close(expected, share * error)


def test_a_weight_counts_as_copies_of_its_item():
    references, predictions, weights = synthetic(40, 0), synthetic(40, 1), np.arange(40) % 4
    expected = score_of(weights @ statistics_of(tuple(zip(references)), tuple(predictions)))
    assert pf.score("chrf", references, predictions, sample_weight=weights / 7) == close(expected)


def test_compare_by_clusters():
    references, weak = synthetic(100, 0), synthetic(100, 1)
    systems = {"strong": references[:50] + weak[50:], "weak": weak}
    scorer = CHRF(word_order=2)
    first, second = (scorer.corpus_score(one, [references]).score for one in systems.values())
    options = {"word_order": 2, "cluster": np.arange(100) % 50, "rng": 0}
    difference = pf.compare("chrf", references, systems, **options)["strong", "weak"]
    assert difference.difference == close(first - second)
    assert difference.pvalue < 0.001


def test_in_one_list_each_text_metric_takes_its_own_options():
    data = [text.upper() for text in synthetic(30, 0)], synthetic(30, 1)
    options = {"lowercase": True, "word_order": 2, "use_stemmer": True}
    assert dict(pf.score(["rougeL", "chrf", "bleu"], *data, **options)) == {
        "rougeL": pf.score("rougeL", *data, use_stemmer=True),
        "chrf": close(CHRF(word_order=2, lowercase=True).corpus_score(data[1], data[:1]).score),
        "bleu": pf.score("bleu", *data, lowercase=True),
    }
    assert data[0][0].isupper()


@pytest.mark.parametrize(
    "options",
    [{}, {"word_order": 2, "char_order": 4, "lowercase": True, "whitespace": True, "beta": 3}],
)
def test_the_signature_has_sacrebleus_settings(options):
    files, predictions = [synthetic(30, 0), synthetic(30, 1)], synthetic(30, 2)
    scorer = CHRF(**options)
    scorer.corpus_score(predictions, files)
    *expected, _ = str(scorer.get_signature()).replace(":", "=").split("|")
    result = pf.bootstrap("chrf", zip(*files, strict=True), predictions, **options)
    assert {*expected, f"beta={scorer.beta}"} <= set(result.signature.split("|"))


def test_an_ignored_reference_is_noted():
    result = pf.bootstrap("chrf", [["abc", " "], ["de", "d"]], ["ab", "de"], rng=0)
    assert "1 empty reference ignored, as the item has another." in result.notes
    assert "nrefs=var" in result.signature


@pytest.mark.parametrize(
    ("predictions", "options", "error", "message"),
    [
        (["a", None], {}, ValueError, 'missing="wrong"'),
        ([["a"], ["b"]], {}, TypeError, "token lists, but chrF compares characters"),
        (["a", "b"], {"char_order": 0}, ValueError, "char_order and word_order are both 0"),
        (["a", "b"], {"char_order": 33}, ValueError, "char_order is 33"),
        (["a", "b"], {"word_order": -1}, ValueError, "word_order is -1"),
        (["a", "b"], {"word_order": True}, TypeError, "word_order is True"),
        (["a", "b"], {"beta": -2}, ValueError, "beta is -2"),
        (["a", "b"], {"whitespace": "no"}, TypeError, "whitespace is 'no'"),
        (["a", "b"], {"eps_smoothing": 1e-9}, TypeError, "eps_smoothing is 1e-09"),
        (["a", "b"], {"tokenize": "zh"}, ValueError, "tokenize= is not an option of chrf"),
    ],
)
def test_bad_input(predictions, options, error, message):
    with pytest.raises(error, match=message):
        pf.score("chrf", [["a"], ["b"]], predictions, **options)
