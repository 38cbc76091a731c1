"""The PEP 517 backend: maturin where Rust works, hatchling (the Numba version) elsewhere.

PUMA_FAST_BUILD=rust or pure overrides the choice. It is made before building, so a failed
compile stops the install instead of quietly giving the slower package.
"""

import os
import subprocess
from importlib import import_module
from typing import Any

HATCHLING = "hatchling>=1.27"
Settings = dict[str, Any] | None


def _use_rust() -> bool:
    choice = os.environ.get("PUMA_FAST_BUILD") or "auto"
    if choice not in ("auto", "rust", "pure"):
        raise ValueError(f"PUMA_FAST_BUILD is {choice!r}; set it to auto, rust or pure.")
    if choice != "auto":
        return choice == "rust"
    # rustup can leave a cargo on the PATH with no toolchain behind it, so run it.
    environment = {**os.environ, "RUSTUP_AUTO_INSTALL": "0"}
    try:
        subprocess.run(["cargo", "--version"], env=environment, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    return True


def _builder() -> Any:
    if not _use_rust():
        print("puma_fast: building without Rust; the Numba kernels will be used.")
        return import_module("hatchling.build")
    os.environ["MATURIN_NO_INSTALL_RUST"] = "1"
    os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"
    return import_module("maturin")


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return ["maturin>=1.9.4,<2"] if _use_rust() else [HATCHLING]


def get_requires_for_build_editable(config_settings: Settings = None) -> list[str]:
    return get_requires_for_build_wheel() + ([] if _use_rust() else ["editables"])


def get_requires_for_build_sdist(config_settings: Settings = None) -> list[str]:
    return [HATCHLING]


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return str(_builder().build_wheel(wheel_directory, config_settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return str(_builder().build_editable(wheel_directory, config_settings, metadata_directory))


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    return str(import_module("hatchling.build").build_sdist(sdist_directory, config_settings))
