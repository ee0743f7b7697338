"""The kernel alone: against hand-written code, and against itself with rules that never wake."""

from pathlib import Path
from statistics import geometric_mean, median

from .tools import FOLDER, HERE, Timing, bench, output_of, progress, rules_of, tape_of, timing_of
from .verdict import Verdict, millions, print_table, spread, whole

# As records, these take about 200 kB.
CACHED_EVENTS = 4096
SLEEPERS = 9000
LATENCY_AIM_NS = 1000

Rounds = list[tuple[Timing, Timing]]


def build_handwritten() -> Path:
    binary = FOLDER / "handwritten"
    output_of("rustc", "-O", "-C", "target-cpu=native", "--edition", "2021", "-o", binary, HERE / "handwritten.rs")
    return binary


def batch_ratios(rounds: Rounds) -> list[float]:
    return [ours.batch / theirs.batch for ours, theirs in rounds]


def single_ratios(rounds: Rounds) -> list[float]:
    return [ours.single / theirs.single for ours, theirs in rounds]


def against_handwritten(followby: Path, workloads: list[str], events: int, count: int, verdict: Verdict) -> None:
    handwritten, tape, short_tape = build_handwritten(), tape_of(events), tape_of(CACHED_EVENTS)
    results: dict[str, Rounds] = {name: [] for name in workloads}
    cached: Rounds = []
    for number in range(1, count + 1):
        progress(f"hand-written code, round {number} of {count}")
        for name, rounds in results.items():
            ours, theirs = bench(followby, name, tape), timing_of(handwritten, tape, name)
            verdict.same_rows(name, ours.rows, "the hand-written code", theirs.rows)
            rounds.append((ours, theirs))
        if "scan" in results:
            cached.append((bench(followby, "scan", short_tape), bench(followby, "scan", short_tape, "--isa", "scalar")))

    def cells(name: str, rounds: Rounds) -> list[str]:
        ours = [it for it, _ in rounds]
        return [
            *[f"`{name}`", f"{ours[0].rows:,}", millions(theirs.batch for _, theirs in rounds)],
            *[millions(it.batch for it in ours), spread(batch_ratios(rounds))],
            *[millions(it.single for it in ours), spread(single_ratios(rounds))],
            *[whole(it.p99_ns for it in ours), whole(it.p9999_ns for it in ours)],
        ]

    print_table(
        f"Against hand-written code: one thread, {events:,} events, {count} rounds.",
        ["Workload", "Rows", "Hand-written", "In batches", "Ratio", "One at a time", "Ratio", "p99, ns", "p99.99, ns"],
        [cells(name, rounds) for name, rounds in results.items()],
    )
    if cached:
        expected = timing_of(handwritten, short_tape, "scan").rows
        for timing in (timing for pair in cached for timing in pair):
            verdict.same_rows("scan in cache", timing.rows, "the hand-written code", expected)
        vector, scalar = millions(best.batch for best, _ in cached), millions(plain.batch for _, plain in cached)
        figures = f"vector {vector}, `--isa scalar` {scalar}, ratio {spread(batch_ratios(cached))}"
        print(f"\n`scan` in cache ({CACHED_EVENTS:,} events): {figures}")

    batch = {name: median(batch_ratios(rounds)) for name, rounds in results.items()}
    single = geometric_mean(median(single_ratios(rounds)) for rounds in results.values())
    mean = f"geometric mean of {len(results)}"
    verdict.at_least(f"Batch speed against hand-written code, {mean}", geometric_mean(batch.values()), 0.6, 1.0)
    verdict.worst("The same, the worst workload", batch, 0.3, 0.6)
    verdict.at_least(f"One event at a time against hand-written code, {mean}", single, 0.33, 0.6)
    p99, slowest = max((median(ours.p99_ns for ours, _ in rounds), name) for name, rounds in results.items())
    result = "aim met" if p99 < LATENCY_AIM_NS else "aim not met"
    figure = f"{p99:,.0f} ns (`{slowest}`)"
    verdict.rows.append(["p99 of one event, the worst workload", figure, "", f"under {LATENCY_AIM_NS:,} ns", result])


def write_sleepers() -> str:
    """Adds to `many` rules of its own form, which wait for prices and symbols that the tape never has."""

    def sleeper(i: int) -> str:
        test = f"price between {5000 + i / 2} and {5001 + i / 2}" if i % 2 else f"sym = 'Z{i:04}'"
        return (
            f"@name('asleep{i}') select a.oid as a, b.oid as b from pattern ["
            f"every a=Tick({test}, qty >= {100 * (4 + i % 4)}) -> "
            f"b=Tick(sym = a.sym, side != a.side, qty >= a.qty) where timer:within({5 + i % 10} msec)];\n"
        )

    rules_of("sleepers").write_text(rules_of("many").read_text() + "".join(map(sleeper, range(SLEEPERS))))
    return "sleepers"


def with_sleepers(followby: Path, events: int, count: int, verdict: Verdict) -> None:
    progress("rules that never wake")
    tape, sleepers = tape_of(events), write_sleepers()
    rounds = [(bench(followby, sleepers, tape), bench(followby, "many", tape)) for _ in range(count)]
    for more, alone in rounds:
        verdict.same_rows("many with rules that never wake", more.rows, "many alone", alone.rows)
    rates = [millions(alone.batch for _, alone in rounds), millions(more.batch for more, _ in rounds)]
    print_table(
        f"With {SLEEPERS:,} more rules that no event wakes: {events:,} events, {count} rounds.",
        ["Workload", "Alone", "With them", "Ratio"],
        [["`many`", *rates, spread(batch_ratios(rounds))]],
    )
    measure = f"`many` with {SLEEPERS:,} more rules that no event wakes, against `many`"
    verdict.at_least(measure, median(batch_ratios(rounds)), 0.8, 1.0)
