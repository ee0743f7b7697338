"""The keyword options, and their values as the command line would spell them."""

import datetime as dt
import numbers
import operator
import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, Protocol, TypedDict

from ._errors import UsageError


class ArrowStream(Protocol):
    """A table of pandas, Polars or pyarrow, or of anything else that has Arrow's PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


FilePath = str | os.PathLike[str]
Data = FilePath | ArrowStream
Scalar = bool | int | float | str | None
Moment = str | int | dt.date | dt.time | dt.timedelta


class EngineOptions(TypedDict, total=False):
    variables: Mapping[str, Scalar] | None
    tables: Mapping[str, Data] | None
    only: Iterable[str] | None
    skip: Iterable[str] | None
    zone: str | None
    memory: int | None
    horizon: int | None


class ReadOptions(TypedDict, total=False):
    event_type: str | None
    type_field: str | None
    time: str | None
    time_unit: Literal["s", "ms", "us", "ns", "excel"] | None
    date: str | dt.date | None
    on_error: Literal["stop", "skip"] | None
    reorder: str | dt.timedelta | None
    late: Literal["keep", "drop", "fail"] | None
    sort: bool | None
    start: Moment | None
    end: Moment | None
    until: Moment | None
    columns: Iterable[str] | None
    separator: str | None
    decimal: Literal["point", "comma"] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    fractions: Literal["decimal", "ms"] | None
    encoding: str | None
    elements: Iterable[str] | None


class Options(EngineOptions, ReadOptions, total=False):
    pass


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    for keyword in given:
        if keyword not in known:
            raise TypeError(f"there is no option {keyword!r}; the options are {', '.join(sorted(known))}")


def names(given: Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else [] if given is None else list(given)


def positive(keyword: str, number: int | None) -> int | None:
    if number is not None and not (isinstance(number, numbers.Integral) and 0 < number < 1 << 63):
        raise UsageError(f"{keyword}={number!r}: expected a whole number above 0")
    return None if number is None else operator.index(number)


def reading(options: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The options that say how to read a source, in a fixed order."""
    pairs = []
    for keyword in sorted([*ReadOptions.__annotations__, "zone"]):
        value = options.get(keyword)
        if keyword in ("columns", "elements"):
            pairs += [(keyword, name) for name in names(value)]
        elif isinstance(value, dt.timedelta):
            # A pandas Timedelta has nanoseconds too.
            nanos = value // dt.timedelta(microseconds=1) * 1000 + getattr(value, "nanoseconds", 0)
            pairs.append((keyword, f"{nanos}ns" if keyword == "reorder" else f"+{nanos}ns"))
        elif value is not None:
            pairs.append((keyword, value.isoformat() if isinstance(value, dt.date | dt.time) else spelled(value)))
    return pairs


def spelled(value: object) -> str:
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def fitted(name: str, value: Any, types: Mapping[str, str]) -> Scalar:
    """The value as the variable's type holds it. `types` has the EPL type of each variable that can be set."""
    if name not in types:
        choices = f"; the choices are {', '.join(f'`{known}`' for known in types)}" if types else ""
        raise UsageError(f"there is no variable, other than a constant, named `{name}`{choices}")
    # NumPy's scalars are not all Python's.
    value = value.item() if hasattr(value, "dtype") and hasattr(value, "item") else value
    kind, is_number = types[name], isinstance(value, int | float) and not isinstance(value, bool)
    if value is None:
        return None
    if (kind == "string" and isinstance(value, str)) or (kind == "boolean" and isinstance(value, bool)):
        return value
    if kind == "double" and is_number:
        return float(value)
    bound = {"int": 1 << 31, "long": 1 << 63}.get(kind, 0)
    if is_number and -bound <= value < bound and value == int(value):
        return int(value)
    raise UsageError(f"{value!r} doesn't fit the variable `{name}`, whose type is `{kind}`")
