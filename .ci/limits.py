#!/usr/bin/env python3
"""limits.py FOLLOWBY [NAME...]: goes far past each limit of docs/limits.md, on Linux.

The command must end with the stated status and name the limit, within caps on its CPU time and its memory.
"""

import gzip
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CPU_SECONDS_MAX = 60
DATA_BYTES_MAX = 3 << 30
MANY = 100_000
SCHEMA = "create schema A(n long, s string, any Object);\n"
ECHO = "select n from A"


@dataclass(frozen=True)
class Probe:
    status: int
    says: str
    rules: str
    input: Callable[[], bytes] = lambda: b""
    command: str = "run rules.epl input --memory 64M"


def each(count: int, text: str, between: str = ", ") -> str:
    """`#` stands for the number, and `+` after it for the next."""
    return between.join(text.replace("#+", str(i + 1)).replace("#", str(i)) for i in range(count))


def nested(start: str, middle: str, end: str, depth: int = MANY) -> str:
    return start * depth + middle + end * depth


def refused(says: str, rules: str) -> Probe:
    return Probe(2, says, rules)


def pattern(text: str) -> str:
    return f"select 1 as one from pattern [{text}]"


def recognized(text: str, define: str = "X as X.n > 0") -> str:
    return f"select * from A match_recognize (measures 1 as one pattern ({text}) define {define})"


def events(count: int, nanos: int = 1) -> Callable[[], bytes]:
    return lambda: "".join(f'{{"@type":"A","@time":{i * nanos},"n":{i},"s":"x"}}\n' for i in range(count)).encode()


def halted(says: str, rules: str, count: int = 20_000, nanos: int = 1) -> Probe:
    return Probe(4, says, rules, events(count, nanos))


def bad_input(says: str, make: Callable[[], str], rules: str = ECHO) -> Probe:
    return Probe(3, says, rules, lambda: make().encode())


def not_inferred(status: int, says: str, count: int, line: str) -> Probe:
    return Probe(status, says, ECHO, lambda: each(count, line, "\n").encode(), "schema input")


def layers(count: int) -> bytes:
    return gzip.compress(layers(count - 1)) if count else events(1)()


