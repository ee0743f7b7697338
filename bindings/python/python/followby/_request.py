"""Rules and options, in a form that can be compiled here or sent to a worker."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]

from . import _native
from ._errors import InputError, RulesError, UsageError
from ._options import Data, FilePath, Scalar, fitted, names, positive, reading, spelled

# Stops a tick file, given in the rules' place, from filling the memory.
RULES_BYTES_MAX = 1 << 30


@dataclass(frozen=True)
class Request:
    rules: bytes
    # Of the rules, in messages.
    name: str
    reading: list[tuple[str, str]]
    zone: str | None
    only: list[str]
    skip: list[str]
    variables: dict[str, Scalar]
    tables: dict[str, Data]
    memory: int | None
    horizon: int | None

    @staticmethod
    def of(rules: FilePath, options: Mapping[str, Any]) -> "Request":
        only = names(options.get("only"))
        if options.get("only") is not None and not only:
            raise UsageError("`only=` names no rule")
        return Request(
            rules=rules.encode() if isinstance(rules, str) else read_rules(rules),
            name="rules" if isinstance(rules, str) else printable_path(rules),
            reading=reading(options),
            zone=options.get("zone"),
            only=only,
            skip=names(options.get("skip")),
            variables=dict(options.get("variables") or {}),
            tables=dict(options.get("tables") or {}),
            memory=positive("memory", options.get("memory")),
            horizon=positive("horizon", options.get("horizon")),
        )

    def compile(self, sources: Sequence[_native.Source]) -> _native.Program:
        try:
            return _native.Program(self.rules, self.name, self.zone, sources)
        except RulesError as error:
            if b"\0" not in self.rules and os.path.isfile(self.rules):
                raise RulesError(f"{error}\nA str is the rules' text. To read a file, give a pathlib.Path.") from None
            raise

    def setup(self, program: _native.Program) -> _native.Setup:
        types = dict(program.variables())
        variables = []
        for name, value in self.variables.items():
            if value is None and types.get(name) == "string":
                raise UsageError(f"the string variable `{name}` can start as null only by its declaration")
            variables.append((name, spelled(fitted(name, value, types))))
        tables = [(table, open_source(f"tables[{table!r}]", data, [])) for table, data in self.tables.items()]
        return _native.Setup(program, self.only, self.skip, variables, tables, self.memory, self.horizon)


def printable_path(path: FilePath) -> str:
    """A file's name need not be UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def read_rules(path: os.PathLike[str]) -> bytes:
    if not isinstance(path, os.PathLike):
        raise TypeError(f"rules must be EPL text or a pathlib.Path, not {type(path).__name__}")
    try:
        if Path(path).stat().st_size > RULES_BYTES_MAX:
            raise RulesError(f"{path}: the rules are past the limit of {RULES_BYTES_MAX >> 30} GB")
        return Path(path).read_bytes()
    except OSError as error:
        raise RulesError(f"{path}: cannot read the rules: {error.strerror}") from error


def open_source(name: str, data: Data, options: Sequence[tuple[str, str]]) -> _native.Source:
    if isinstance(data, str | os.PathLike):
        return _native.Source.of_file(data, options)
    if not hasattr(data, "__arrow_c_stream__"):
        advice = "; call its collect() first" if hasattr(data, "collect") else ""
        kind = type(data).__name__
        raise TypeError(f"{name} must be a path, or a table of pandas, Polars or Arrow, not {kind}{advice}")
    try:
        # Polars gives a column of nulls a buffer, which pyarrow takes and the Rust reader refuses.
        is_polars = type(data).__module__.startswith("polars.dataframe")
        capsule = (pa.RecordBatchReader.from_stream(data) if is_polars else data).__arrow_c_stream__()
    except pa.ArrowException as error:
        raise InputError(f"{name}: Arrow cannot hold it: {'; '.join(map(str, error.args))}") from error
    return _native.Source.of_stream(name, capsule, options)


def table_of(batches: _native.Batches) -> pa.Table:
    return pa.RecordBatchReader.from_stream(batches).read_all()
