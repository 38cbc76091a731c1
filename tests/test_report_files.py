"""A report's folder holds the old report or the new, whole, and the user's files stay."""

import hashlib
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import weakref

import pytest
from commands import run, write_csv

from puma_fast._app import commands
from puma_fast._app.report import write
from puma_fast._app.report.write import MANIFEST, write_files

OLD = {"report.html": b"old", "figures/scores.svg": b"old", "figures/roc.svg": b"old"}
NEW = {"report.html": b"new", "figures/scores.svg": b"new", "figures/qq.svg": b"new"}
MOVES = 5  # The new files, the manifest and one leftover.


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def folder(tmp_path):
    write_files(tmp_path / "out", OLD, [])
    return tmp_path / "out"


def test_a_figure_that_the_user_linked_stays_and_our_own_goes(tmp_path):
    path, out = write_csv(tmp_path / "a.csv", y="abab", p="abba", ms=[1, 2, 3, 4]), tmp_path / "out"
    flags = "--task classification --truth y --pred p --resamples 19 --out"
    assert run("report", path, "--latency ms", flags, out).code == 0
    assert (out / "figures/latency.pdf").exists()
    mine = {"figures/mine.svg": b"mine", "figures/mine.pdf": b"mine"}
    for name, data in mine.items():
        (out / name).write_bytes(data)
    with open(out / "report.md", "a") as text:
        text.write("\n![x](figures/mine.svg)\n")
    assert run("report", path, flags, out).code == 0
    assert mine.items() <= files_in(out).items()
    assert not list(out.glob("figures/latency.*"))


def test_an_edited_figure_becomes_the_users(folder):
    (folder / "figures/roc.svg").write_bytes(b"edited")
    for _ in range(2):
        write_files(folder, NEW, [])
        assert files_in(folder) == NEW | {"figures/roc.svg": b"edited"}


@pytest.mark.parametrize("record", [None, b"", b"\xff", b"[]", b'{"sha256": 1}'])
def test_without_a_usable_record_nothing_is_removed(folder, record):
    (folder / MANIFEST).unlink()
    if record is not None:
        (folder / MANIFEST).write_bytes(record)
    write_files(folder, NEW, [])
    assert files_in(folder) == OLD | NEW


def test_a_record_of_other_paths_is_not_obeyed(folder):
    outside, inside = folder.parent / "a.svg", folder / "notes.txt"
    for path in (outside, inside):
        path.write_bytes(b"mine")
    names = ["../a.svg", "figures/../../a.svg", "figures\\..\\..\\a.svg", str(outside), inside.name]
    digests = dict.fromkeys(names, hashlib.sha256(b"mine").hexdigest())
    (folder / MANIFEST).write_text(json.dumps({"sha256": digests}))
    write_files(folder, NEW, [])
    assert outside.exists() and inside.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_nothing_is_removed_behind_a_link(folder):
    elsewhere = (folder / "figures").rename(folder.parent / "elsewhere")
    (folder / "figures").symlink_to(elsewhere)
    write_files(folder, NEW, [])
    assert files_in(elsewhere) == {"roc.svg": b"old", "scores.svg": b"new", "qq.svg": b"new"}


def after_move(monkeypatch, number, action):
    replace, moves = os.replace, itertools.count()

    def watched(source, target):
        replace(source, target)
        if next(moves) == number:
            action()

    monkeypatch.setattr(os, "replace", watched)


@pytest.mark.parametrize("hard_links", [True, False])
@pytest.mark.parametrize("move", range(MOVES))
def test_an_error_after_any_move_leaves_the_old_report(folder, monkeypatch, move, hard_links):
    def fail(*paths, **options):
        raise OSError("refused")

    record = (folder / MANIFEST).read_bytes()
    after_move(monkeypatch, move, fail)
    if not hard_links:
        monkeypatch.setattr(os, "link", fail)
    with pytest.raises(OSError, match="refused"):
        write_files(folder, NEW, [])
    assert (files_in(folder), (folder / MANIFEST).read_bytes()) == (OLD, record)


@pytest.mark.parametrize("move", range(MOVES))
def test_ctrl_c_after_any_move_leaves_the_new_report(folder, monkeypatch, move):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    after_move(monkeypatch, move, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        write_files(folder, NEW, [])
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert files_in(folder) == NEW


def in_a_finalizer():
    doomed = set()
    weakref.finalize(doomed, signal.raise_signal, signal.SIGINT)
    del doomed
    while True:
        pass


def disguised():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None


@pytest.mark.parametrize("command", [in_a_finalizer, disguised])
def test_ctrl_c_is_neither_lost_nor_taken_for_a_fault(monkeypatch, command):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(commands, "info", command)
    done = run("info")
    signal.signal(signal.SIGINT, previous)
    assert done == (130, "", "")


def test_ctrl_c_ends_the_command_whatever_threads_are_left():
    script = """
import sys, threading
from puma_fast._app import cli, commands
def info():
    threading.Thread(target=threading.Event().wait).start()
    raise KeyboardInterrupt
commands.info = info
sys.exit(cli.main())
"""
    done = subprocess.run([sys.executable, "-c", script, "info"], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (130, b"")


def stopped_after_the_first_move(folder, stop):
    script = f"""
import os, pathlib, signal, sys
from puma_fast._app.report.write import write_files
replace = os.replace
os.replace = lambda *paths: (replace(*paths), {stop})
write_files(pathlib.Path(sys.argv[1]), {NEW}, [])
"""
    return subprocess.run([sys.executable, "-c", script, folder], capture_output=True)


def test_sigterm_ends_the_process_once_the_report_is_whole(folder):
    done = stopped_after_the_first_move(folder, "signal.raise_signal(signal.SIGTERM)")
    assert done.returncode != 0 and done.stderr == b""
    assert files_in(folder) == NEW


def test_a_killed_writer_loses_no_file_and_blocks_no_other(folder):
    assert stopped_after_the_first_move(folder, "os._exit(9)").returncode == 9
    assert OLD.keys() <= files_in(folder).keys()
    write_files(folder, NEW, [])
    assert NEW.items() <= files_in(folder).items()


def test_a_second_writer_waits_for_the_first(folder, monkeypatch):
    last = {"report.html": b"last", "figures/latency.svg": b"last"}
    second, waiting = (
        threading.Thread(target=write_files, args=(folder, last, [])),
        threading.Event(),
    )

    def start_the_second():
        second.start()
        assert waiting.wait(60)

    monkeypatch.setattr(write.time, "sleep", lambda seconds: waiting.set())
    after_move(monkeypatch, 0, start_the_second)
    write_files(folder, NEW, [])
    second.join()
    assert files_in(folder) == last
