"""ROUGE, BLEU and chrF, on synthetic English-like text."""

from functools import cache, partial
from importlib import import_module

import numpy as np

import puma_fast as pf
from benches.case import BY_HAND, Case, Peer

VOCABULARY = 30_000
SUFFIXES = ("", "", "", "", "s", "s", "ed", "ing", "ly", "er", "ation", "ness", "ment", "ies")
KINDS = ["rouge1", "rouge2", "rougeL"]
TEXT = {"unit": "pairs", "numba_limits": (8, 3)}


@cache
def vocabulary():
    """Common words are short, and the others take English suffixes."""
    rng = np.random.default_rng(0)
    letters = np.array(list("eeeeaaaiiooutttnnssrrhhlldcmfpgwybvk"))
    words = []
    for rank in range(VOCABULARY):
        length = rng.integers(2, 5) if rank < 100 else rng.integers(3, 9)
        suffix = SUFFIXES[rng.integers(len(SUFFIXES))] if rank >= 100 else ""
        words.append("".join(letters[rng.integers(len(letters), size=length)]) + suffix)
    return np.array(words, object)


def text_pairs(length, rng, rows):
    """Words follow Zipf's law, a tenth carry punctuation, and a prediction keeps 60% of them."""
    words, shape = vocabulary(), (rows, length)
    shares = 1 / np.arange(1, VOCABULARY + 1)
    marks = np.array(["", ",", "."], object)

    def draw():
        drawn = words[rng.choice(VOCABULARY, shape, p=shares / shares.sum())]
        return drawn + marks[rng.choice(3, shape, p=[0.9, 0.05, 0.05])]

    references = draw()
    predictions = np.where(rng.random(shape) < 0.6, references, draw())
    return tuple([" ".join(row).capitalize() for row in side] for side in (references, predictions))


def mean_fmeasures(scores, kinds):
    return [sum(score[kind].fmeasure for score in scores) / len(scores) for kind in kinds]


def rouge_score_rs(references, predictions, kinds, stem):
    scorer = import_module("rouge_score_rs.rouge_scorer").RougeScorer(kinds, use_stemmer=stem)
    return scorer.score_batch(references, predictions)


def rouge_score(references, predictions, kinds, stem):
    scorer = import_module("rouge_score.rouge_scorer").RougeScorer(kinds, use_stemmer=stem)
    return list(map(scorer.score, references, predictions))


def rouge_case(name, title, *, rows, length, kinds, stem, must, aim, scaled_from, first=False):
    def check(answer, expected, resamples):
        # The peers return each pair's scores, and their means are taken here, off the clock.
        if isinstance(answer, list):
            means = mean_fmeasures(answer, kinds)
        else:
            means = [answer[kind].fmeasure for kind in kinds]
        np.testing.assert_allclose(means, expected, rtol=0, atol=1e-12)

    fast, slow = (partial(call, kinds=kinds, stem=stem) for call in (rouge_score_rs, rouge_score))
    return Case(
        name,
        title,
        rows=rows,
        inputs=partial(text_pairs, length),
        ours=lambda *data: pf.rouge(*data, metrics=kinds, use_stemmer=stem),
        expected=lambda *data: mean_fmeasures(fast(*data), kinds),
        peers=(
            Peer("rouge-score-rs", fast, must=must, aim=aim),
            Peer("rouge-score", slow, numba_must=10, scaled_from=scaled_from),
        ),
        check=check,
        **TEXT,
        time_first_call=first,
    )


def sacrebleu(references, predictions):
    scorer = import_module("sacrebleu").BLEU(force=True)
    return scorer.corpus_score(predictions, [references]).score


def sacrebleu_chrf(references, predictions):
    return import_module("sacrebleu").corpus_chrf(predictions, [references]).score


def ngram_keys(texts):
    """For each length up to 6, a number per n-gram of ASCII text: its row, then 7 bits a letter."""
    texts = ["".join(text.split()) for text in texts]
    letters = np.frombuffer("".join(texts).encode("ascii"), np.uint8)
    keys = rows = np.repeat(np.arange(len(texts)), list(map(len, texts)))
    for shift in range(6):
        keys = keys[: len(letters) - shift] << 7 | letters[shift:]
        yield keys[rows[: len(keys)] == rows[shift:]]


def chrf_by_sorting(references, predictions):
    shares = []
    for sides in zip(ngram_keys(predictions), ngram_keys(references), strict=True):
        (given, counts), (wanted, limits) = (np.unique(keys, return_counts=True) for keys in sides)
        places = wanted.searchsorted(given).clip(max=len(wanted) - 1)
        matched = np.minimum(counts, limits[places])[wanted[places] == given].sum()
        shares.append([matched / len(keys) for keys in sides])
    precision, recall = np.mean(shares, axis=0)
    return 500 * precision * recall / (4 * precision + recall)


def bleuscore(references, predictions):
    compute = import_module("bleuscore").compute
    scores = compute(references=references, predictions=predictions, ref_len_method="closest")
    return 100 * scores["bleu"]


def expected_bleu(references, predictions):
    """The spaces leave bleuscore's cache cold for its timed call. sacrebleu is held to this too."""
    return bleuscore([[f"{text} "] for text in references], [f"{text} " for text in predictions])


summaries = partial(rouge_case, rows=20_000, length=60, kinds=KINDS, scaled_from=(50, 250))
CASES = [
    summaries("rouge", "ROUGE-1, -2 and -L of 60 words", stem=False, must=2.5, aim=8, first=True),
    summaries(
        "rouge_stemmed", "ROUGE-1, -2 and -L of 60 words, stemmed", stem=True, must=7, aim=20
    ),
    rouge_case(
        "rouge_long",
        "ROUGE-L of 2,000 words",
        rows=200,
        length=2000,
        kinds=["rougeL"],
        stem=False,
        must=1.8,
        aim=5,
        scaled_from=(1, 2),
    ),
    Case(
        "bleu",
        "BLEU of 60 words",
        rows=20_000,
        inputs=partial(text_pairs, 60),
        ours=lambda *data: pf.bleu(*data).score,
        expected=expected_bleu,
        peers=(
            Peer(
                "bleuscore",
                bleuscore,
                must=25,
                aim=60,
                prepare=lambda references, predictions: ([[r] for r in references], predictions),
                once=True,
            ),
            Peer("sacrebleu", sacrebleu, numba_must=2, scaled_from=(300, 2000)),
        ),
        **TEXT,
    ),
]
CHRF = Case(
    "chrf",
    "chrF of 60 words",
    rows=20_000,
    inputs=partial(text_pairs, 60),
    ours=partial(pf.score, "chrf"),
    expected=chrf_by_sorting,
    peers=(
        Peer("sacrebleu", sacrebleu_chrf, must=50, aim=200, scaled_from=(50, 300)),
        Peer(BY_HAND, chrf_by_sorting, "ASCII only"),
    ),
    unit="pairs",
    numba_limits=(None, None),
)
