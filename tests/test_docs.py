"""The examples in the manual and in the docstrings give what they show."""

import doctest
import re
import runpy
import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest
from commands import run

import puma_fast as pf

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "python"


def with_examples(paths):
    found = [
        path for path in sorted(paths) if re.search(">>> |```console", path.read_text("utf-8"))
    ]
    return pytest.mark.parametrize("path", found, ids=lambda p: p.relative_to(ROOT).as_posix())


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Examples may read examples/, and write where they stand."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def check(tests):
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    complaints = []
    for test in tests:
        runner.run(test, out=complaints.append)
    if runner.failures:
        pytest.fail("".join(complaints), pytrace=False)
    assert runner.tries


def run_in_a_shell(command, last_code):
    """The exit code and the output of one of the three commands that the guides use."""
    program, *arguments = shlex.split(command.replace("\\\n", ""))
    if program == "puma-fast":
        outcome = run(arguments)
        return outcome.code, outcome.out + outcome.err
    if program == "python":
        with patch.object(sys, "argv", arguments):
            runpy.run_path(arguments[0], run_name="__main__")
        return 0, ""
    assert command == "echo $?"
    return 0, f"{last_code}\n"


@with_examples([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
def test_a_page(path):
    """A page's commands run first, and then its Python blocks, which share their names."""
    text, code = path.read_text(encoding="utf-8"), 0
    for block in re.findall(r"(?ms)^```console\n(.*?)^```$", text):
        for command, shown in re.findall(r"(?ms)^\$ (.*?)(?<!\\)\n(.*?)(?=^\$ |\Z)", block):
            code, printed = run_in_a_shell(command, code)
            assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed
    if ">>> " in text:
        # doctest would take a closing fence for output.
        text = re.sub(r"(?m)^ *```$", "", text)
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
            for test in doctest.DocTestFinder().find(thing, extraglobs={**vars(module), "pf": pf})
        ]
    )
