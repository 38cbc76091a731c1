"""Past a stated limit the refusal is clear, and comes before the memory or the time is spent."""

import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

# The caps start after a small call, which pays for imports, threads and Numba's compilation.
# They are on CPU time, which a busy machine does not stretch.
SCRIPT = """
import resource, time
import numpy as np
import puma_fast as pf

def call(n):
    return {call}

assert call({within}) is not None
with open("/proc/self/statm") as sizes:
    memory = int(sizes.read().split()[0]) * resource.getpagesize() + 2**29
seconds = int(time.process_time()) + 10
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
for n in {past}:
    try:
        print("returned", call(n))
    except ValueError as error:
        print("refused", error)
"""


def outcomes(call, within, past):
    script = SCRIPT.format(call=call, within=within, past=past)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert len(lines) == len(past)
    return lines


REFUSALS = {
    "resamples": (
        "pf.bootstrap('mean', [1, 2, 4], n_resamples=n)",
        [10**8 + 1, 10**12, 10**30],
        "n_resamples.*100,000,000",
    ),
    "resamples in compare": (
        "pf.compare('mean', {'a': [1, 2, 4], 'b': [2, 2, 7]}, n_resamples=n)",
        [10**8 + 1, 10**12],
        "n_resamples.*100,000,000",
    ),
    "classes times resamples": (
        "pf.bootstrap('f1_per_class', *[np.arange(2000) % 1000] * 2, n_resamples=n)",
        [100_001, 10**8],
        "n_resamples.*1,000 scores.*100,000 or fewer",
    ),
    "systems times resamples": (
        "pf.compare('mean', {str(i): [1, 2, i] for i in range(9)}, n_resamples=n)",
        [2 * 10**7, 10**8],
        "n_resamples.*100,000,000 values.*or fewer",
    ),
    "tokens for rougeLsum": (
        "pf.score('rougeLsum', ['a b', 'a ' * n], ['a b', 'a ' * n])",
        [20_001, 10**6],
        "Row 1 .*rougeLsum.*400,000,000.*rougeL",
    ),
    "n-grams for bleu": (
        "pf.bleu(['a b c'], ['a b c'], max_ngram_order=n)",
        [33, 10**12],
        "max_ngram_order.*32",
    ),
    "rows of a tally": (
        "pf.Tally().update([1], counts=[n]) or 'added'",
        [10**14 + 1, 10**18],
        "counts.*100,000,000,000,000",
    ),
}


@pytest.mark.parametrize("limit", REFUSALS)
def test_a_call_past_a_limit_is_refused(limit):
    call, past, message = REFUSALS[limit]
    for line in outcomes(call, 9, past):
        assert re.match(f"refused .*{message}", line)


# Each level of aliases holds the one before it twice.
DOUBLING = r"'a0: &a0 x\n' + ''.join(f'a{i+1}: &a{i+1} [*a{i}, *a{i}]\n' for i in range(n))"
REPLIES = {
    "nested JSON": ("json", "'[' * n + ']' * n", 100, [101, 10**6], "100 levels"),
    "nested YAML": ("yaml", "'a: ' + '[' * n + ']' * n", 99, [100, 40_000], "100 levels"),
    "nested YAML lists": ("yaml", "'- ' * n + 'a'", 100, [101, 40_000], "100 levels"),
    "long YAML": ("yaml", "'a: ' + 'b' * (n - 3)", 100_000, [100_001, 10**7], "100,000 char"),
    "YAML aliases": ("yaml", DOUBLING, 9, [20, 90], "aliases.*1,000,000"),
    "long integer": ("json", "'[' + '9' * n + ']'", 99, [5000, 10**7], "digits|too l"),
}


@pytest.mark.parametrize("limit", REPLIES)
def test_a_reply_past_a_limit_fails_alone(limit):
    kind, reply, within, past, reason = REPLIES[limit]
    batch = f"pf.parse_rate([{reply}, '[1]'], format={kind!r})"
    first, *others = outcomes(f"(r := {batch}).statuses, r.reasons[0]", within, [within, *past])
    assert first.startswith("returned (['ok', 'ok']")
    for line in others:
        assert re.match(rf"returned \(\['parse_failure', 'ok'\], .*({reason})", line)


def test_rouge_l_needs_no_table():
    # A table of even one bit a pair would take 1.25 GB.
    call = "pf.score('rougeL', ['a b ' * n], ['a c ' * n])"
    assert outcomes(call, 9, [50_000]) == ["returned 0.5"]
