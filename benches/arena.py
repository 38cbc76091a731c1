"""Synthetic battles, and the peers' bootstraps of Bradley-Terry ratings.

arena-rank pins NumPy and needs JAX, so it is not in the `bench` extra, and has a row only where it
is installed. Each peer gives its call, its ratings, and how many fits that call makes.
"""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.special import expit

RESAMPLES = 3
POINTS = 400 / np.log(10)
OUTCOMES = np.array(["model_b", "tie", "model_a"], object)


def battles(rng, rows, systems):
    """Strings, as an arena's log has them. A fifth are ties."""
    names = np.array([f"model {number:03}" for number in range(systems)], object)
    skill, first = rng.normal(0, 0.6, systems), rng.integers(systems, size=rows)
    second = (first + rng.integers(1, systems, size=rows)) % systems
    won = rng.random(rows) < expit(skill[first] - skill[second])
    return names[first], names[second], OUTCOMES[np.where(rng.random(rows) < 0.2, 1, 2 * won)]


def sandwich_errors(first, second, outcome, ratings):
    """The ratings' standard errors in a large sample."""
    a, b = pd.factorize(np.append(first, second), sort=True)[0].reshape(2, -1)
    chance, systems = expit((ratings[a] - ratings[b]) / POINTS), len(ratings)

    def laplacian(weights):
        table = np.bincount(a * systems + b, weights, systems**2).reshape(systems, -1)
        return np.diag((table + table.T).sum(axis=0)) - table - table.T

    bread = np.linalg.pinv(laplacian(chance * (1 - chance)), 1e-10)
    meat = laplacian((pd.Index(OUTCOMES).get_indexer(outcome) / 2 - chance) ** 2)
    return POINTS * np.sqrt(np.diag(bread @ meat @ bread))


def _evalica(first, second, outcome):
    import evalica

    winners = np.array([evalica.Winner.Y, evalica.Winner.Draw, evalica.Winner.X], object)
    data = list(first), list(second), list(winners[pd.Index(OUTCOMES).get_indexer(outcome)])
    logs = np.log(evalica.bradley_terry(*data).scores.sort_index().to_numpy())
    options = {"n_resamples": RESAMPLES, "bootstrap_method": "percentile", "random_state": 0}
    call = partial(evalica.bootstrap, evalica.bradley_terry, *data, **options)
    # Reading the data and fitting it cost about as much as two more resamples.
    return call, 1000 + POINTS * (logs - logs.mean()), RESAMPLES + 2


def _arena_rank(first, second, outcome):
    """Only the fits of its bootstrap are timed: not its reading, draws or pool of processes."""
    from arena_rank.models.bradley_terry import BradleyTerry, fit_single_bootstrap_sample
    from arena_rank.utils.data_utils import PairDataset

    frame = pd.DataFrame({"model_a": first, "model_b": second, "winner": outcome})
    data = PairDataset.from_pandas(frame)
    model = BradleyTerry(len(data.competitors)).fit(data)
    logs = np.asarray(model.params["ratings"])[np.argsort(data.competitors)]
    shares = np.asarray(data.counts) / len(frame)
    counts = np.random.default_rng(0).multinomial(len(frame), shares, RESAMPLES).astype(float)

    def call():
        fits = (fit_single_bootstrap_sample(own, model, data) for own in counts)
        return [np.asarray(fit["ratings"]) for fit in fits]

    return call, 1000 + POINTS * (logs - logs.mean()), RESAMPLES


def installed_peers():
    peers = {"evalica": _evalica, "arena-rank": _arena_rank}
    return {name: peer for name, peer in peers.items() if find_spec(name.replace("-", "_"))}
