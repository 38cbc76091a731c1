"""A data set as Spark, Arrow and polars save it: a folder of files, or of folders like model=a."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from puma_fast._types import PathLike
from puma_fast.io._files import File, find_files

_KEYED = re.compile(r"([^=]+)=(.*)", re.S)
_COLUMNAR = (".parquet", ".pq", ".parq", ".arrow", ".feather", ".ipc")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def find_tables(path: PathLike) -> list[File]:
    """As `find_files`, but a folder may be a data set."""
    name = os.path.expanduser(path) if isinstance(path, str | os.PathLike) else ""
    if name != "-" and os.path.isdir(name) and (files := data_set(name)):
        return files
    files = find_files(path)
    if [file.name for file in files] == [name] or name == "-":
        return files
    root = os.path.dirname(re.split(r"[*?[]", name)[0])
    return [replace(file, root=root) for file in files]


def data_set(folder: str) -> list[File]:
    """Its files in sorted order. None at all if it holds anything else, which would be left out."""
    files = []
    for parent, folders, names in os.walk(folder, onerror=_fail, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        # Writers leave files such as _SUCCESS and .part-0.crc beside the data.
        names = [name for name in names if not name.startswith((".", "_"))]
        is_stray = parent == folder and not all(n.lower().endswith(_COLUMNAR) for n in names)
        if is_stray or not all(map(_KEYED.fullmatch, folders)):
            return []
        files += [os.path.join(parent, name) for name in names]
    return [File(name, root=folder) for name in sorted(files)]


def _fail(error: OSError) -> None:
    raise error


def folder_columns(path: str) -> dict[str, str | None]:
    """The columns that the folders on a file's path stand for, with their one value."""
    matches = filter(None, map(_KEYED.fullmatch, Path(path).parent.parts))
    return {unquote(m[1]): None if m[2] in ("", _NULL) else unquote(m[2]) for m in matches}
