"""The exceptions, and the one kind of warning."""

import warnings
from collections.abc import Iterable, Mapping
from types import MappingProxyType

import pyarrow as pa  # type: ignore[import-untyped]


class Error(Exception):
    """The base of followby's exceptions. From `followby.run`, `rows` has the rows that came before it."""

    __module__ = "followby"
    rows: Mapping[str, pa.Table] = MappingProxyType({})


class RulesError(Error):
    """The rules cannot be read or compiled. The message is the compiler's."""

    __module__ = "followby"


class UsageError(Error, ValueError):
    """An option is malformed, or doesn't fit the rules or the input."""

    __module__ = "followby"


class InputError(Error):
    """Bad input. The message names the source, the place and the cause."""

    __module__ = "followby"


class LimitError(Error):
    """A stated limit was reached. The message names the rule and the limit."""

    __module__ = "followby"


class FollowbyWarning(UserWarning):
    """What the command would print as a warning, and counts of events that were late, dropped or skipped."""

    __module__ = "followby"


def warn_caller(messages: Iterable[str], depth: int = 1) -> None:
    """Blames the user's line, which is `depth` calls above the function that calls this."""
    for message in messages:
        warnings.warn(message, FollowbyWarning, stacklevel=depth + 2)
