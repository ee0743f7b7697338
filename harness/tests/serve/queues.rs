//! What each policy does behind a sink that takes nothing for a while.

use std::io::{Read, Write};
use std::thread;

use crate::rig::*;

const EVENTS: u64 = 200_000;

fn stalled(policy: &str) -> Folder {
    let queue = format!("capacity = 1000\nwhen_full = '{policy}'");
    Folder::line("clock = 'event'", TCP_IN, TCP_IN)
        .with("streams.events", "capacity = 1000")
        .with("streams.rows", &queue)
}

#[test]
fn block_holds_the_sender_up_and_loses_nothing() {
    let folder = stalled("block");
    let server = folder.serve();
    let mut sender = server.connect("source in");
    let sending = thread::spawn(move || sender.write_all(ticks(0..EVENTS).as_bytes()).unwrap());
    wait_for("a full queue", || (server.metric("stream_blocked_seconds_total") > 0.2).then_some(()));
    assert!(server.metric("processor_events_total") < (EVENTS / 2) as f64);
    assert_counted(&read_lines(server.connect("sink out"), EVENTS), EVENTS);
    sending.join().unwrap();
    assert_eq!(server.metric("stream_dropped_total"), 0.0);
    server.stop(0);
}

#[test]
fn the_other_policies_keep_one_end_and_count_the_rest() {
    for (policy, kept) in [("drop_oldest", EVENTS - 1000..EVENTS), ("drop_newest", 0..1000)] {
        let folder = stalled(policy);
        let server = folder.serve();
        server.send(ticks(0..EVENTS));
        server.await_metric("stream_dropped_total", EVENTS - 1000);
        let (mut reader, mut rows) = (server.connect("sink out"), String::new());
        server.await_metric("sink_rows_total", 1000);
        let log = server.stop(0);
        reader.read_to_string(&mut rows).unwrap();
        assert_eq!(column(&rows, "n"), Vec::from_iter(kept), "{policy}");
        assert!(log.contains(&format!("stream_dropped_total{{stream=\"rows\",reader=\"out\"}} {}\n", EVENTS - 1000)));
    }
}
