"""`followby.dask.run`: finds what is left to do, and submits it."""

from __future__ import annotations

import hashlib
import itertools
import os
import shutil
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa  # type: ignore[import-untyped]

from .. import _native
from .._errors import UsageError, warn_caller
from .._options import Data, FilePath, Options, Scalar, check_keywords, fitted, positive
from .._request import Request, open_source, printable_path, table_of
from ._results import Results
from ._store import Manifest, Shard, digest, file_name, pending_folder, shards_in, stamp_of
from ._task import Run, run_shard

if TYPE_CHECKING:
    from distributed import Client
    from typing_extensions import Unpack

Sweep = Mapping[str, Iterable[Scalar]] | Iterable[Mapping[str, Scalar]]

# For tasks that raise. Those of a worker that dies are started again anyway.
RETRIES = 2
SHARDS_MAX = 1024
REASONS_SHOWN_MAX = 10


def run(
    rules: FilePath,
    files: FilePath | Iterable[FilePath],
    client: Client,
    *,
    output: FilePath = "followby-results",
    sweep: Sweep | None = None,
    shards: int | None = None,
    **options: Unpack[Options],
) -> Results:
    """Runs the rules on each file by itself, on a Dask cluster, and writes the rows as Parquet under `output`.

    The client and the workers must all see the files and `output` at the same paths. What an earlier call has done is
    skipped. `sweep` maps variables to values, and every combination is run; or it lists the combinations. `shards`
    splits each run by the rules' keys: by default, just enough to keep the cluster's threads busy. The other options
    are those of `followby.run`.
    """
    check_keywords(options, Options.__annotations__)
    shards = positive("shards", shards)
    if shards and shards > SHARDS_MAX:
        raise UsageError(f"shards={shards}: the limit is {SHARDS_MAX}")
    paths = [absolute(path) for path in ([files] if isinstance(files, str | os.PathLike) else files)]
    if not paths:
        raise UsageError("there are no files to run on")
    stamps = {path: stamp_of(path) for path in paths}
    request = Request.of(rules, options)
    request = replace(request, tables={table: portable(data) for table, data in request.tables.items()})
    program = request.compile([open_source(paths[0], paths[0], request.reading)])
    types = dict(program.variables())
    request = replace(request, variables={name: fitted(name, it, types) for name, it in request.variables.items()})
    points = points_of(sweep, types)
    setup = replace(request, variables=request.variables | points[0]).setup(program)

    folder = Path(absolute(output), f"job-{job_digest(request, points[0])}")
    runs = [
        Run(path, stamps[path], point, folder / f"{file_name(Path(path).name)}-{digest([path, point])}")
        for path, point in itertools.product(paths, points)
    ]
    check_distinct(runs)
    empty = {rule: runs[0].labelled(rows, types) for rule, rows in empty_tables(setup).items()}

    unsharded, wanted = dict(setup.unsharded()), shards or default_shards(client, len(runs))
    warn_caller(filter(None, [program.warnings, reasons(unsharded) if wanted > 1 else ""]))
    count = wanted if len(unsharded) < len(empty) else 1
    folder.mkdir(parents=True, exist_ok=True)
    states = [resume(run, count, may_keep_count=shards is None) for run in runs]
    left = [(run, shard) for run, state in zip(runs, states, strict=True) for shard, done in state if done is None]
    made = compute(client, request, left)
    for run in runs:
        shutil.rmtree(pending_folder(run.folder), ignore_errors=True)

    finished = [[(shard, done or made[shard]) for shard, done in state] for state in states]
    warnings = (
        warning if printable_path(run.path) in warning else f"{printable_path(run.path)}: {warning}"
        for run, own in zip(runs, finished, strict=True)
        for _, manifest in own
        for warning in manifest.warnings
    )
    warn_caller(dict.fromkeys(warnings))
    return Results(folder, empty, finished, unsharded, sum(map(len, states)) - len(left))


def absolute(path: FilePath) -> str:
    if "://" in os.fspath(path):
        raise UsageError(f"{path}: a cluster takes the paths of a shared file system, not URLs")
    return os.path.abspath(path)


def portable(data: Data) -> Any:
    """A table's rows as any worker can take them, any number of times."""
    return absolute(data) if isinstance(data, str | os.PathLike) else pa.table(data)


