"""Readers of outside formats. `read_table` needs the `report` extra."""

from puma_fast.io._codecarbon import read_codecarbon
from puma_fast.io._evals import read_evals
from puma_fast.io._llm_log import read_llm_log
from puma_fast.io._table import read_table
from puma_fast.io._trec import read_qrels, read_run

__all__ = ["read_codecarbon", "read_evals", "read_llm_log", "read_qrels", "read_run", "read_table"]
