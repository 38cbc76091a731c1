"""The optional dependencies that the application needs."""

from __future__ import annotations

from importlib.util import find_spec

from puma_fast._messages import MissingExtraError, how_to_install


def require(extra: str, *modules: str) -> None:
    if absent := [module for module in modules if find_spec(module) is None]:
        raise MissingExtraError(f"This needs {absent[0]}; {how_to_install(extra)}")
