"""`followby.Engine`."""

from __future__ import annotations

import datetime as dt
import decimal
import json
import operator
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import InputError, UsageError, warn_caller
from ._options import EngineOptions, FilePath, Scalar, check_keywords, fitted
from ._request import Request

if TYPE_CHECKING:
    from typing_extensions import Unpack

Row = dict[str, Any]


class Engine:
    """Takes events one at a time, and calls back with each row.

    It reads no clock of its own. Threads may share it: their calls take turns.
    """

    __module__ = "followby"

    def __init__(self, rules: FilePath, **options: Unpack[EngineOptions]) -> None:
        """`rules` is EPL text, or the `pathlib.Path` of a rule file or an image."""
        check_keywords(options, EngineOptions.__annotations__)
        request = Request.of(rules, options)
        program = request.compile([])
        setup = request.setup(program)
        warnings = [program.warnings] if program.warnings else []
        self._engine = _native.Engine(setup, request.zone, warnings)
        self._variable_types = dict(program.variables())
        self._event_types = frozenset(self._engine.event_types())
        self._callbacks: dict[str, list[Callable[[Row], object]]] = {rule: [] for rule in setup.rules()}
        self._due: deque[tuple[Callable[[Row], object], Row]] = deque()
        self._is_calling_back = False
        self._lock = threading.RLock()
        warn_caller(warnings)

    def on(self, rule: str, callback: Callable[[Row], object]) -> None:
        """Calls `callback` with each later row of this rule, as a dict with the keys of its JSON line."""
        if rule not in self._callbacks:
            raise UsageError(f"there is no rule `{rule}` that gives rows; the choices are {list(self._callbacks)}")
        if not callable(callback):
            raise TypeError(f"the callback must be callable, not {type(callback).__name__}")
        with self._lock:
            self._engine.watch(rule)
            self._callbacks[rule].append(callback)

    def push(
        self,
        event_type: str,
        time: int | dt.datetime,
        fields: Mapping[str, Any],
        *,
        id: int | str | None = None,
        causes: Iterable[int | str] = (),
    ) -> None:
        """Fires the timers due by `time`, in nanoseconds or as a datetime, and then handles the event.

        A missing field is null, and an undeclared one is ignored. `causes` are the ids of earlier events.
        """
        event = {**fields, "@type": event_type, "@time": stamp(time)}
        if id is not None:
            event["@id"] = id
        if causes := [causes] if isinstance(causes, str) else list(causes):
            event["@causes"] = causes
        is_known = event_type in self._event_types
        self._handle(event, [] if is_known else [f"the rules declare no event type `{event_type}`"])

    def advance(self, time: int | dt.datetime) -> None:
        """Moves the clock on, and fires the timers due by then. An earlier time moves nothing."""
        self._handle({"@time": stamp(time)}, [])

    def set_variable(self, name: str, value: Scalar) -> None:
        """Gives a variable a value, which the next event sees."""
        with self._lock:
            self._engine.set_variable(name, fitted(name, value, self._variable_types))

    @property
    def clock(self) -> int | None:
        """The time that the engine has reached, in nanoseconds, once a call has given one."""
        with self._lock:
            return self._engine.clock()

    @property
    def next_deadline(self) -> int | None:
        """When `advance` is next needed, in nanoseconds, if no event comes first."""
        with self._lock:
            return self._engine.next_deadline()

    def _handle(self, event: Mapping[str, Any], warnings: list[str]) -> None:
        try:
            line = ENCODER.encode(event)
        except (TypeError, ValueError) as error:
            raise InputError(f"an event of `{event.get('@type')}`: {error}") from None
        rows: list[tuple[str, Row]] = []
        with self._lock:
            try:
                self._engine.push(line, rows, warnings)
            finally:
                self._due.extend((callback, row) for rule, row in rows for callback in self._callbacks[rule])
                self._call_back()
        warn_caller(warnings, depth=2)

    def _call_back(self) -> None:
        # The rows of a callback's own events wait their turn, so that all rows come in order.
        if self._is_calling_back:
            return
        self._is_calling_back = True
        try:
            while self._due:
                callback, row = self._due.popleft()
                callback(row)
        finally:
            self._is_calling_back = False


def stamp(time: int | dt.datetime) -> int | str:
    if isinstance(time, dt.datetime):
        return time.isoformat()
    try:
        return operator.index(time)
    except TypeError:
        raise TypeError(f"the time must be an int of nanoseconds or a datetime, not {type(time).__name__}") from None


def as_json(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, decimal.Decimal):
        return str(value)
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    # NumPy's scalars and arrays.
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"no field can hold a {type(value).__name__}")


ENCODER = json.JSONEncoder(separators=(",", ":"), default=as_json)
