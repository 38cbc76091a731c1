"""Putting a report's files into a folder: all of them or none, and no harm to other files."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from puma_fast._app.report.lock import try_lock
from puma_fast._app.signals import signals_deferred
from puma_fast._app.vocabulary import setting
from puma_fast._messages import InputError

MANIFEST = ".puma-fast-manifest.json"
"""The SHA-256 of each file that the last report wrote, by its path in the folder."""
_LOCK = ".puma-fast-lock"
# Every report has the same other files, so only a figure can be left over.
_FIGURE = re.compile(r"figures/[\w-]+\.(svg|pdf)", re.ASCII)


def write_files(folder: Path, content: Mapping[str, bytes], inputs: Iterable[Path]) -> None:
    """Replace the folder's report with `content`, whose keys are paths in the folder."""
    digests = {name: _sha256(data) for name, data in content.items()}
    manifest = json.dumps({"sha256": digests}, indent=2) + "\n"
    content = {**content, MANIFEST: manifest.encode()}
    check_targets(folder, content, inputs)
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    while True:
        with signals_deferred(), try_lock(folder / _LOCK) as locked:
            if locked:
                _replace(folder, content, _leftovers(folder, content))
                return
        time.sleep(0.05)  # Signals are not deferred here, so the wait can be interrupted.


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def check_targets(folder: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{setting('out')} is {folder}, which is a file; name a folder.")
    sources = [path for path in inputs if path.exists()]
    for target in (folder / name for name in names):
        # Unlike comparing paths, samefile also holds where letter case does not count.
        if target.is_dir() or (target.exists() and any(map(target.samefile, sources))):
            raise InputError(f"{target} is an input or a folder; choose another {setting('out')}.")


def _leftovers(folder: Path, content: Mapping[str, bytes]) -> list[str]:
    """The last report's figures that this one lacks. One that was edited since is the user's."""
    try:
        recorded = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, RecursionError):
        return []
    digests = recorded.get("sha256") if isinstance(recorded, dict) else None
    if not isinstance(digests, dict):
        return []
    return [
        name
        for name, digest in digests.items()
        if _FIGURE.fullmatch(name) and name not in content and _is_as_written(folder, name, digest)
    ]


def _is_as_written(folder: Path, name: str, digest: object) -> bool:
    path = folder.resolve() / name
    try:
        # Behind a link, the file may lie outside the folder.
        return path.is_file() and path.resolve() == path and _sha256(path.read_bytes()) == digest
    except OSError:
        return False


def _replace(folder: Path, content: Mapping[str, bytes], leftovers: list[str]) -> None:
    """Each file is replaced in one step, so even a killed process leaves none missing or cut."""
    with tempfile.TemporaryDirectory(
        prefix=".report-", dir=folder, ignore_cleanup_errors=True
    ) as staging:
        old, new = Path(staging, "old"), Path(staging, "new")
        for part in (old, new):
            (part / "figures").mkdir(parents=True)
        for name, data in content.items():
            (new / name).write_bytes(data)
            if os.path.lexists(folder / name):
                _back_up(folder / name, old / name)
        try:
            for name in content:
                os.replace(new / name, folder / name)
            for name in leftovers:
                os.replace(folder / name, old / name)
        except BaseException:
            # What has moved is read from the disk: a list could miss the last move.
            changed = [name for name in content if not (new / name).exists()]
            changed += [name for name in leftovers if (old / name).exists()]
            for name in changed:
                if os.path.lexists(old / name):
                    os.replace(old / name, folder / name)
                else:
                    (folder / name).unlink()
            raise


def _back_up(source: Path, backup: Path) -> None:
    try:
        os.link(source, backup, follow_symlinks=False)
    except (OSError, NotImplementedError):  # FAT and some network drives have no hard links.
        shutil.copyfile(source, backup, follow_symlinks=False)
