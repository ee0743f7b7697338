import datetime as dt
import decimal
import math
from concurrent.futures import ThreadPoolExecutor

import followby
import numpy as np
import pandas as pd
import pytest
from support import ALL, RISE, SCHEMA, TOTAL, as_rows, ticks

SILENT = "@name('silent') select a.sym as sym from pattern [every a=Tick -> timer:interval(1 sec) and not Tick];"


def watching(rules, *names, **options):
    engine, rows = followby.Engine(rules, **options), []
    for name in names:
        engine.on(name, rows.append)
    return engine, rows


def test_pushing_gives_the_rows_of_a_run():
    engine, rows = watching(SCHEMA + RISE + TOTAL, "rise")
    for event in ticks(1000).to_pylist():
        engine.push("Tick", event["time"], event)
    expected = as_rows(followby.run(SCHEMA + RISE + TOTAL, ticks(1000)))["rise"]
    assert rows == [{"@rule": "rise", **row} for row in expected]


def test_timers_fire_when_the_clock_is_moved():
    engine, rows = watching(SCHEMA + SILENT, "silent", zone="Asia/Tokyo")
    assert (engine.clock, engine.next_deadline) == (None, None)
    engine.push("Tick", dt.datetime(1970, 1, 1, 9), {"sym": "A"})
    assert (engine.clock, engine.next_deadline, rows) == (0, 10**9, [])
    engine.advance(pd.Timestamp(10**9 + 1, tz="UTC"))
    assert (engine.clock, rows) == (10**9 + 1, [{"@rule": "silent", "@time": 10**9, "sym": "A"}])


def test_variables_start_and_change():
    rules = SCHEMA + "create variable long least = 0; @name('big') select qty from Tick(qty >= least);"
    engine, rows = watching(rules, "big", variables={"least": 2})
    for qty in [1, 2, 3, 4]:
        engine.push("Tick", 0, {"qty": qty})
        if qty == 2:
            engine.set_variable("least", np.int64(4))
    assert [row["qty"] for row in rows] == [2, 4]
    with pytest.raises(followby.UsageError, match="1.5 doesn't fit the variable `least`"):
        engine.set_variable("least", 1.5)


def test_values_go_in_and_come_out_as_pythons():
    rules = """create schema Who(name string); create schema T(x double, y double, n long[], who Who, more Map, on_ boolean);
        @name('t') select irstream t from T#length(1) as t;"""
    engine, rows = watching(rules, "t")
    fields = {"y": decimal.Decimal("0.1"), "n": np.arange(2), "who": {"name": 'a"\n😀'}, "more": {"k": [None, 1.5]}}
    engine.push("T", np.int64(1), {**fields, "x": -math.inf, "on_": np.True_, "undeclared": 1})
    engine.push("T", 2, {"x": math.nan})
    first = {**fields, "x": -math.inf, "y": 0.1, "n": [0, 1], "on_": True}
    assert rows[0] == {"@rule": "t", "@time": 1, "t": first}
    assert math.isnan(rows[1]["t"]["x"])
    assert rows[2] == {"@rule": "t", "@time": 2, "@removed": True, "t": first}


def test_ids_and_causes():
    rules = "create schema M(n int); @name('c') select a.n as a, b.n as b from pattern [every a=M => b=M];"
    engine, rows = watching(rules, "c")
    engine.push("M", 0, {"n": 1}, id="request")
    engine.push("M", 0, {"n": 2})
    engine.push("M", 0, {"n": 3}, causes=["request"])
    assert [(row["a"], row["b"]) for row in rows] == [(1, 3)]


@pytest.mark.parametrize(
    ("time", "fields", "kind", "message"),
    [
        (5, {"qty": 1.5}, followby.InputError, "field `qty`"),
        (5, {"qty": 1 << 70}, followby.InputError, "field `qty`"),
        (5, {"sym": object()}, followby.InputError, "no field can hold"),
        (5, {"sym": "\ud800"}, followby.InputError, "field `sym`"),
        (1 << 70, {}, followby.InputError, "`@time`"),
        (5.0, {}, TypeError, "an int of nanoseconds or a datetime"),
    ],
)
def test_a_bad_event_leaves_no_trace(time, fields, kind, message):
    engine, rows = watching(SCHEMA + TOTAL, "total")
    with pytest.raises(kind, match=message):
        engine.push("Tick", time, {"qty": 100, **fields})
    engine.push("Tick", 1, {"qty": 1})
    assert rows == [{"@rule": "total", "@time": 1, "qty": 1}]


def test_misspelt_names_are_reported():
    engine = followby.Engine(SCHEMA + ALL)
    with pytest.raises(followby.UsageError, match="no rule `al`"):
        engine.on("al", print)
    with pytest.warns(followby.FollowbyWarning, match="no event type `Tock`") as warned:
        engine.push("Tock", 7, {})
    assert (engine.clock, warned[0].filename) == (7, __file__)
    with pytest.raises(TypeError, match="no option 'sort'"):
        followby.Engine(SCHEMA + ALL, sort=True)


def test_a_callback_may_push_and_rows_stay_in_order():
    engine, rows = followby.Engine(SCHEMA + ALL + TOTAL), []
    engine.on("all", lambda row: row["qty"] == 1 and engine.push("Tick", 0, {"qty": 10}))
    engine.on("total", rows.append)
    engine.push("Tick", 0, {"qty": 1})
    assert [row["qty"] for row in rows] == [1, 11]


def test_rows_outlast_a_callback_that_raises():
    engine, rows = watching(SCHEMA + ALL + TOTAL, "total")
    engine.on("all", lambda row: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        engine.push("Tick", 0, {"qty": 1})
    assert rows == []
    engine.advance(0)
    assert [row["qty"] for row in rows] == [1]


def test_a_rule_that_halts_raises_and_the_others_go_on():
    engine, rows = watching(SCHEMA + "@name('hog') @cap(1 KB, stop) select irstream * from Tick#keepall;" + ALL, "all")
    with pytest.raises(followby.LimitError, match="rule `hog`"):
        for qty in range(1000):
            engine.push("Tick", 0, {"qty": qty})
    engine.push("Tick", 0, {"qty": qty + 1})
    assert [row["qty"] for row in rows] == list(range(qty + 2))


def test_a_rules_first_loss_gets_a_warning():
    engine = followby.Engine(SCHEMA + "@name('hog') @cap(1 KB, drop_oldest) select irstream * from Tick#keepall;")

    def flood():
        for qty in range(200):
            engine.push("Tick", 0, {"qty": qty})

    with pytest.warns(followby.FollowbyWarning, match="rule `hog` reached its cap") as warned:
        flood()
    assert len(warned) == 1


def test_threads_take_turns():
    engine, rows = watching(SCHEMA + "@name('n') select count(*) as n from Tick;", "n")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: engine.push("Tick", 0, {}), range(2000)))
    assert [row["n"] for row in rows] == list(range(1, 2001))
