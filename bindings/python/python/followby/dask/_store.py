"""The folders that hold the results: OUTPUT/JOB/RUN/SHARD.

A shard's folder is filled under another name and then renamed, so it is whole or absent. Its manifest lists its parts.
One that is damaged, or of another version, counts as absent.
"""

import hashlib
import json
import os
import re
import shutil
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

from .._errors import InputError

MANIFEST = "_manifest.json"
MANIFEST_VERSION = 1
PENDING = ".pending"
SHARD_NAME = re.compile(r"shard-(\d+)-of-(\d+)")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_name(text: str) -> str:
    """The text is the user's, and must not lead out of the folder."""
    return re.sub(r"[^A-Za-z0-9-]", "_", text)[:80]


def stamp_of(path: str) -> str:
    """Changes when the file does."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise InputError(f"{path}: cannot open it: {error.strerror}") from None
    if not os.path.isfile(path):
        raise InputError(f"{path}: this is not a plain file, and a task may have to read it again")
    return f"{status.st_size} bytes, changed at {status.st_mtime_ns}"


@dataclass(frozen=True)
class Manifest:
    # The stamp of the file that was read.
    stamp: str
    # For each rule that gave rows, its files in order, with their sizes.
    parts: dict[str, list[tuple[str, int]]]
    warnings: list[str]


@dataclass(frozen=True)
class Shard:
    run_folder: Path
    position: int
    count: int

    @property
    def folder(self) -> Path:
        return self.run_folder / f"shard-{self.position}-of-{self.count}"

    def manifest(self, stamp: str) -> Manifest | None:
        """None unless it is whole, and was made from a file with this stamp."""
        try:
            stored = json.loads((self.folder / MANIFEST).read_bytes())
            if stored["version"] != MANIFEST_VERSION or stored["checksum"] != digest(stored["shard"]):
                return None
            manifest = Manifest(**stored["shard"])
            sizes = (part for own in manifest.parts.values() for part in own)
            is_whole = all((self.folder / name).stat().st_size == size for name, size in sizes)
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
        return manifest if is_whole and manifest.stamp == stamp else None


def shards_in(run_folder: Path) -> list[Shard]:
    names = (SHARD_NAME.fullmatch(folder.name) for folder in sorted(run_folder.glob("shard-*")))
    return [Shard(run_folder, int(name[1]), int(name[2])) for name in names if name]


def pending_folder(run_folder: Path) -> Path:
    """Outside the job's folder, so that a search of that finds only whole shards."""
    return run_folder.parent.parent / PENDING / f"{run_folder.parent.name}-{run_folder.name}"


class Attempt:
    """One try at a shard. If two finish, the first one's rows stay."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._folder = pending_folder(shard.run_folder) / uuid.uuid4().hex
        self._parts: dict[str, list[tuple[str, int]]] = {}
        self._count = 0
        self._folder.mkdir(parents=True)

    def add_part(self, rule: str, rows: pa.Table) -> None:
        path = self._folder / f"{file_name(rule)}.{self._count}.parquet"
        self._count += 1
        with path.open("wb") as file:
            pq.write_table(rows, file, compression="zstd", write_page_checksum=True)
            file.flush()
            os.fsync(file.fileno())
        self._parts.setdefault(rule, []).append((path.name, path.stat().st_size))

    def commit(self, stamp: str, warnings: list[str]) -> None:
        body = asdict(Manifest(stamp, self._parts, warnings))
        stored = {"version": MANIFEST_VERSION, "checksum": digest(body), "shard": body}
        (self._folder / MANIFEST).write_text(json.dumps(stored))
        self._shard.run_folder.mkdir(parents=True, exist_ok=True)
        try:
            self._folder.rename(self._shard.folder)
        except OSError:
            if self._shard.manifest(stamp) is None:
                raise

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
