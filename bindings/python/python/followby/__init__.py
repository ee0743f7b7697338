"""Finds patterns in event streams, with rules in Esper's EPL.

`run` plays files and data frames, an `Engine` takes events one at a time, and `followby.dask.run` uses a cluster.
"""

from . import _native
from ._engine import Engine
from ._errors import Error, FollowbyWarning, InputError, LimitError, RulesError, UsageError
from ._run import run

__version__: str = _native.VERSION
__all__ = ["Engine", "Error", "FollowbyWarning", "InputError", "LimitError", "RulesError", "UsageError", "run"]
