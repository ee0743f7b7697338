"""`followby.dask.Results`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

from ._store import Manifest, Shard


class Results(Mapping[str, pa.Table]):
    """Maps each rule's name to its rows, which are read from Parquet each time that they are asked for.

    They come by file, then by sweep point, then by time.
    """

    __module__ = "followby.dask"

    folder: Path
    """Holds the rows of all calls with these rules and options."""
    unsharded: Mapping[str, str]
    """The rules that run whole, each with the reason."""
    tasks: int
    """One for each file, sweep point and key shard."""
    skipped: int
    """The tasks that an earlier call had done."""

    def __init__(
        self,
        folder: Path,
        empty: dict[str, pa.Table],
        runs: list[list[tuple[Shard, Manifest]]],
        unsharded: Mapping[str, str],
        skipped: int,
    ) -> None:
        self.folder, self.unsharded, self.tasks, self.skipped = folder, unsharded, sum(map(len, runs)), skipped
        self._empty, self._runs = empty, runs

    def parts(self, rule: str) -> list[str]:
        """The paths of the rule's Parquet files, for rows that don't fit in memory. With no rows, there are none."""
        return [path for own in self._parts_by_run(rule) for path in own]

    def _parts_by_run(self, rule: str) -> list[list[str]]:
        if rule not in self:
            raise KeyError(rule)
        return [
            [str(shard.folder / name) for shard, manifest in shards for name, _ in manifest.parts.get(rule, [])]
            for shards in self._runs
        ]

    def __getitem__(self, rule: str) -> pa.Table:
        tables = [read_run(paths) for paths in self._parts_by_run(rule) if paths]
        # Files that bring their own event types may give a rule different columns.
        return pa.concat_tables(tables, promote_options="permissive") if tables else self._empty[rule]

    def __contains__(self, rule: object) -> bool:
        return rule in self._empty

    def __iter__(self) -> Iterator[str]:
        return iter(self._empty)

    def __len__(self) -> int:
        return len(self._empty)

    def __repr__(self) -> str:
        return (
            f"<followby.dask.Results: {len(self)} rules, {self.tasks} tasks, {self.skipped} skipped, in {self.folder}>"
        )


def read_run(paths: list[str]) -> pa.Table:
    rows = pa.concat_tables(pq.ParquetFile(path, page_checksum_verification=True).read() for path in paths)
    # The sort is stable, so each shard's rows keep their order.
    return rows.sort_by("@time") if len(paths) > 1 else rows
