"""Cells for Bradley-Terry ratings and their ranks, and for judged means."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benches.coverage import real
from benches.coverage import targets as t
from benches.coverage.cell import cells
from benches.coverage.population import LARGE, Population, groups, rows, take

SCORES = {"left": 1.0, "tie": 0.5, "right": 0.0}
ROWS_A_LABEL = 10
# No width is held to BCa's: a system's battles, or the labels, are only a few of the rows.
THIN = 0.0


@cache
def _llmfao(name="crowd"):
    frame = pd.read_csv(real.DATA / f"evals/pairwise/{name}-comparisons.csv")
    return frame.assign(score=frame.winner.map(SCORES))


def _votes(systems):
    """Among the systems with the most votes, which are numbered from the best."""
    votes = _llmfao()
    kept = pd.concat([votes.left, votes.right]).value_counts(sort=False).nlargest(systems).index
    votes = votes[votes.left.isin(kept) & votes.right.isin(kept)]
    scores = pd.Series([*votes.score, *(1 - votes.score)], [*votes.left, *votes.right])
    order = scores.groupby(level=0).mean().sort_values(ascending=False, kind="stable").index
    return votes.assign(left=order.get_indexer(votes.left), right=order.get_indexer(votes.right))


def _battles(votes):
    return [votes[name].to_numpy() for name in ("left", "right", "score")]


def _by(column, systems):
    return [_battles(own) for _, own in _votes(systems).groupby(column)]


def _arena(name, skills, ties=0.0, newcomer=0.0, prompts=None):
    """Synthetic. With `prompts`, each has five battles and moves every skill by about so much.

    `newcomer` is the share of the battles that the last system has, if it has few.
    """
    skills, opponents = np.array(skills, float), len(skills) - (newcomer > 0)

    def draw(rng, n):
        first = np.where(rng.random(n) < newcomer, opponents, rng.integers(opponents, size=n))
        # Ratings have a mean of 1000, so they mean the same only if no system is absent.
        first[: len(skills)] = np.arange(len(skills))
        second = (first + rng.integers(1, opponents, n)) % opponents
        gap, prompt = skills[first] - skills[second], np.arange(n) // 5
        if prompts:
            effects = rng.normal(0, prompts, (prompt[-1] + 1, len(skills)))
            gap += effects[prompt, first] - effects[prompt, second]
        score = np.where(rng.random(n) < ties, 0.5, rng.random(n) < expit(gap))
        return (first, second, score), {"cluster": prompt} if prompts else {}

    def whole(rng):
        if prompts:
            return draw(rng, LARGE)[0], {}
        # Every ordered pair with every result, weighted by its probability.
        first, second = np.nonzero(~np.eye(len(skills), dtype=bool))
        won = (1 - ties) * expit(skills[first] - skills[second]) + ties / 2
        data = np.tile(first, 2), np.tile(second, 2), np.repeat([1.0, 0.0], len(won))
        return data, {"sample_weight": np.append(won, 1 - won)}

    return Population(name, draw, whole, rarest=THIN, clustered=bool(prompts))


def _ratings(population, sizes, entries, **details):
    each = partial(cells, metrics="bradley_terry", population=population, **details)
    aims = dict.fromkeys(sizes, t.RATINGS)
    return [
        *(cell for entry in entries for cell in each("score", aims=aims, entry=entry)),
        *each("rating ranks", aims=dict.fromkeys(sizes, t.RATING_RANKS)),
    ]


def _judged(name, generate, is_real=False, together=True, per_cluster=None):
    """`generate` gives the labels and the judge's scores of one system, or of two.

    The size is the number of labels. If `together`, the same rows have them in both.
    """

    def as_columns(systems):
        return systems[0] if len(systems) == 1 else systems

    def draw(rng, n):
        count, systems, known = n * ROWS_A_LABEL, [], None
        for human, judge in generate(rng, count):
            if known is None or not together:
                known = rng.permutation(count) < n
            systems.append((np.where(known, human, np.nan), judge))
        design = {"cluster": np.arange(count) // per_cluster} if per_cluster else {}
        return as_columns(systems), design

    def whole(rng):
        return as_columns(generate(rng, None if is_real else LARGE)), {}

    return Population(name, draw, whole, is_real, THIN, bool(per_cluster))


def _verdicts(rates, agreement, rng, n, per_cluster=1):
    """Right or wrong on shared items, with a judge that copies the label or guesses."""
    ease = rng.random(n // per_cluster).repeat(per_cluster)
    labels = [np.where(rng.random(n) < 0.6, ease, rng.random(n)) < rate for rate in rates]
    judges = [np.where(rng.random(n) < agreement, own, rng.random(n) < 0.8) for own in labels]
    return [(1.0 * human, 1.0 * judge) for human, judge in zip(labels, judges, strict=True)]


def _stars(means, rng, n):
    quality = [mean + rng.normal(size=n) for mean in means]
    return [(own.round().clip(1, 5), own + 0.5 + 0.6 * rng.normal(size=n)) for own in quality]


def _crowd_and_gpt_4(rng, n):
    """Each vote, beside GPT-4's verdict on the same pair."""
    votes = _llmfao()
    pair = votes.score.to_numpy(), _llmfao("gpt4-crowd").set_index("id").score[votes.id].to_numpy()
    return [pair if n is None else take(pair, rng.integers(len(votes), size=n))]