def points_of(sweep: Sweep | None, types: Mapping[str, str]) -> list[dict[str, Scalar]]:
    given: list[Mapping[str, Scalar]]
    if isinstance(sweep, Mapping):
        for name, values in sweep.items():
            if isinstance(values, str) or not isinstance(values, Iterable):
                raise UsageError(f"`sweep=` needs a list of values for `{name}`, not {values!r}")
        given = [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]
    else:
        given = [{}] if sweep is None else list(sweep)
    if not given:
        raise UsageError("`sweep=` has no combination of values")
    if any(point.keys() != given[0].keys() for point in given):
        raise UsageError("every combination in `sweep=` must set the same variables")
    if name := min(given[0].keys() & {"file", "time", "removed"}, default=""):
        raise UsageError(f"the variable `{name}` cannot be swept, since the column `@{name}` is taken; rename it")
    return [{name: fitted(name, point[name], types) for name in sorted(point)} for point in given]


def job_digest(request: Request, swept: Iterable[str]) -> str:
    """Covers all that the rows depend on, but the file and the sweep's values."""
    tables = {table: fingerprint(data) for table, data in request.tables.items()}
    choices = [sorted(request.only), sorted(request.skip), request.variables, tables, request.horizon, sorted(swept)]
    return digest([_native.VERSION, hashlib.sha256(request.rules).hexdigest(), request.reading, choices])


def fingerprint(data: Any) -> str:
    if isinstance(data, str):
        return f"{data}: {stamp_of(data)}"
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, data.schema) as writer:
        writer.write_table(data)
    return hashlib.sha256(sink.getvalue()).hexdigest()


def check_distinct(runs: list[Run]) -> None:
    seen = set()
    for run in runs:
        if run.folder in seen:
            raise UsageError(f"{run.path}{f' with {run.point}' if run.point else ''} is asked for twice")
        seen.add(run.folder)


def empty_tables(setup: _native.Setup) -> dict[str, pa.Table]:
    """A run on no events, which also finds the faults of the tables' rows before any task does."""
    tables: dict[str, pa.Table] = {}
    _native.replay(setup, [], lambda rule, rows: tables.update({rule: table_of(rows)}), lambda _: None, (0, 1), False)
    return tables


def default_shards(client: Any, runs: int) -> int:
    """Every shard decodes the whole file, so shards only help where threads would be idle."""
    return max(1, min(SHARDS_MAX, sum(client.nthreads().values()) // runs))


def reasons(unsharded: Mapping[str, str]) -> str:
    lines = [f"rule `{rule}` runs whole: {reason}" for rule, reason in unsharded.items()]
    more = len(lines) - REASONS_SHOWN_MAX
    return "\n".join(lines[:REASONS_SHOWN_MAX] + [f"and {more} more, which Results.unsharded lists"] * (more > 0))


def resume(run: Run, count: int, may_keep_count: bool) -> list[tuple[Shard, Manifest | None]]:
    """The run's shards, with the manifests of those that are done. Any other rows of the run are removed."""
    found = {shard: shard.manifest(run.stamp) for shard in shards_in(run.folder)}
    counts = [shard.count for shard, manifest in found.items() if manifest]
    if counts and (may_keep_count or counts.count(counts[0]) == counts[0]):
        count = counts[0]
    for shard, manifest in found.items():
        if manifest is None or shard.count != count:
            shutil.rmtree(shard.folder)
    shards = (Shard(run.folder, position, count) for position in range(count))
    return [(shard, found.get(shard)) for shard in shards]


def compute(client: Any, request: Request, tasks: list[tuple[Run, Shard]]) -> dict[Shard, Manifest]:
    """If a task fails, the others still finish, so that the next call has only that one to do."""
    from distributed import wait

    if not tasks:
        return {}
    call = uuid.uuid4().hex
    # As a task's result it is sent once to each worker, and outlives the death of any.
    shared = client.submit(identity, request, key=f"followby-rules-{call}")
    keys = [f"followby-{call}-{number}" for number in range(len(tasks))]
    runs, shards = zip(*tasks, strict=True)
    futures = client.map(run_shard, runs, shards, key=keys, retries=RETRIES, request=shared, version=_native.VERSION)
    try:
        wait(futures)  # type: ignore[no-untyped-call]
        return dict(zip(shards, client.gather(futures), strict=True))
    finally:
        client.cancel([shared, *futures])


def identity(request: Request) -> Request:
    return request
