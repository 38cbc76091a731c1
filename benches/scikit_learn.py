"""scikit-learn's own metric tests, run on the drop-ins: `python -m benches.scikit_learn`.

Only the tests that call a drop-in count. One that expects other wording in an error or a warning
is let go on, so that its later checks run too. The run fails on any cause that is not in CAUSES.
"""

import inspect
import re
import sys
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from functools import wraps
from pathlib import Path

import pytest
import sklearn.metrics

import puma_fast as pf

NAMES = [name for name in pf.__all__ if name in sklearn.metrics.__all__]
FILES = ["classification", "common", "ranking", "regression", "score_objects"]
# Wording, or a difference that docs/migrating.md lists, with the tests that it explains.
CAUSES = {
    "wording": r"test_(recall|precision|fscore|prf)_warnings|report_zero_division_warning",
    "lists of labels are accepted": "test_raise_value_error_multilabel_sequences",
    "labels= in any order is accepted": "'labels' must be ordered",
    "bytes are accepted as labels": "implicit_bytes_pos_label",
    "target_names of another length are rejected": "target_names_unequal_length",
    "integers beyond float64 are rejected": "test_confusion_matrix_dtype",
}


class Run:
    """A pytest plugin that puts the drop-ins in place, and sorts the failures."""

    def __init__(self):
        self.calls, self.passed, self.failed = 0, 0, defaultdict(list)
        self.reworded = False
        pytest.raises, pytest.warns = map(self._in_any_words, (pytest.raises, pytest.warns))
        for name in NAMES:
            self._replace(getattr(sklearn.metrics, name), getattr(pf, name))

    def _in_any_words(self, expect):
        @contextmanager
        def expecting(kind, match=""):
            with expect(kind) as caught:
                yield caught
            said = [caught.value] if hasattr(caught, "value") else [w.message for w in caught]
            self.reworded |= not any(re.search(match or "", str(words)) for words in said)

        return expecting

    def _replace(self, theirs, ours):
        @wraps(ours)
        def counted(*data, **options):
            self.calls += 1
            return ours(*data, **options)

        # Where pickle and the tests look for it.
        counted.__module__ = "sklearn.metrics"
        for module in (sklearn.metrics, inspect.getmodule(theirs)):
            setattr(module, ours.__name__, counted)

    def pytest_collection_modifyitems(self, items):
        def mentions(item):
            arguments = getattr(getattr(item, "callspec", None), "params", {})
            return inspect.getsource(item.function) + item.name + repr(arguments)

        # Tables of metrics have keys such as "micro_f1_score" and "ovr_roc_auc".
        words = re.compile("|".join([*NAMES, r"roc_auc|f[\d.]+_score|_METRICS\b(?!\[)"]))
        items[:] = [item for item in items if words.search(mentions(item).partition("def ")[2])]

    def pytest_runtest_setup(self):
        self.calls, self.reworded = 0, False

    def pytest_runtest_makereport(self, item, call):
        error = call.excinfo
        if call.when != "call" or not self.calls or (error and error.typename == "Skipped"):
            return
        if error:
            cause = next((c for c, tests in CAUSES.items() if re.search(tests, item.name)), None)
            self.failed[cause].append(f"{item.name}: {' '.join(error.exconly().split())}")
        elif self.reworded:
            self.failed["wording"].append(item.name)
        else:
            self.passed += 1


def main():
    run, folder = Run(), Path(sklearn.metrics.__file__).parent / "tests"
    with tempfile.TemporaryDirectory() as empty:
        options = f"-qq --tb=no -rN -p no:cacheprovider -c {empty}/none.ini --rootdir {empty}"
        Path(empty, "none.ini").touch()
        files = [str(folder / f"test_{name}.py") for name in FILES]
        pytest.main([*options.split(), "--disable-warnings", *files, *sys.argv[1:]], [run])
    print(f"{run.passed:5} passed")
    for cause, failures in run.failed.items():
        print(f"{len(failures):5} failed: {cause or 'NO KNOWN CAUSE'}")
    print(*(text[:400] for text in run.failed.get(None, ())), sep="\n")
    sys.exit(None in run.failed or not run.passed)


if __name__ == "__main__":
    main()
