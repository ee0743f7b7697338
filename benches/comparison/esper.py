"""The kernel against Esper 9. Maven fetches Esper, which only this comparison uses."""

import os
from collections.abc import Callable
from pathlib import Path
from statistics import median

from .kernel import Rounds
from .tools import FOLDER, HERE, Command, Timing, bench, output_of, progress, rules_of, tape_of, timing_of
from .verdict import Verdict, millions, print_table, spread, whole

THOUSAND_RULES = ["many", "vwap"]


def build_driver() -> Command:
    """Gives the command that runs it."""
    pom, classes = HERE / "esper" / "pom.xml", FOLDER / "esper"
    listed = classes / "classpath.txt"
    is_fresh = listed.exists() and listed.stat().st_mtime > pom.stat().st_mtime
    if not (is_fresh and all(Path(jar).exists() for jar in listed.read_text().split(os.pathsep))):
        progress("asking Maven for Esper")
        output_of("mvn", "-q", "-B", "-f", pom, "dependency:build-classpath", f"-Dmdep.outputFile={listed}")
    jars = listed.read_text().strip()
    output_of("javac", "-cp", jars, "-d", classes, HERE / "esper" / "EsperBench.java")
    return ["java", "-cp", f"{classes}{os.pathsep}{jars}", "EsperBench"]


def leads(rounds: Rounds, cost: Callable[[Timing], float]) -> list[float]:
    """For each round, how many times followby's cost goes into Esper's."""
    return [cost(theirs) / cost(ours) for ours, theirs in rounds]


def against_esper(followby: Path, workloads: list[str], events: int, count: int, verdict: Verdict) -> None:
    driver, tape = build_driver(), tape_of(events)
    results: dict[str, Rounds] = {name: [] for name in workloads}
    for number in range(1, count + 1):
        for name, rounds in results.items():
            progress(f"Esper, round {number} of {count}: {name}")
            ours, theirs = bench(followby, name, tape), timing_of(*driver, tape, rules_of(name))
            verdict.same_rows(name, ours.rows, "Esper", theirs.rows)
            rounds.append((ours, theirs))

    speed = {name: leads(rounds, lambda it: 1 / it.batch) for name, rounds in results.items()}
    p99 = {name: leads(rounds, lambda it: it.p99_ns) for name, rounds in results.items()}
    p9999 = {name: leads(rounds, lambda it: it.p9999_ns) for name, rounds in results.items()}

    def cells(name: str, rounds: Rounds) -> list[str]:
        sides = [[theirs for _, theirs in rounds], [ours for ours, _ in rounds]]
        return [
            f"`{name}`",
            *[*(millions(it.batch for it in side) for side in sides), spread(speed[name])],
            *[*(whole(it.p99_ns for it in side) for side in sides), spread(p99[name])],
            *[*(whole(it.p9999_ns for it in side) for side in sides), spread(p9999[name])],
        ]

    headings = [[f"Esper{what}", f"followby{what}", "Lead"] for what in ["", " p99, ns", " p99.99, ns"]]
    print_table(
        f"Against Esper 9: one thread, {events:,} events, {count} rounds.",
        ["Workload", *(heading for three in headings for heading in three)],
        [cells(name, rounds) for name, rounds in results.items()],
    )

    def medians(figures: dict[str, list[float]]) -> dict[str, float]:
        return {name: median(values) for name, values in figures.items()}

    verdict.worst("Speed against Esper, the worst workload", medians(speed), 10, 30)
    verdict.worst("Esper's p99 over followby's, the worst workload", medians(p99), 5, 20)
    verdict.worst("Esper's p99.99 over followby's, the worst workload", medians(p9999), 5, 50)
    large = {name: rounds for name, rounds in results.items() if name in THOUSAND_RULES}
    if not large:
        return
    compiling = {name: leads(rounds, lambda it: it.compile_seconds) for name, rounds in large.items()}

    def times(rounds: Rounds) -> list[str]:
        return [whole(pair[side].compile_seconds * 1e3 for pair in rounds) for side in [1, 0]]

    print_table(
        "Compiling 1,000 rules:",
        ["Workload", "Esper, ms", "followby, ms", "Lead"],
        [[f"`{name}`", *times(rounds), spread(compiling[name])] for name, rounds in large.items()],
    )
    verdict.worst("Compiling 1,000 rules against Esper", medians(compiling), 50)
