"""Moves the rules to the files: a task on a Dask cluster for each file, sweep point and key shard."""

from ._results import Results
from ._run import run

__all__ = ["Results", "run"]
