import datetime as dt
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc

import followby
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from support import ALL, RISE, SCHEMA, TOTAL, as_rows, command, command_rows, ticks

RULES = SCHEMA + RISE + TOTAL + ALL


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """More rows than one batch holds: a table, its file, and the command's rows."""
    folder, table = tmp_path_factory.mktemp("day"), ticks(20_000)
    pyarrow.csv.write_csv(table, folder / "day.csv")
    return table, folder / "day.csv", command_rows(folder, RULES, folder / "day.csv")


FORMS = {
    "path": lambda table, path: path,
    "str": lambda table, path: str(path),
    "table": lambda table, path: table,
    "batch": lambda table, path: table.to_batches()[0],
    "slices": lambda table, path: pa.concat_tables([table[:3], table[3:3], table[3:7001], table[7001:]]),
    "reader": lambda table, path: pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(999))),
    "pandas": lambda table, path: table.to_pandas(),
    "pandas, objects": lambda table, path: table.to_pandas().astype({"sym": object, "qty": float}),
    "pandas, categories": lambda table, path: table.to_pandas().astype({"sym": "category"}).rename(columns=str.upper),
    "pandas, time index": lambda table, path: (
        table.drop_columns("time").to_pandas().set_index(pd.to_datetime(table["time"].to_numpy()))
    ),
    "polars": lambda table, path: pl.from_arrow(table).with_columns(unread=None),
    "polars, categories": lambda table, path: pl.from_arrow(table).cast({"sym": pl.Categorical, "qty": pl.UInt32}),
    "list": lambda table, path: [table[:0], table],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_source_gives_the_commands_rows(day, form):
    table, path, expected = day
    assert len(expected["rise"]) > 1000
    assert as_rows(followby.run(RULES, FORMS[form](table, path))) == expected


def test_a_rule_with_no_rows_has_its_columns():
    tables = followby.run(SCHEMA + RISE, ticks(0))
    assert tables["rise"] == pa.schema({"@time": "int64", "sym": "string", "a": "int64", "b": "int64"}).empty_table()


def test_nested_values_reach_pandas_and_polars():
    rules = "create schema T(who Map, n int[]); @name('t') select t, n from T as t;"
    rows = followby.run(rules, pa.table({"time": [1], "who": [{"id": 7}], "n": [[1, 2]]}))["t"]
    expected = [{"@time": 1, "t.who": '{"id":7}', "t.n": "[1,2]", "n": "[1,2]"}]
    assert rows.to_pylist() == rows.to_pandas().to_dict("records") == pl.from_arrow(rows).to_dicts() == expected


def test_a_mapping_gives_each_source_its_type():
    rules = """create schema A(n int); create schema B(n int);
        @name('pair') select a.n as a, b.n as b from pattern [every a=A -[9]> b=B];"""
    a, b = pd.DataFrame({"time": [1, 3], "n": [10, 30]}), pl.DataFrame({"time": [2, 3], "n": [20, 40]})
    pairs = followby.run(rules, {"A": a, "B": b})["pair"]
    assert pairs.to_pydict() == {"@time": [2, 3], "a": [10, 30], "b": [20, 40]}
    with pytest.raises(followby.UsageError, match=r"source\[0\]: .* name one with `event_type=`"):
        followby.run(rules, [a, b])


def test_rules_come_as_a_file_or_an_image_and_may_leave_out_a_tapes_types(day, tmp_path):
    _, path, expected = day
    (tmp_path / "r.epl").write_text(RULES)
    command("compile", tmp_path / "r.epl", "-o", tmp_path / "r.image")
    command("convert", path, "--rules", tmp_path / "r.epl", "-o", tmp_path / "day.tape")
    for rules in [tmp_path / "r.epl", tmp_path / "r.image", RISE]:
        assert as_rows(followby.run(rules, tmp_path / "day.tape", only="rise")) == {"rise": expected["rise"]}
    with pytest.raises(followby.RulesError, match="give a pathlib.Path"):
        followby.run(str(tmp_path / "r.epl"), path)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"variables": {"gap": 2}, "skip": ["all"]}, ["--set", "gap=2", "--skip", "all"]),
        ({"start": dt.timedelta(milliseconds=5), "end": 9_000_000}, ["--from", "+5ms", "--to", "9000000"]),
        (
            {"time": "qty", "time_unit": "us", "only": ["rise"]},
            ["--time", "qty", "--time-unit", "us", "--only", "rise"],
        ),
    ],
)
def test_options_are_the_commands(day, tmp_path, options, flags):
    table, path, plain = day
    expected = command_rows(tmp_path, RULES, path, *flags)
    assert expected["rise"] != plain["rise"]
    assert as_rows(followby.run(RULES, table, **options)) == expected


def test_local_times_tables_and_the_end_of_the_clock():
    rules = SCHEMA + (
        "create table Limits(sym string primary key, most long);"
        "@name('over') select sum(qty - Limits[sym].most) as excess from Tick#time_batch(1 sec);"
    )
    events = pa.table({"time": [dt.datetime(1970, 1, 1, 9)], "sym": ["A"], "price": [1.0], "qty": [12]})
    limits = pd.DataFrame({"sym": ["A"], "most": [5]})
    over = followby.run(rules, events, tables={"Limits": limits}, zone="Asia/Tokyo", until="+1s")["over"]
    assert over.to_pylist() == [{"@time": 10**9, "excess": 7}]


def test_bad_rules_raise_the_compilers_message():
    with pytest.raises(followby.RulesError) as caught:
        followby.run(SCHEMA + "select prise from Tick;", ticks(1))
    assert str(caught.value).startswith("error: `Tick` has no field `prise`\n --> rules:2:8")
    assert "did you mean `price`?" in str(caught.value)


