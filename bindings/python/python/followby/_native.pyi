from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, final

from typing_extensions import Self

__all__ = ["VERSION", "Batches", "Engine", "Program", "Setup", "Source", "replay"]

VERSION: str

@final
class Batches:
    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...

@final
class Source:
    @staticmethod
    def of_file(path: str | PathLike[str], options: Sequence[tuple[str, str]]) -> Source: ...
    @staticmethod
    def of_stream(name: str, capsule: object, options: Sequence[tuple[str, str]]) -> Source: ...

@final
class Program:
    def __new__(cls, rules: bytes, name: str, zone: str | None, sources: Sequence[Source]) -> Self: ...
    @property
    def warnings(self) -> str: ...
    def variables(self) -> list[tuple[str, str]]: ...

@final
class Setup:
    def __new__(
        cls,
        program: Program,
        only: Sequence[str],
        skip: Sequence[str],
        variables: Sequence[tuple[str, str]],
        tables: Sequence[tuple[str, Source]],
        memory: int | None,
        horizon: int | None,
    ) -> Self: ...
    def rules(self) -> list[str]: ...
    def unsharded(self) -> list[tuple[str, str]]: ...

@final
class Engine:
    def __new__(cls, setup: Setup, zone: str | None, warnings: list[str]) -> Self: ...
    def event_types(self) -> list[str]: ...
    def watch(self, rule: str) -> None: ...
    def push(self, object: str, rows: list[tuple[str, dict[str, Any]]], warnings: list[str]) -> None: ...
    def set_variable(self, name: str, value: bool | float | str | None) -> None: ...
    def clock(self) -> int | None: ...
    def next_deadline(self) -> int | None: ...

def replay(
    setup: Setup,
    sources: Sequence[Source],
    take: Callable[[str, Batches], object],
    warn: Callable[[str], object],
    shard: tuple[int, int],
    reads_ahead: bool,
) -> None: ...
