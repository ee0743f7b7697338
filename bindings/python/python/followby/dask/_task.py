"""What a worker does: one shard of one run."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa  # type: ignore[import-untyped]

from .. import _native
from .._errors import InputError, UsageError
from .._options import Scalar
from .._request import Request, open_source, printable_path
from ._store import Attempt, Manifest, Shard, stamp_of

# Past this, the rule that holds the most rows writes them as a part.
HELD_BYTES_MAX = 128 << 20
LABEL_TYPES = {
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "double": pa.float64(),
    "string": pa.string(),
}


@dataclass(frozen=True)
class Run:
    """One file, with one value for each swept variable."""

    path: str
    stamp: str
    point: dict[str, Scalar]
    folder: Path

    def labelled(self, rows: pa.Table, variable_types: dict[str, str]) -> pa.Table:
        labels = {"@file": pa.scalar(printable_path(self.path))}
        labels |= {f"@{name}": pa.scalar(it, LABEL_TYPES[variable_types[name]]) for name, it in self.point.items()}
        for position, (name, value) in enumerate(labels.items()):
            rows = rows.add_column(position, name, pa.repeat(value, len(rows)))
        return rows


def run_shard(run: Run, shard: Shard, request: Request, version: str) -> Manifest:
    if version != _native.VERSION:
        raise UsageError(f"a worker has followby {_native.VERSION}, but the client has {version}")
    # Dask runs a finished task again if its worker has died since.
    if done := shard.manifest(run.stamp):
        return done
    request = replace(request, variables=request.variables | run.point)
    sources = [open_source(run.path, run.path, request.reading)]
    program = request.compile(sources)
    setup, variable_types = request.setup(program), dict(program.variables())
    held: defaultdict[str, list[pa.Table]] = defaultdict(list)
    held_bytes: defaultdict[str, int] = defaultdict(int)
    warnings: list[str] = []

    def write(rule: str) -> None:
        del held_bytes[rule]
        attempt.add_part(rule, pa.concat_tables(held.pop(rule)))

    def take(rule: str, batches: _native.Batches) -> None:
        for batch in filter(len, pa.RecordBatchReader.from_stream(batches)):
            held[rule].append(run.labelled(pa.table(batch), variable_types))
            held_bytes[rule] += held[rule][-1].nbytes
            while sum(held_bytes.values()) > HELD_BYTES_MAX:
                write(max(held_bytes, key=held_bytes.__getitem__))

    with closing(Attempt(shard)) as attempt:
        _native.replay(setup, sources, take, warnings.append, (shard.position, shard.count), False)
        if stamp_of(run.path) != run.stamp:
            raise InputError(f"{run.path}: the file has changed since the job began, or differs on this worker")
        for rule in list(held):
            write(rule)
        attempt.commit(run.stamp, warnings)
    if done := shard.manifest(run.stamp):
        return done
    raise OSError(f"{shard.folder}: the results were removed as soon as they were written")
