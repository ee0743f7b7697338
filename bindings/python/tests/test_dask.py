import os
import signal
from pathlib import Path

import followby
import followby.dask
import pandas as pd
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from followby.dask import _task
from support import ALL, RISE, SCHEMA, TOTAL, command, command_rows, in_any_order, ticks

KEYED = SCHEMA + RISE + ALL


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster, Client(cluster) as it:
        yield it


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"day {number}.csv" for number in range(8)]
    for number, path in enumerate(paths):
        pyarrow.csv.write_csv(ticks(5000 if number == 0 else 600, seed=number), path)
    return paths


def assert_rows_of_single_runs(results, rules, files, *flags):
    singles = [(path, command_rows(path.parent, rules, path, *flags)) for path in files]
    assert set(results) == set(singles[0][1])
    for rule in results:
        expected = [{"@file": str(path), **row} for path, rows in singles for row in rows[rule]]
        got = results[rule].to_pylist()
        assert in_any_order(got) == in_any_order(expected)
        assert [(row["@file"], row["@time"]) for row in got] == [(row["@file"], row["@time"]) for row in expected]


def every_part(results):
    return sorted(map(str, results.folder.parent.rglob("*.parquet")))


def listed_parts(results):
    return sorted(path for rule in results for path in results.parts(rule))


@pytest.mark.parametrize(("shards", "tasks"), [(None, 8), (3, 24)])
def test_eight_files_give_the_rows_of_eight_single_runs(client, files, tmp_path, shards, tasks):
    results = followby.dask.run(KEYED, files, client, output=tmp_path / "out", shards=shards)
    assert (results.tasks, results.skipped, results.unsharded) == (tasks, 0, {})
    assert len(results.parts("rise")) == tasks
    assert_rows_of_single_runs(results, KEYED, files)