def _of_verdicts(rates, agreement, remark="", **details):
    name = f"{' - '.join(f'{r:.0%}' for r in rates)} right, judge copies {agreement:.0%}{remark}"
    generate = partial(_verdicts, rates, agreement, per_cluster=details.get("per_cluster", 1))
    return _judged(name, generate, **details)


def _means(kind, *populations, **details):
    aims = {30: t.SMALL, 100: t.JUDGED, 300: t.JUDGED}
    return [c for one in populations for c in cells(kind, "judged_mean", one, aims, **details)]


STARS = {"options": {"bounds": (1, 5)}}
NEWCOMER = _arena("a newcomer in 5% of battles", [0, 0.3, -0.3, 0, 1.5], newcomer=0.05)
CELLS = [
    *_ratings(_arena("5 systems, a fifth ties", np.linspace(1, -1, 5), 0.2), (100, 500), (0, 2)),
    *_ratings(_arena("10 equal systems", [0] * 10), (100, 500), (0,)),
    *_ratings(_arena("2 systems, 97% to 3%", [3.5, 0]), (100,), (0,)),
    *_ratings(_arena("6 systems, far apart", np.linspace(3, -3, 6)), (100, 500), (0, 2)),
    *_ratings(NEWCOMER, (100, 500), (0, 4)),
    *_ratings(_arena("4 systems, 5 battles a prompt", [1, 0.5, 0, 0], prompts=1), (100, 500), (0,)),
    *_ratings(rows("LLMFAO, 6 systems", lambda: _battles(_votes(6)), THIN), (100, 500), (0, 5)),
    *_ratings(rows("LLMFAO", lambda: _battles(_votes(59)), THIN), (2000,), (0, 58), share=0.4),
    *_ratings(groups("LLMFAO pairs, 12 systems", partial(_by, "id", 12)), (100,), (0,)),
    *_means(
        "score",
        _judged("LLMFAO votes and GPT-4", _crowd_and_gpt_4, True),
        _of_verdicts([0.7], 0.8),
        _of_verdicts([0.7], 0),
        _of_verdicts([0.5], 0.96),
        _of_verdicts([0.95], 0.8),
        _of_verdicts([0.7], 0.6, ", clusters of 50", per_cluster=50),
    ),
    *_means("score", _judged("ratings near the ceiling", partial(_stars, [5.3])), **STARS),
    *_means("score", _judged("ratings, with no bounds=", partial(_stars, [3.5]))),
    *_means(
        "difference",
        _of_verdicts([0.75, 0.7], 0.8),
        _of_verdicts([0.75, 0.7], 0.8, ", other rows labelled", together=False),
        _of_verdicts([0.95, 0.9], 0.95),
    ),
    *_means("difference", _judged("ratings", partial(_stars, [4.2, 4])), **STARS),
]