DOUBLING = each(60, "insert into S#+ select s || s as s from S#", ";\n")
PROBES = {
    "brackets": refused("256", f"select {nested('(', 'n', ')')} from A"),
    "sum": refused("256", f"select {each(MANY, 'n', ' + ')} from A"),
    "negations": refused("256", f"select {nested('not ', 'true', '')} from A"),
    "signs": refused("256", f"select {nested('- ', 'n', '')} from A"),
    "calls": refused("256", f"select {nested('coalesce(n, ', 'n', ')')} from A"),
    "cases": refused("256", f"select {nested('case when n > 0 then ', 'n', ' end')} from A"),
    "methods": refused("256", f"select s{'.trim()' * MANY} from A"),
    "disjunction": refused("4096", f"select n from A({each(MANY, 'n = #', ' or ')})"),
    "in": refused("4096", f"select n from A(n in ({each(MANY, '#')}))"),
    "columns": refused("4096", f"select {each(MANY, 'n as c#')} from A"),
    "fields": refused("4096", f"create schema W({each(MANY, 'f# int')})"),
    "nested-events": refused("32", "create schema N0(n int);" + each(1000, "create schema N#+(a N#);", "\n")),
    "wide-events": refused("4096", "create schema N0(n int);" + each(30, "create schema N#+(a N#, b N#);", "\n")),
    "every": refused("256", pattern(nested("every (", "A", ")"))),
    "guards": refused("256", pattern(nested("(", "A", " where timer:within(1 sec))"))),
    "chain": refused("4096", pattern(each(MANY, "A", " -> "))),
    "conjunction": refused("4096", pattern(each(MANY, "A", " and "))),
    "starts": refused("320", pattern(each(1000, "(not A)", " -> "))),
    "repeat": refused("1000000", pattern("[99999999999] A")),
    "causal-pairs": refused("4096", pattern(f"({each(99, 'A', ' and ')}) => ({each(99, 'A', ' and ')})")),
    "row-brackets": refused("256", recognized(nested("(", "X", ")"))),
    "row-counts": refused("4096", recognized("((X{100}){100}){100}")),
    "permutations": refused("4096", recognized(f"match_recognize_permute(X, {each(20, 'Y#')})")),
    "prev": refused("1024", recognized("X", "X as prev(X.n, 99999) > 0")),
    "prior": refused("65536", "select prior(999999999, n) from A"),
    "sources": refused("16", f"select 1 as one from {each(1000, 'A.win:length(1) a#')}"),
    "keys": refused("16", f"select count(*) from A group by {each(1000, 'n + #')}"),
    "subqueries": refused("8", f"select {nested('(select ', 'n', ' from A#lastevent)', 50)} from A"),
    "statements": refused("100000", each(MANY + 1, ECHO, ";\n")),
    "regexp": refused("limit", "select n from A(s regexp '[ab]*a[ab]{40}')"),
    "cascade": halted("1000", "insert into A select n + 1 as n from A"),
    "fan-out": halted("limit", "insert into A select n from A; insert into A select n from A"),
    "timer-rounds": halted("1000", pattern("every (a=A -> every timer:interval(a.n - a.n))")),
    "clock-jump": halted("timers", pattern("every (A where timer:within(1 msec))"), 2, 10**18),
    "state": halted("memory", pattern("every A -> every A -> every A -> A(n < 0)")),
    "long-text": halted("limit", f"insert into S0 select s from A;\n{DOUBLING}"),
    "search": halted(
        "rows searched",
        f"select 1 as one from A(n = 999) z unidirectional, {each(6, 'A.win:keepall() a#')} where {each(6, 'a#.n', ' + ')} < 0",
        1000,
    ),
    "json-line": bad_input("16 MB", lambda: '{"@time":1,"s":"' + "x" * (40 << 20) + '"}\n'),
    "json-depth": bad_input("100", lambda: f'{{"@time":1,"any":{nested("[", "1", "]")}}}\n', rules="select any from A"),
    "csv-line": bad_input("16 MB", lambda: "time,n,s,any\n1,1,x,\n2,2," + "x" * (40 << 20) + ",\n"),
    "csv-quote": bad_input("never closed", lambda: 'time,n,s,any\n1,1,x,\n2,2,"' + "x\n" * (20 << 20)),
    "xml-depth": bad_input(
        "64", lambda: f"<r><A time='1' n='1'/><A time='2' n='1'>{nested('<b>', '', '</b>')}</A></r>"
    ),
    "xml-event": bad_input("16 MB", lambda: "<r><A time='1' n='1'/><A time='2' s='" + "x" * (40 << 20) + "'/></r>"),
    "types": not_inferred(2, "1000", 5000, '{"@type":"T#","@time":1,"n":1}'),
    "json-keys": not_inferred(3, "10000", MANY, '{"@type":"T","@time":1,"k#":1}'),
    "layers": Probe(3, "limit of 4", ECHO, lambda: layers(50)),
    "bomb": Probe(3, "16 MB", ECHO, lambda: gzip.compress(b'{"s":"') + gzip.compress(b"x" * (1 << 20)) * 8000),
}


def fault_of(followby: Path, probe: Probe) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.epl").write_text(f"{SCHEMA}{probe.rules};")
        Path(folder, "input").write_bytes(probe.input())
        command = [str(followby), *probe.command.split()]
        done = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    message = done.stderr.decode(errors="replace")
    error = next((line for line in message.splitlines() if line.startswith("error")), message)
    is_right = done.returncode == probe.status and probe.says in error.replace(",", "") and len(message) < 20_000
    return "" if is_right else f"status {done.returncode}, {len(message)} characters: {error[:300]}"


def main() -> int:
    followby, names = Path(sys.argv[1]).resolve(), sys.argv[2:] or list(PROBES)
    # Each child inherits these, and has its own allowance.
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_MAX, CPU_SECONDS_MAX))
    resource.setrlimit(resource.RLIMIT_DATA, (DATA_BYTES_MAX, DATA_BYTES_MAX))
    with ThreadPoolExecutor(2) as pool:
        faults = dict(zip(names, pool.map(lambda name: fault_of(followby, PROBES[name]), names), strict=True))
    failed = [f"{name}: {fault}" for name, fault in faults.items() if fault]
    print(*failed, f"{len(names) - len(failed)} passed, {len(failed)} failed", sep="\n")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
