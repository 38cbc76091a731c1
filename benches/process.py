"""Python code in a new process, and the peak memory of a process or of a call. Linux only."""

import ctypes
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

COMMAND = "import runpy; runpy.run_module('puma_fast', run_name='__main__')"
# The peak that `wait4` gives starts at the parent's size, so the child reports its own.
_REPORT = (
    "import atexit, sys\n"
    "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))\n"
)


class Finished(NamedTuple):
    out: str
    peak_bytes: int


def run(*command: object) -> subprocess.CompletedProcess:
    # With bytecode on disk, as after pip's install, even where the environment turns that off.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    # errorbars can take hours where many systems tie.
    options = {"capture_output": True, "text": True, "env": environment, "timeout": 120}
    done = subprocess.run(list(map(str, command)), **options)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done


def python(code: str, *arguments: object) -> Finished:
    done = run(sys.executable, "-c", _REPORT + code, *arguments)
    return Finished(done.stdout, _peak_bytes(done.stderr))


def extra_bytes(call: Callable[[], Any]) -> int:
    """What the call adds to this process's resident memory, at its peak."""
    # Freed pages that malloc still holds would hide the call's own allocations.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
    status = Path("/proc/self/status")
    before = _peak_bytes(status.read_text())
    call()
    return _peak_bytes(status.read_text()) - before


def _peak_bytes(status: str) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
