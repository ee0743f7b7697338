"""Whole runs of the command, by the wall clock: from a file in the page cache to rows that are thrown away."""

from pathlib import Path
from statistics import median

from .tools import Command, digest_of, output_of, progress, rules_of, seconds_for, tape_of
from .verdict import Verdict, millions, print_table, spread

SHARDED = ["sequence", "absence", "many"]


def run(followby: Path, workload: str, tape: Path, *options: str) -> Command:
    return [followby, "run", rules_of(workload), tape, *options]


def two_threads(followby: Path, workloads: list[str], events: int, count: int, verdict: Verdict) -> None:
    text = tape_of(events)
    native = text.with_suffix(".tape")
    native.unlink(missing_ok=True)
    output_of(followby, "convert", text, "-o", native, "--rules", rules_of(workloads[0]))
    table = []
    for form, tape in [("CSV", text), ("`.tape`", native)]:
        ratios = {}
        for name in workloads:
            progress(f"two threads: {name} from {tape.name}")
            alone, shared = (run(followby, name, tape, "--threads", threads) for threads in "12")
            (rows, expected), (_, found) = digest_of(alone), digest_of(shared)
            if found != expected:
                verdict.errors.add(f"{name} gave other rows from {tape.name} on two threads than on one")
            rounds = [(2 * events / seconds_for(alone, alone), events / seconds_for(shared)) for _ in range(count)]
            each = [threads / processes for processes, threads in rounds]
            ratios[name] = median(each)
            rates = [millions(pair[side] for pair in rounds) for side in [0, 1]]
            table.append([f"`{name}`", form, f"{rows:,}", *rates, spread(each)])
        verdict.worst(f"Two threads against two processes, from {form}, the worst workload", ratios, 0.75, 0.95)
    native.unlink()
    print_table(
        f"Two threads against two one-thread processes together: {events:,} events, {count} rounds.",
        ["Workload", "Input", "Rows", "Two processes", "Two threads", "Ratio"],
        table,
    )


def against_wc(followby: Path, events: int, count: int, verdict: Verdict) -> None:
    progress("wc -w")
    tape = tape_of(events)
    commands: dict[str, Command] = {
        "wc -w": ["wc", "-w", tape],
        "followby run": run(followby, "scan", tape),
        "followby run --threads 1": run(followby, "scan", tape, "--threads", "1"),
    }
    seconds_for(commands["wc -w"])
    rounds = [{name: seconds_for(command) for name, command in commands.items()} for _ in range(count)]
    ratios = {name: [times["wc -w"] / times[name] for times in rounds] for name in commands}
    print_table(
        f"Replaying the CSV tape with `scan`: {events:,} events, {count} rounds.",
        ["Command", "Rate", "Against `wc -w`"],
        [[f"`{name}`", millions(events / times[name] for times in rounds), spread(ratios[name])] for name in commands],
    )
    verdict.at_least("Replaying CSV with `scan`, against `wc -w`", median(ratios["followby run"]), 1, 2)
