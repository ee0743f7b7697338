"""`followby.run`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa  # type: ignore[import-untyped]

from . import _native
from ._errors import Error, warn_caller
from ._options import Data, FilePath, Options, check_keywords
from ._request import Request, open_source, table_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Sources = Data | Sequence[Data] | Mapping[str, Data | Sequence[Data]]


def run(rules: FilePath, source: Sources, **options: Unpack[Options]) -> dict[str, pa.Table]:
    """Plays events through rules, and gives each rule's rows as an Arrow table.

    `rules` is EPL text, or the `pathlib.Path` of a rule file or an image. `source` is the path of any file that the
    command reads, or a table of pandas, Polars or Arrow. Several are merged by time: give a list, or a mapping from
    event types to their sources. The options are the command's, as docs/python.md lists them.
    """
    check_keywords(options, Options.__annotations__)
    request, given = Request.of(rules, options), list(each_source("source", source, []))
    sources = [open_source(name, data, request.reading + own) for name, data, own in given]
    program = request.compile(sources)
    setup = request.setup(program)
    warn_caller(filter(None, [program.warnings]))
    # A reader may run Python code, which belongs on the caller's thread.
    reads_ahead = not any(isinstance(data, pa.RecordBatchReader) for _, data, _ in given)
    pieces: dict[str, list[pa.Table]] = {rule: [] for rule in setup.rules()}
    warnings: list[str] = []

    def take(rule: str, batches: _native.Batches) -> None:
        pieces[rule].append(table_of(batches))

    def tables() -> dict[str, pa.Table]:
        return {rule: pa.concat_tables(own) for rule, own in pieces.items()}

    try:
        _native.replay(setup, sources, take, warnings.append, (0, 1), reads_ahead)
    except Error as error:
        error.rows = tables()
        raise
    finally:
        warn_caller(warnings)
    return tables()


def each_source(
    name: str, source: Sources, options: list[tuple[str, str]]
) -> Iterator[tuple[str, Data, list[tuple[str, str]]]]:
    """Each with its name in messages, and the options that are its own."""
    if isinstance(source, Mapping):
        for event_type, own in source.items():
            yield from each_source(f"{name}[{event_type!r}]", own, [("event_type", event_type)])
    elif isinstance(source, Sequence) and not isinstance(source, str | bytes):
        for position, data in enumerate(source):
            yield f"{name}[{position}]", data, options
    else:
        yield name, source, options