def test_bad_input_names_its_row_and_keeps_the_rows_before_it():
    events = ticks(3).set_column(3, "qty", pa.array(["1", "see --time", "3"]))
    with pytest.raises(followby.InputError, match="source, row 2: field `qty`: `see --time`") as caught:
        followby.run(SCHEMA + ALL, events)
    assert caught.value.rows["all"]["qty"].to_pylist() == [1]
    with pytest.warns(followby.FollowbyWarning) as warned:
        assert followby.run(SCHEMA + ALL, events, on_error="skip")["all"]["qty"].to_pylist() == [1, 3]
    assert (str(warned[-1].message), warned[-1].filename) == ("bad records skipped: 1", __file__)


def test_events_out_of_order_get_a_warning():
    events = pa.table({"time": [1, 3, 2], "sym": ["A"] * 3, "price": [1.0] * 3, "qty": [1, 3, 2]})
    with pytest.warns(followby.FollowbyWarning, match="late events, .*: 1; `sort=` or `reorder=`"):
        followby.run(SCHEMA + ALL, events)
    with pytest.warns(followby.FollowbyWarning, match="late events dropped: 1"):
        assert len(followby.run(SCHEMA + ALL, events, late="drop")["all"]) == 2
    for options in [{"sort": True}, {"reorder": dt.timedelta(seconds=1)}]:
        assert followby.run(SCHEMA + ALL, events, **options)["all"]["qty"].to_pylist() == [1, 2, 3]


def test_the_memory_limit_names_the_rule(day):
    with pytest.raises(followby.LimitError, match="rule `hog` reached the memory limit of 256K"):
        followby.run(SCHEMA + "@name('hog') select irstream * from Tick#keepall;", day[0], memory=256 << 10)


@pytest.mark.parametrize(
    ("source", "options", "kind", "message"),
    [
        ("missing.csv", {}, followby.InputError, "missing.csv: cannot open it"),
        (pa.table({"n": [1]}), {}, followby.InputError, "`time=` names the time column"),
        (pa.chunked_array([[1]]), {}, followby.InputError, "source: this is not a table"),
        (pd.DataFrame({"time": [1, 2], "sym": [1, "A"]}), {}, followby.InputError, "column sym"),
        ({"time": [1]}, {}, TypeError, "must be a path, or a table .* not int"),
        (None, {}, TypeError, "not NoneType"),
        ([], {"sepparator": ";"}, TypeError, "there is no option 'sepparator'"),
        (ticks(1), {"late": "never"}, followby.UsageError, "late='never': the choices are keep"),
        (ticks(1), {"zone": "Mars"}, followby.UsageError, "IANA"),
        (ticks(1), {"only": ["rize"]}, followby.UsageError, "`only=`: there is no rule `rize`"),
        (ticks(1), {"only": []}, followby.UsageError, "names no rule"),
        (ticks(1), {"memory": "1G"}, followby.UsageError, "whole number"),
        (ticks(1), {"variables": {"gaps": 1}}, followby.UsageError, "the choices are `gap`"),
        (ticks(1), {"variables": {"gap": "1"}}, followby.UsageError, "whose type is `double`"),
        (ticks(1), {"tables": {"T": ticks(1)}}, followby.UsageError, "there is no table `T`"),
    ],
)
def test_misuse_is_named(source, options, kind, message):
    with pytest.raises(kind, match=message):
        followby.run(RULES, source, **options)


def test_a_reader_runs_on_the_callers_thread_and_its_fault_is_reported():
    threads = []

    def batches():
        threads.append(threading.current_thread())
        yield from ticks(2).to_batches()
        raise RuntimeError("the cursor has closed")

    with pytest.raises(followby.InputError, match="the cursor has closed") as caught:
        followby.run(SCHEMA + ALL, pa.RecordBatchReader.from_batches(ticks(0).schema, batches()))
    assert (threads, len(caught.value.rows["all"])) == ([threading.current_thread()], 2)


def test_rows_that_are_handed_over_during_a_long_run_keep_their_order(day):
    def slowly():
        for batch in day[0].to_batches(9000):
            time.sleep(0.15)
            yield batch

    assert as_rows(followby.run(RULES, pa.RecordBatchReader.from_batches(day[0].schema, slowly()))) == day[2]


def test_no_python_object_is_made_for_an_event_or_a_row(day):
    followby.run(RULES, day[0][:10])
    tracemalloc.start()
    try:
        assert len(followby.run(RULES, day[0])["all"]) == 20_000
        assert tracemalloc.get_traced_memory()[1] < 60_000
    finally:
        tracemalloc.stop()


def run_script(script, *args):
    """In a process of its own, since a fault would hang it."""
    prelude = f"import followby, os, signal, sys, threading\nRULES = {SCHEMA + ALL!r}\n"
    return subprocess.run([sys.executable, "-c", prelude + script, *args], timeout=120, check=False).returncode


def test_the_gil_is_released_and_ctrl_c_stops_a_run(tmp_path):
    """Only another thread of Python's can feed the run, and it never ends its input."""
    os.mkfifo(tmp_path / "pipe")
    script = """
def feed():
    with open(sys.argv[1], "w") as pipe:
        pipe.write("time,sym,price,qty\\n" + "1,A,1.0,1\\n" * 100_000)
        os.kill(os.getpid(), signal.SIGINT)
        while True:
            pipe.write("1,A,1.0,1\\n" * 1000)

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.excepthook = lambda broken_pipe: None
threading.Thread(target=feed, daemon=True).start()
try:
    followby.run(RULES, sys.argv[1])
except KeyboardInterrupt:
    os._exit(signal.SIGINT)
"""
    assert run_script(script, tmp_path / "pipe") == signal.SIGINT
