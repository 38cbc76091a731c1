"""The compiled code among processes, threads and signals. Timeouts here only detect hangs."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import puma_fast as pf

HANG = 180
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or file modes")

# Large enough that the work is shared among threads.
PRELUDE = """
import numpy as np
import puma_fast as pf

def work(seed=0):
    x = np.random.default_rng(0).random(20_000)
    result = pf.bootstrap("mean", x, n_resamples=1000, method="percentile", rng=seed, workers=2)
    return result.bootstrap_distribution.tolist()
"""


@pytest.fixture
def start(tmp_path):
    """Start a script in a process group of its own, which ends with the test."""
    started = []

    def start(code, prelude=PRELUDE, **options):
        script = tmp_path / f"script{len(started)}.py"
        script.write_text(prelude + textwrap.dedent(code))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, script]
        started.append(subprocess.Popen(command, start_new_session=True, **pipes, **options))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
            process.communicate()


def output(process):
    out, err = process.communicate(timeout=HANG)
    assert process.returncode == 0, err
    return out.split()


@pytest.mark.parametrize("method", [pytest.param("fork", marks=posix), "spawn"])
def test_a_child_process_can_call_after_its_parent_did(start, method):
    process = start(f"""
        import multiprocessing

        if __name__ == "__main__":
            before = work()
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                print(pool.apply(work) == before)
            print(work() == before)
    """)
    assert output(process) == ["True", "True"]


@posix
def test_fork_while_another_thread_is_at_work(start):
    process = start("""
        import os, threading

        expected = work()
        done = threading.Event()

        def keep_busy():
            while not done.is_set():
                work()

        thread = threading.Thread(target=keep_busy)
        thread.start()
        for _ in range(5):
            child = os.fork()
            if child == 0:
                os._exit(work() != expected)
            print(os.waitpid(child, 0)[1])
        done.set()
        thread.join()
    """)
    assert output(process) == ["0"] * 5


@posix
def test_fork_while_another_thread_fills_a_cached_property(start):
    process = start("""
        import os, signal, threading
        from puma_fast._intervals import formulas as intervals

        expected, spread = work(), intervals.spread
        inside, release = threading.Event(), threading.Event()

        def held(values):
            intervals.spread = spread
            inside.set()
            release.wait()
            return spread(values)

        intervals.spread = held
        threading.Thread(target=work).start()
        inside.wait()
        child = os.fork()
        if child == 0:
            signal.alarm(120)
            os._exit(work() != expected)
        release.set()
        print(os.waitpid(child, 0)[1])
    """)
    assert output(process) == ["0"]


@posix
@pytest.mark.parametrize("metric", ["mae", "spearman"])
def test_ctrl_c_stops_a_long_bootstrap(start, metric):
    # Left alone, these 10^13 draws would take hours.
    process = start(f"""
        import os, signal, threading

        signal.signal(signal.SIGINT, signal.default_int_handler)
        y, p = np.random.default_rng(0).random((2, 500_000))
        options = dict(method="percentile", rng=0)
        before = pf.bootstrap({metric!r}, y, p, n_resamples=9, **options)
        threading.Timer(0.7, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            pf.bootstrap({metric!r}, y, p, n_resamples=20_000_000, **options)
        except KeyboardInterrupt:
            print("stopped")
        after = pf.bootstrap({metric!r}, y, p, n_resamples=9, **options)
        print(after.standard_error == before.standard_error)
    """)
    assert output(process) == ["stopped", "True"]


def test_eight_threads_at_once():
    y, p = np.random.default_rng(0).integers(0, 300, (2, 20_000))
    metrics = ["f1_macro", "mae", "mdae", "spearman"] * 2
    barrier = threading.Barrier(8, timeout=HANG)

    def work(seed):
        result = pf.bootstrap(metrics[seed], y, p, n_resamples=200, rng=seed)
        return result.bootstrap_distribution.tolist()

    def work_together(seed):
        barrier.wait()
        return work(seed)

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(work_together, range(8), timeout=HANG))
    assert together == [work(seed) for seed in range(8)]


def test_joblib_and_scikit_learn_scorers(start):
    process = start("""
        from joblib import Parallel, delayed
        from sklearn.metrics import make_scorer
        from sklearn.model_selection import cross_val_score
        from sklearn.naive_bayes import GaussianNB

        if __name__ == "__main__":
            expected = [work(seed) for seed in range(2)]
            print(Parallel(n_jobs=2)(delayed(work)(seed) for seed in range(2)) == expected)

            y = np.arange(300) % 3
            x = np.random.default_rng(0).normal(y[:, None], size=(300, 2))
            scorer = make_scorer(pf.f1_score, average="macro")
            ours = cross_val_score(GaussianNB(), x, y, scoring=scorer, n_jobs=2)
            theirs = cross_val_score(GaussianNB(), x, y, scoring="f1_macro")
            print(np.abs(ours - theirs).max() < 1e-12)
    """)
    assert output(process) == ["True", "True"]


def test_results_can_be_pickled():
    result = pf.bootstrap("f1_macro", list("abab") * 9, list("abba") * 9, rng=0)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_dict() == result.to_dict()
    assert np.array_equal(copy.bootstrap_distribution, result.bootstrap_distribution)


@posix
def test_a_read_only_install_with_no_home(start, tmp_path):
    package = tmp_path / "site" / "puma_fast"
    shutil.copytree(Path(pf.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # File modes do not bind root, so plain files stand where the caches would be made.
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (tmp_path / "file").touch()
    env = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    env |= {"HOME": str(tmp_path / "file" / "home"), "PYTHONPATH": str(package.parent)}
    code = "print(pf.__file__, pf.score('accuracy', [0, 1], [0, 0]), len(work()))"
    assert output(start(code, env=env)) == [str(package / "__init__.py"), "0.5", "1000"]


def test_import_is_light(start, backend):
    code = """
        import sys, threading
        import puma_fast as pf
        from puma_fast import bootstrap, compare, curve, f1_score

        def heavy():
            names = ["numba", "scipy.stats", "sklearn", "pandas", "polars", "pyarrow", "matplotlib"]
            return ",".join(name for name in names if name in sys.modules) or "none"

        print(heavy(), threading.active_count())
        pf.score("f1_macro", ["a", "b"], ["a", "a"])
        print(heavy())
    """
    after_a_call = {"rust": "none", "numba": "numba"}[backend]
    assert output(start(code, prelude="")) == ["none", "1", after_a_call]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("backend", ["numba"], indirect=True)  # No kernel is reached.
def test_each_public_name_can_be_the_first_to_load(start):
    code = """
        import os
        import puma_fast as pf

        for name in pf.__all__:
            if not os.fork():
                getattr(pf, name)
                os._exit(0)
            assert os.wait()[1] == 0, name
        print("loaded")
    """
    assert output(start(code, prelude="")) == ["loaded"]


def test_an_unknown_backend_is_an_error(monkeypatch):
    monkeypatch.setenv("PUMA_FAST_BACKEND", "fortran")
    with pytest.raises(ValueError, match=r"PUMA_FAST_BACKEND.*fortran"):
        pf.backend()


@pytest.mark.skipif(sys.platform != "linux", reason="counts the threads in /proc")
@pytest.mark.parametrize(
    "limit",
    [
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
        "os.environ['PUMA_FAST_THREADS'] = '1'",
    ],
    ids=["affinity", "variable"],
)
def test_one_allowed_core_means_one_thread(start, limit):
    code = f"""
        import os, threading, time

        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        {limit}
        import numpy as np
        import puma_fast as pf

        def watch():
            while True:
                counts.append(len(os.listdir("/proc/self/task")))
                time.sleep(0.001)

        counts = []
        threading.Thread(target=watch, daemon=True).start()
        before = len(os.listdir("/proc/self/task"))
        pf.bootstrap("mean", np.random.default_rng(0).random(100_000), n_resamples=2000, rng=0)
        print(max(counts) - before)
    """
    # The caller may work itself, or wait for a single worker.
    assert output(start(code, prelude="")) in (["0"], ["1"])
