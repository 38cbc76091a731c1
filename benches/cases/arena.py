"""Bradley-Terry ratings of synthetic battles.

arena-rank pins NumPy and needs JAX, so it is not in the `bench` extra, and is a peer only where it
is installed.
"""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.special import expit

import puma_fast as pf
from benches.case import BY_HAND, MILLION, Z95, Case, Peer
from benches.cases.core import EXACT

SYSTEMS = 100
POINTS = 400 / np.log(10)
OUTCOMES = np.array(["model_b", "tie", "model_a"], object)


def battles(rng, rows):
    """Strings, as an arena's log has them. A fifth are ties."""
    names = np.array([f"model {number:03}" for number in range(SYSTEMS)], object)
    skill, first = rng.normal(0, 0.6, SYSTEMS), rng.integers(SYSTEMS, size=rows)
    second = (first + rng.integers(1, SYSTEMS, size=rows)) % SYSTEMS
    won = rng.random(rows) < expit(skill[first] - skill[second])
    return names[first], names[second], OUTCOMES[np.where(rng.random(rows) < 0.2, 1, 2 * won)]


def ratings(logs):
    return 1000 + POINTS * (logs - logs.mean())


def counted(first, second, outcome):
    """For each pair of systems, the first one's wins and its ties. A tie is counted one way."""
    a, b = pd.factorize(np.append(first, second), sort=True)[0].reshape(2, -1)
    codes, names = pd.factorize(outcome)
    result = pd.Index(OUTCOMES).get_indexer(names)[codes]
    swap = (result == 0) | ((result == 1) & (a > b))
    cells = np.where(swap, b * SYSTEMS + a, a * SYSTEMS + b) + (result == 1) * SYSTEMS**2
    return np.bincount(cells, minlength=2 * SYSTEMS**2).reshape(2, SYSTEMS, SYSTEMS)


def laplacian(weights):
    return np.diag(weights.sum(axis=0)) - weights


def fitted(counts, logs):
    """By Newton's method, from `logs`."""
    wins = counts[0] + (counts[1] + counts[1].T) / 2
    games, step = wins + wins.T, np.inf
    while np.abs(step).max() > 1e-4:
        chance = 1 / (1 + np.outer(np.exp(-logs), np.exp(logs)))
        information = laplacian(games * chance * chance.T) + 1
        step = np.linalg.solve(information, (wins - games * chance).sum(axis=1))
        logs = logs + step
    return logs


def by_hand(*data, n_resamples):
    counts, rng = counted(*data), np.random.default_rng(1)
    logs, shares = fitted(counts, np.zeros(SYSTEMS)), counts.ravel() / counts.sum()
    drawn = (
        rng.multinomial(counts.sum(), shares).reshape(counts.shape) for _ in range(n_resamples)
    )
    return ratings(logs), np.std([ratings(fitted(own, logs)) for own in drawn], axis=0)


def by_theory(*data):
    """The ratings, and their sandwich standard errors."""
    wins, ties = counts = counted(*data)
    logs = fitted(counts, np.zeros(SYSTEMS))
    chance = expit(np.subtract.outer(logs, logs))
    games, squares = wins + ties, wins * (1 - chance) ** 2 + ties * (0.5 - chance) ** 2
    bread = np.linalg.pinv(laplacian((games + games.T) * chance * chance.T), 1e-10)
    return ratings(logs), POINTS * np.sqrt(np.diag(bread @ laplacian(squares + squares.T) @ bread))


def check(found, expected, resamples):
    if isinstance(found, pf.BootstrapResult):
        found = found.estimate, (found.high - found.low) / (2 * Z95)
    np.testing.assert_allclose(found[0], expected[0], rtol=0, atol=0.05)
    if resamples >= 100:
        np.testing.assert_allclose(found[1], expected[1], rtol=5 / resamples**0.5)


def for_evalica(first, second, outcome):
    import evalica

    winners = np.array([evalica.Winner.Y, evalica.Winner.Draw, evalica.Winner.X], object)
    return list(first), list(second), list(winners[pd.Index(OUTCOMES).get_indexer(outcome)])


def evalica_bootstrap(*data, n_resamples):
    import evalica

    options = {"n_resamples": n_resamples, "bootstrap_method": "percentile", "random_state": 0}
    found = evalica.bootstrap(evalica.bradley_terry, *data, **options)
    return (ratings(np.log(found.result.scores.sort_index().to_numpy())),)


def for_arena_rank(first, second, outcome):
    from arena_rank.models.bradley_terry import BradleyTerry
    from arena_rank.utils.data_utils import PairDataset

    frame = pd.DataFrame({"model_a": first, "model_b": second, "winner": outcome})
    data = PairDataset.from_pandas(frame)
    shares = np.asarray(data.counts) / len(frame)
    counts = np.random.default_rng(0).multinomial(len(frame), shares, 3).astype(float)
    return BradleyTerry(len(data.competitors)).fit(data), data, counts


def arena_rank_fits(model, data, counts, n_resamples):
    from arena_rank.models.bradley_terry import fit_single_bootstrap_sample

    for own in counts[:n_resamples]:
        np.asarray(fit_single_bootstrap_sample(own, model, data)["ratings"])
    return (ratings(np.asarray(model.params["ratings"])[np.argsort(data.competitors)]),)


package = partial(Peer, must=10, aim=100)
PEERS = [
    package("evalica", evalica_bootstrap, prepare=for_evalica, scaled_from=(2, 5)),
    Peer(BY_HAND, by_hand, scaled_from=(20, 120)),
]
if find_spec("arena_rank"):
    settings = {"prepare": for_arena_rank, "scaled_from": (1, 3)}
    PEERS.append(package("arena-rank", arena_rank_fits, "its fits only", **settings))
CASES = [
    Case(
        "bradley_terry",
        "Exact Bradley-Terry intervals, 100 systems",
        MILLION,
        battles,
        partial(pf.bootstrap, "bradley_terry", **EXACT),
        by_theory,
        tuple(PEERS),
        1000,
        check,
        unit="battles",
        numba_limits=(None, None),  # The names are strings.
    )
]
