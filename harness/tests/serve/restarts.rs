//! SIGTERM drains and saves a snapshot, from which the next start goes on.

use std::fs;

use crate::rig::*;

const SAVED: &str = "clock = 'event'\nsnapshot = 'state'\ndrain_timeout = '100ms'";

#[test]
fn the_rules_go_on_with_their_state() {
    let folder = Folder::line(SAVED, TCP_IN, FILE_OUT).edit("100ms", "1m");
    for numbers in [0..1000, 1000..1500] {
        let server = folder.serve();
        server.send(ticks(numbers));
        assert!(server.stop(0).contains("saved the snapshot"));
    }
    assert_counted(&folder.read("rows.jsonl"), 1500);
}

#[test]
fn a_file_goes_on_where_it_stopped() {
    let folder = Folder::line(SAVED, "kind = 'file'\npath = 'feed'\nfollow = true", FILE_OUT).edit("100ms", "1m");
    for numbers in [0..30_000, 30_000..30_010, 30_010..60_000] {
        folder.append("feed", &ticks(numbers));
        folder.serve().stop(0);
    }
    let server = folder.serve();
    folder.rows(60_000);
    server.stop(0);
    assert_counted(&folder.read("rows.jsonl"), 60_000);
}

#[test]
fn rows_that_found_no_reader_wait_in_the_snapshot() {
    let folder = Folder::line(SAVED, TCP_IN, TCP_IN);
    let server = folder.serve();
    server.send(ticks(0..70));
    server.await_metric("processor_events_total", 70);
    assert!(server.stop(0).contains("rows left in the snapshot, for the next start: 70"));
    let server = folder.serve();
    server.send(ticks(70..80));
    assert_counted(&read_lines(server.connect("sink out"), 80), 80);
    server.stop(0);
}

#[test]
fn with_no_snapshot_they_are_counted_as_dropped() {
    let folder = Folder::line(SAVED, TCP_IN, TCP_IN).edit("snapshot = 'state'", "");
    let server = folder.serve();
    server.send(ticks(0..70));
    server.await_metric("processor_events_total", 70);
    assert!(server.stop(4).contains("followby_sink_dropped_rows_total{sink=\"out\"} 70\n"));
}

#[test]
fn a_damaged_snapshot_is_refused_and_left_alone() {
    let folder = Folder::line(SAVED, TCP_IN, FILE_OUT);
    folder.serve().stop(0);
    let mut bytes = fs::read(folder.path("state")).unwrap();
    bytes[20] ^= 1;
    folder.write("state", &bytes);
    assert!(folder.run("serve network.toml", 2).1.contains("state: this snapshot is damaged"));
    assert_eq!(fs::read(folder.path("state")).unwrap(), bytes);
}
