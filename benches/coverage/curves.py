"""Cells for the metrics of one threshold, and for the bands of curves."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from benches.coverage import real
from benches.coverage import targets as t
from benches.coverage.cell import cells
from benches.coverage.population import LARGE, Population, generated, rows

ROWS_PER_CLUSTER = 5


def _binormal(rng, n, prevalence, gaps):
    """Each system's calibrated probabilities. Half of their noise is shared."""
    truth, shared = rng.random(n) < prevalence, rng.normal(size=n)
    noises = (shared + rng.normal(size=(len(gaps), n))) / np.sqrt(2)
    odds = np.log(prevalence / (1 - prevalence))
    pairs = zip(gaps, noises, strict=True)
    return truth, *(expit(odds + gap * (noise + gap * (truth - 0.5))) for gap, noise in pairs)


def binormal(prevalence, *gaps):
    name = f"{prevalence:.0%} positive, {' - '.join(map(str, gaps))} SD apart"
    return generated(name, partial(_binormal, prevalence=prevalence, gaps=gaps), prevalence)


def _weighted(rng, n):
    truth, scores = _binormal(rng, n, 0.3, [1.5])
    return (truth, scores), {"sample_weight": rng.lognormal(0, 0.7, n) * (1 + truth)}


def _clustered(rng, n):
    """A cluster shifts both its rows' chance of being positive and their scores."""
    cluster = np.arange(n) // ROWS_PER_CLUSTER
    chance, shift = rng.normal(size=(2, cluster[-1] + 1))[:, cluster]
    truth = rng.random(n) < expit(chance - 1)
    scores = expit(1.5 * truth + 0.7 * (shift + rng.normal(size=n)) - 1.5)
    return (truth, scores), {"cluster": cluster}


def _rounded(rng, n):
    truth, scores = _binormal(rng, n, 0.3, [1.5])
    return truth, np.round(scores * 8) / 8


def points(kind, population, sizes, **option):
    ((name, limit),) = option.items()
    metric = {"fpr": "tpr_at_fpr", "precision": "recall_at_precision"}[name]
    # The rare outcome is a negative above the threshold, of which there are fewer than these.
    rare = limit if name == "fpr" else population.rarest * (1 - limit) / 2
    own = replace(
        population,
        name=f"{population.name}, {name} {limit}",
        rarest=min(rare, population.rarest) / 2,
    )
    target = t.THRESHOLD if kind == "score" else t.BOUNDED
    return cells(kind, metric, own, dict.fromkeys(sizes, target), options=option)


def bands(population, sizes):
    pointwise = dict.fromkeys(sizes, (t.POINTWISE, t.WORST_POINT))
    at_once, options = dict.fromkeys(sizes, t.SIMULTANEOUS), {"band": "simultaneous"}
    return [
        *cells("band", "roc pr calibration", population, pointwise, share=0.6),
        *cells("band", "roc pr calibration", population, at_once, options=options, share=0.6),
    ]


COMMON, RARE, EASY = binormal(0.3, 1.5), binormal(0.05, 2), binormal(0.5, 3)
WEIGHTED = Population("lognormal weights", _weighted, partial(_weighted, n=LARGE), rarest=0.15)
CLUSTERED = Population(
    "clusters of 5 rows", _clustered, lambda rng: (_clustered(rng, LARGE)[0], {}), clustered=True
)
TIED = generated("scores in eighths", _rounded, 0.3)
FITTED = rows("springxd, logistic fit", partial(real.probabilities, "springxd"), 0.14)
RIVALS = rows("springxd MLPR - DTR", partial(real.ranked, "springxd", "MLPR", "DTR"), 0.14)
USUAL = (50, 200, 1000)

CELLS = [
    *points("score", COMMON, USUAL, fpr=0.1),
    *points("score", COMMON, USUAL, fpr=0.01),
    *points("score", RARE, USUAL, fpr=0.05),
    *points("score", COMMON, USUAL, precision=0.7),
    *points("score", COMMON, USUAL, precision=0.95),
    *points("score", RARE, USUAL, precision=0.5),
    *(
        cell
        for population in (EASY, FITTED, TIED, WEIGHTED, CLUSTERED)
        for option in ({"fpr": 0.1}, {"precision": 0.8})
        for cell in points("score", population, (200, 1000), **option)
    ),
    *(
        cell
        for population in (binormal(0.3, 1.5, 1.5), binormal(0.3, 2, 1), RIVALS)
        for option in ({"fpr": 0.1}, {"fpr": 0.01}, {"precision": 0.7})
        for cell in points("difference", population, USUAL, **option)
    ),
    *bands(COMMON, USUAL),
    # With the study's usual resamples, a simultaneous band often has Bonferroni's level.
    *cells(
        "band",
        "roc pr calibration",
        replace(COMMON, name=f"{COMMON.name}, 9,999 resamples"),
        {2000: t.SIMULTANEOUS, 30_000: t.SIMULTANEOUS},
        options={"band": "simultaneous", "n_resamples": 9999},
        share=0.2,
    ),
    *bands(RARE, (100, 500)),
    *(
        cell
        for population in (EASY, FITTED, TIED, WEIGHTED, CLUSTERED)
        for cell in bands(population, (200,))
    ),
]
