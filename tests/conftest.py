import gc
import os
from importlib.util import find_spec
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_collection_finish():
    """The collected tests are millions of objects, which every full collection would walk."""
    gc.freeze()


def unavailable(reason):
    """Skip a test that needs outside data or a program. In CI, fail, unless told it may skip."""
    required = os.environ.get("CI") and not os.environ.get("PUMA_FAST_MAY_SKIP")
    (pytest.fail if required else pytest.skip)(reason)


@pytest.fixture(autouse=True, params=["rust", "numba"])
def backend(request, monkeypatch):
    """Run every test on both backends. Subprocesses inherit the choice."""
    if request.param == "rust" and find_spec("puma_fast._core") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the Rust extension is not built")
    monkeypatch.setenv("PUMA_FAST_BACKEND", request.param)
    return request.param


@pytest.fixture(scope="session")
def shared():
    """The folder of public data with published figures, which lies beside the checkout."""
    if not SHARED.is_dir():
        unavailable("../shared/data is absent")
    return SHARED
