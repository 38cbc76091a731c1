"""Memory growth over 100,000 calls, and the wait after Ctrl-C: python -m benches.reliability.

Linux only. It measures the backend in use; set PUMA_FAST_BACKEND for the other.
"""

import argparse
import gc
import os
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np

import puma_fast as pf

# Into the call, so that reading the data and resampling are both interrupted.
DELAYS = (0.05, 0.3, 1.0)


def calls(rows, resamples, words):
    rng = np.random.default_rng(0)
    y, a, b = rng.random((3, rows))
    texts = [" ".join(map(str, rng.integers(0, 50, words))) for _ in "ab"]
    options = {"n_resamples": resamples, "rng": 0}
    return {
        "bootstrap mae": partial(pf.bootstrap, "mae", y, a, **options),
        "bootstrap roc_auc": partial(pf.bootstrap, "roc_auc", y < 0.5, a, **options),
        "compare mae": partial(pf.compare, "mae", y, {"a": a, "b": b}, **options),
        "rouge": partial(pf.rouge, texts[:1], texts[1:], use_stemmer=True),
    }


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def growth(call, count):
    sizes = []
    for repeats in (1000, count):  # The first round fills the caches.
        for _ in range(repeats):
            call()
        sizes.append(resident_bytes())
    return sizes[1] - sizes[0]


def wait_after_interrupt(call, delay):
    # Another process sends the signal: a thread could not while the call holds the GIL.
    sender = subprocess.Popen(["sh", "-c", f"sleep {delay}; kill -INT {os.getpid()}"])
    sent = time.perf_counter() + delay
    try:
        while True:
            call()
    except KeyboardInterrupt:
        waited = time.perf_counter() - sent
    sender.wait()
    return waited


def main():
    parser = argparse.ArgumentParser(prog="python -m benches.reliability", description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000, help="of each kind; 0 for none")
    count = parser.parse_args().calls
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print(f"{pf.backend()} backend, synthetic data")
    for name, call in calls(rows=30, resamples=20, words=20).items() if count else ():
        print(f"{name:18} grew {growth(call, count) / 1024:,.0f} KiB in {count:,} calls")
    for call in calls(rows=20_000, resamples=200, words=2000).values():
        call()  # Numba's compilation is no part of the wait.
    for name, call in calls(rows=1_000_000, resamples=10**6, words=500_000).items():
        longest = max(wait_after_interrupt(call, delay) for delay in DELAYS)
        print(f"{name:18} stopped within {longest:.2f} s of Ctrl-C (the aim is 0.5 s)")


if __name__ == "__main__":
    main()
