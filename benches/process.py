"""Python code in a new process, with that process's own time and peak memory."""

import re
import subprocess
import sys
from time import perf_counter
from typing import NamedTuple

COMMAND = "import runpy; runpy.run_module('puma_fast', run_name='__main__')"
# The peak that `wait4` gives starts at the parent's size, so the child reports its own.
_REPORT = (
    "import atexit, sys\n"
    "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))\n"
)


class Measured(NamedTuple):
    out: str
    seconds: float
    peak_bytes: int


def measured(code: str, *arguments: object) -> Measured:
    """Linux only."""
    command = [sys.executable, "-c", _REPORT + code, *map(str, arguments)]
    start = perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    seconds = perf_counter() - start
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Measured(done.stdout, seconds, peak_bytes(done.stderr))


def peak_bytes(status: str) -> int:
    """From the text of /proc/PID/status."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