def die_in_a_write(flag):
    """On each worker. The first to come to its fifth part writes half of it, and is killed."""
    write_table, writes = pq.write_table, []

    def write_or_die(rows, file, **options):
        write_table(rows, file, **options)
        writes.append(file.name)
        if len(writes) == 5:
            pq.write_table = write_table
            try:
                os.close(os.open(flag, os.O_CREAT | os.O_EXCL))
            except FileExistsError:
                return
            file.truncate(file.tell() // 2)
            os.kill(os.getpid(), signal.SIGKILL)

    pq.write_table = write_or_die


def test_a_worker_that_is_killed_midway_loses_and_repeats_no_row(client, files, tmp_path):
    before = set(client.run(os.getpid).values())
    client.run(die_in_a_write, str(tmp_path / "died"))
    results = followby.dask.run(KEYED, files, client, output=tmp_path / "out", shards=2)
    client.wait_for_workers(2, timeout=120)
    assert (tmp_path / "died").exists()
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert_rows_of_single_runs(results, KEYED, files)
    assert every_part(results) == listed_parts(results)


def test_a_rerun_does_only_what_is_missing_damaged_or_changed(client, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = followby.dask.run(KEYED, [path.name for path in files], client, shards=2)
    written = {path: os.stat(path).st_mtime_ns for path in listed_parts(first)}
    again = followby.dask.run(KEYED, files, client)
    assert (again.tasks, again.skipped, again.folder.parent) == (16, 16, tmp_path / "followby-results")
    assert {path: os.stat(path).st_mtime_ns for path in listed_parts(again)} == written

    parts = first.parts("rise")
    os.remove(parts[0])
    os.truncate(parts[2], 100)
    manifest = Path(parts[4]).with_name("_manifest.json")
    manifest.write_text(manifest.read_text().replace('"rise"', '"rose"'))
    pyarrow.csv.write_csv(ticks(700, seed=99), files[7])
    mended = followby.dask.run(KEYED, files, client, shards=2)
    assert (mended.tasks, mended.skipped) == (16, 11)
    assert_rows_of_single_runs(mended, KEYED, files)

    os.remove(parts[0])
    recut = followby.dask.run(KEYED, files, client, shards=3)
    assert (recut.tasks, recut.skipped) == (17, 14)
    assert_rows_of_single_runs(recut, KEYED, files)
    assert every_part(recut) == listed_parts(recut)


def test_other_rules_options_or_tables_are_another_job(client, files, tmp_path):
    rules = SCHEMA + "create table L(sym string primary key, n long); @name('n') select L[sym].n as n from Tick;" + RISE

    def job(rules=rules, n=1, **options):
        tables = {"L": pd.DataFrame({"sym": ["A"], "n": [n]})}
        results = followby.dask.run(rules, files[1:3], client, output=tmp_path, tables=tables, **options)
        assert set(results["n"]["n"].to_pylist()) == {n, None}
        return results.skipped

    assert [job(), job(rules + ALL), job(n=2), job(variables={"gap": 1}), job(end="+1ms")] == [0] * 5
    assert [job(), job(variables={"gap": 1.0}, memory=1 << 30)] == [2, 2]


def test_a_sweep_labels_each_row_with_its_values(client, files, tmp_path):
    rules = KEYED + "create variable string tag = ''; @name('tag') select tag from Tick(qty = 0);"
    sweep = {"gap": [1, 2.5], "tag": ["x", "../y"]}
    results = followby.dask.run(rules, files[1:3], client, output=tmp_path / "out", sweep=sweep, shards=2)
    assert results["rise"].column_names == ["@file", "@gap", "@tag", "@time", "sym", "a", "b"]
    assert results["tag"]["tag"].to_pylist() == results["tag"]["@tag"].to_pylist() == ["x", "../y"] * 4
    expected = [
        {"@file": str(path), "@gap": gap, "@tag": tag, **row}
        for path in files[1:3]
        for gap in [1.0, 2.5]
        for row in command_rows(tmp_path, rules, path, "--set", f"gap={gap}")["rise"]
        for tag in sweep["tag"]
    ]
    assert in_any_order(results["rise"].to_pylist()) == in_any_order(expected)
    points = [{"tag": "x", "gap": 2.5}, {"gap": 100, "tag": "x"}]
    more = followby.dask.run(rules, files[1:3], client, output=tmp_path / "out", sweep=points, shards=2)
    assert (more.tasks, more.skipped, set(more["rise"]["@gap"].to_pylist())) == (8, 4, {2.5})
    none = followby.dask.run(rules, files[1:3], client, output=tmp_path / "out", sweep=points[1:])
    assert (none["rise"], none.parts("rise")) == (results["rise"].schema.empty_table(), [])


@pytest.mark.parametrize(("rules", "tasks"), [(SCHEMA + TOTAL, 1), (KEYED + TOTAL, 2)])
def test_a_rule_that_cannot_be_sharded_runs_whole_and_says_why(client, files, tmp_path, rules, tasks):
    with pytest.warns(followby.FollowbyWarning, match="rule `total` runs whole: ") as warned:
        results = followby.dask.run(rules, files[0], client, output=tmp_path / "out")
    assert (results.tasks, list(results.unsharded)) == (tasks, ["total"])
    (tmp_path / "r.epl").write_text(rules)
    assert results.unsharded["total"] in str(warned[0].message)
    assert results.unsharded["total"] in " ".join(command("explain", tmp_path / "r.epl").split())
    assert_rows_of_single_runs(results, rules, files[:1])


def test_a_bad_file_raises_once_the_others_are_done(client, files, tmp_path):
    files[2].write_text("time,sym,price,qty\n2,A,1.0,1\n3,A,cheap,2\n")
    with pytest.raises(followby.InputError, match="day 2.csv, line 3: .*`cheap`"):
        followby.dask.run(KEYED, files, client, output=tmp_path / "out")
    files[2].write_text("time,sym,price,qty\n2,A,1.0,1\n1,A,3.0,2\n")
    for skipped in [7, 8]:
        with pytest.warns(followby.FollowbyWarning, match="day 2.csv: late events"):
            assert followby.dask.run(KEYED, files, client, output=tmp_path / "out").skipped == skipped


def set_held_bytes_max(count):
    _task.HELD_BYTES_MAX = count


def test_many_rows_make_several_parts_whatever_the_rules_are_called(client, tmp_path):
    rules = SCHEMA + "@name('../a b') select t from Tick as t; @name('../a_b') select qty, null as none from Tick;"
    pq.write_table(ticks(40_000), tmp_path / "day.parquet")
    client.run(set_held_bytes_max, 1)
    try:
        results = followby.dask.run(rules, tmp_path / "day.parquet", client, output=tmp_path / "out", shards=1)
    finally:
        client.run(set_held_bytes_max, _task.HELD_BYTES_MAX)
    assert every_part(results) == listed_parts(results)
    for rule, rows in followby.run(rules, tmp_path / "day.parquet").items():
        assert len(results.parts(rule)) == 3
        assert results[rule].drop_columns("@file") == rows


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"rules": SCHEMA + "select prise from Tick;"}, followby.RulesError, "no field `prise`"),
        ({"files": []}, followby.UsageError, "no files"),
        ({"files": ["missing.csv"]}, followby.InputError, "missing.csv: cannot open it"),
        ({"files": ["."]}, followby.InputError, "not a plain file"),
        ({"sweep": {"gaps": [1]}}, followby.UsageError, "no variable"),
        ({"sweep": {"gap": [1, "x"]}}, followby.UsageError, "doesn't fit"),
        ({"sweep": {"gap": 1}}, followby.UsageError, "a list of values"),
        ({"sweep": {"gap": []}}, followby.UsageError, "no combination"),
        ({"sweep": {"gap": [1, 1.0]}}, followby.UsageError, "twice"),
        ({"sweep": {"file": [1]}}, followby.UsageError, "`@file` is taken"),
        ({"sweep": [{"gap": 1}, {}]}, followby.UsageError, "the same variables"),
        ({"shards": 0}, followby.UsageError, "above 0"),
        ({"output": "s3://bucket/rows"}, followby.UsageError, "not URLs"),
    ],
)
def test_misuse_is_found_before_any_task_starts(files, tmp_path, change, kind, message):
    with pytest.raises(kind, match=message):
        followby.dask.run(**{"rules": KEYED, "files": files, "client": None, "output": tmp_path / "out", **change})
    assert not (tmp_path / "out").exists()
