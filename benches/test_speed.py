"""The pytest-benchmark suite. All that the tables show is stored in its JSON, as extra_info."""

import os
from functools import cache
from importlib.util import find_spec

import pytest

from benches.cases import all_cases
from benches.costs import other_costs
from benches.timing import time_peer


@pytest.fixture(scope="module", params=all_cases(), ids=lambda case: case.name)
def prepared(request):
    """A case, its data, the right answer and the peers' times, shared by both backends."""
    option = request.config.option
    case = request.param.quick() if option.quick else request.param
    data = case.data()
    peers = () if option.ours else case.peers
    budget = float(option.benchmark_max_time)
    peer_times = cache(lambda: [time_peer(case, peer, budget) for peer in peers])
    return case, data, case.expected(*data), peer_times


@pytest.mark.parametrize("backend", ["rust", "numba"])
def test_speed(prepared, backend, benchmark, monkeypatch, pytestconfig):
    if backend == "rust" and find_spec("puma_fast._core") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the Rust extension is not built")
    monkeypatch.setenv("PUMA_FAST_BACKEND", backend)
    case, data, expected, peer_times = prepared

    case.check(case.run(data), expected, case.resamples)
    benchmark(case.run, data)

    benchmark.extra_info.update(
        case=case.name,
        title=case.title,
        backend=backend,
        rows=case.rows,
        resamples=case.resamples,
        sorts=case.sorts,
        numeric=not any(peer.numba_must for peer in case.peers),
        rows_per_second=case.rows * max(case.resamples, 1) / benchmark.stats["min"],
        peers=peer_times(),
        **(other_costs(case, data, backend) if pytestconfig.option.costs else {}),
    )
