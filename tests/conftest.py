import os
from importlib.util import find_spec
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def unavailable(reason):
    """Skip the test, except in CI, where nothing may be left untested."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(autouse=True, params=["rust", "numba"])
def backend(request, monkeypatch):
    """Run every test on both backends. Subprocesses inherit the choice."""
    if request.param == "rust" and find_spec("puma_fast._core") is None:
        unavailable("the Rust extension is not built")
    monkeypatch.setenv("PUMA_FAST_BACKEND", request.param)
    return request.param


@pytest.fixture(scope="session")
def shared():
    """The folder of public data with published figures, which lies beside the checkout."""
    if not SHARED.is_dir():
        unavailable("../shared/data is absent")
    return SHARED
