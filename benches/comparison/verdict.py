"""The closing table, which holds each figure against its bar, and the helpers that all the tables use."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median


@dataclass
class Verdict:
    rows: list[list[str]] = field(default_factory=list)
    errors: set[str] = field(default_factory=set)

    def at_least(self, measure: str, figure: float, bar: float, aim: float | None = None, where: str = "") -> None:
        result = "aim met" if aim is not None and figure >= aim else "bar met" if figure >= bar else "**not met**"
        shown = ratio(figure) + (f" (`{where}`)" if where else "")
        self.rows.append([measure, shown, f"{bar:g}", "" if aim is None else f"{aim:g}", result])

    def worst(self, measure: str, figures: dict[str, float], bar: float, aim: float | None = None) -> None:
        where = min(figures, key=lambda name: figures[name])
        self.at_least(measure, figures[where], bar, aim, where)

    def same_rows(self, what: str, ours: int, whose: str, theirs: int) -> None:
        if ours != theirs:
            self.errors.add(f"{what} gave {ours:,} rows, and {whose} {theirs:,}")


def ratio(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def spread(ratios: list[float]) -> str:
    return f"{ratio(median(ratios))} ({ratio(min(ratios))}-{ratio(max(ratios))})"


def millions(rates: Iterable[float]) -> str:
    rate = median(rates) / 1e6
    return f"{rate:,.{2 if rate < 10 else 1}f}"


def whole(values: Iterable[float]) -> str:
    return f"{median(values):,.0f}"


def print_table(title: str, headings: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n{title}\n")
    print(f"| {' | '.join(headings)} |")
    print("|---|" + "--:|" * (len(headings) - 1))
    for cells in rows:
        print(f"| {' | '.join(cells)} |", flush=True)
