"""The examples in the manual and in the docstrings give what they show."""

import doctest
import re
import shutil
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "python"


def with_examples(paths):
    found = [path for path in sorted(paths) if ">>> " in path.read_text(encoding="utf-8")]
    return pytest.mark.parametrize("path", found, ids=lambda p: p.relative_to(ROOT).as_posix())


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Examples may read examples/, and write where they stand."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def check(tests):
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    complaints = []
    for test in tests:
        runner.run(test, out=complaints.append)
    if runner.failures:
        pytest.fail("".join(complaints), pytrace=False)
    assert runner.tries


@with_examples([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
def test_a_page(path):
    # doctest would take a closing fence for output. A page's blocks share their names.
    text = re.sub(r"(?m)^ *```$", "", path.read_text(encoding="utf-8"))
    check([doctest.DocTestParser().get_doctest(text, {}, path.name, str(path), 0)])


@with_examples(SOURCE.rglob("*.py"))
def test_docstrings(path):
    name = ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    # The finder passes over a class that goes by its public module's name, as Tally does.
    module = import_module(name)
    own = [
        thing for thing in vars(module).values() if getattr(thing, "__module__", "") == "puma_fast"
    ]
    check(
        [
            test
            for thing in [module, *own]
            for test in doctest.DocTestFinder().find(thing, extraglobs=vars(module))
        ]
    )
