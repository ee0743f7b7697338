"""Builds and runs the programs that are compared, and makes their tapes."""

import hashlib
import json
import os
import platform
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import make_tape

HERE = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target")).resolve()
FOLDER = Path(os.environ.get("FOLLOWBY_BENCH_FOLDER", TARGET / "benches")).resolve()

Command = list[str | Path]


@dataclass(frozen=True)
class Timing:
    """Rates are in events a second. A yardstick has one way to take events, so its two are the same."""

    rows: int
    batch: float
    single: float
    p99_ns: float
    p9999_ns: float
    compile_seconds: float


def failed(command: Command, status: int, said: str = "") -> SystemExit:
    return SystemExit(f"{said}exit status {status} from: {' '.join(map(str, command))}")


def output_of(*command: str | Path) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=HERE)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    if done.returncode != 0:
        raise failed(list(command), done.returncode, done.stdout + done.stderr)
    return done.stdout


def timing_of(*command: str | Path) -> Timing:
    report = json.loads(output_of(*command))
    rate = report["events_per_second"]
    others = (report.get(key, 0) for key in ["p99_ns", "p9999_ns", "compile_seconds"])
    return Timing(report["rows"], rate, report.get("single_events_per_second", rate), *others)


def bench(followby: Path, workload: str, tape: Path, *options: str) -> Timing:
    return timing_of(followby, "bench", rules_of(workload), tape, "--json", *options)


def seconds_for(*commands: Command) -> float:
    """Runs the commands at once, with their output thrown away, and waits for all."""
    start = time.perf_counter()
    running = [subprocess.Popen(it, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for it in commands]
    for command, status in zip(commands, [process.wait() for process in running], strict=True):
        if status != 0:
            raise failed(command, status)
    return time.perf_counter() - start


def digest_of(command: Command) -> tuple[int, str]:
    """The number of lines that the command prints, and their hash."""
    lines, digest = 0, hashlib.sha256()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.stdout and (block := process.stdout.read(1 << 20)):
            lines += block.count(b"\n")
            digest.update(block)
    if process.returncode != 0:
        raise failed(command, process.returncode)
    return lines, digest.hexdigest()


def build_followby() -> Path:
    progress("building followby")
    output_of("cargo", "build", "--release", "--locked", "--package", "followby", "--target-dir", TARGET)
    return TARGET / "release" / "followby"


def rules_of(workload: str) -> Path:
    return FOLDER / f"{workload}.epl"


def tape_of(events: int) -> Path:
    """A tape is kept for the next run, under a name that changes with its generator."""
    version = hashlib.sha256((HERE / "make_tape.py").read_bytes()).hexdigest()[:8]
    tape = FOLDER / f"tape-{events}-{version}.csv"
    if not tape.exists():
        progress(f"writing a tape of {events:,} events")
        unfinished = tape.with_suffix(".part")
        make_tape.write_tape(unfinished, events)
        unfinished.replace(tape)
    return tape


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"^model name\s*: (.*)$", info.read_text(), re.MULTILINE) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


def progress(text: str) -> None:
    print(f"{time.strftime('%T')} {text}", file=sys.stderr)
