"""The one backend switch: `kernels.name` is the Rust kernel or its Numba twin."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

from puma_fast._messages import InputError

Backend = Literal["rust", "numba"]
_MODULES: dict[Backend, str] = {"rust": "puma_fast._core", "numba": "puma_fast._kernels.twins"}


def backend() -> Backend:
    """Say which compiled kernels are in use.

    Returns
    -------
    str
        "rust" if the package was built with its Rust extension, and otherwise "numba". The
        environment variable `PUMA_FAST_BACKEND` forces either.

    Examples
    --------
    >>> pf.backend() in ("rust", "numba")
    True
    """
    return _choose(os.environ.get("PUMA_FAST_BACKEND"))


@cache
def _choose(forced: str | None) -> Backend:
    built = find_spec(_MODULES["rust"]) is not None
    if not forced:
        return "rust" if built else "numba"
    if forced not in _MODULES:
        raise InputError(f"PUMA_FAST_BACKEND is {forced!r}; set it to rust or numba, or unset it.")
    if forced == "rust" and not built:
        raise ImportError(
            "PUMA_FAST_BACKEND is 'rust', but this install has no Rust extension. "
            "Unset it, or install Rust and reinstall with pip's --no-cache-dir."
        )
    return forced


if TYPE_CHECKING:
    from puma_fast import _core as kernels
else:
    _load = cache(import_module)

    class _Kernels:
        def __getattr__(self, name: str) -> Any:
            return getattr(_load(_MODULES[backend()]), name)

    kernels = _Kernels()

__all__ = ["backend", "kernels"]
