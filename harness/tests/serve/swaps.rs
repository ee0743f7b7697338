//! Rule files that change while the network runs.

use std::io::Write;

use crate::rig::*;

#[test]
fn a_changed_file_is_swapped_in_and_a_broken_one_is_not() {
    let folder = Folder::line("clock = 'event'", TCP_IN, FILE_OUT);
    let server = folder.serve();
    let mut feed = server.connect("source in");
    let mut send = |n: u64| {
        writeln!(feed, "{{\"@time\":{n},\"n\":{n},\"size\":{}}}", 10 * n).unwrap();
        server.await_metric("processor_events_total", n + 1);
    };
    send(0);
    folder.append("rules.epl", "@name('twice') select 2 * n as twice from Tick;");
    server.await_log("kept 1; reset none; added `twice`; removed none");
    send(1);
    for (number, broken) in [(1, format!("{SCHEMA}select m from Tick;")), (2, String::new())] {
        folder.write("rules.epl", broken);
        server.await_metric("processor_refused_swaps_total", number);
        send(1 + number);
    }
    assert_eq!(server.metric("processor_stale"), 1.0);
    server.await_log("rules.epl:2:8");
    // The connection that is open starts to decode the new field.
    folder.write("rules.epl", "create schema Tick(n long, size long); @name('sizes') select size from Tick;");
    server.await_metric("processor_swaps_total", 2);
    send(4);
    wait_for("the gauge", || (server.metric("processor_stale") == 0.0).then_some(()));
    server.stop(0);
    let rows = folder.read("rows.jsonl");
    assert_counted(&rows, 4);
    assert_eq!((column(&rows, "twice"), column(&rows, "size")), (vec![2, 4, 6], vec![40]));
}

#[test]
fn swaps_amid_a_flood_lose_no_event() {
    let folder = Folder::line("clock = 'event'", TCP_IN, FILE_OUT);
    let server = folder.serve();
    let (mut feed, mut sent) = (server.connect("source in"), 0);
    for swap in 1..=3 {
        folder.append(
            "rules.epl",
            &format!("create schema Other{swap}(n long); @name('o{swap}') select * from Other{swap};"),
        );
        wait_for("the swap", || {
            feed.write_all(ticks(sent..sent + 500).as_bytes()).unwrap();
            sent += 500;
            (server.metric("processor_swaps_total") == f64::from(swap)).then_some(())
        });
    }
    drop(feed);
    server.await_metric("sink_rows_total", sent);
    server.stop(0);
    assert_counted(&folder.read("rows.jsonl"), sent);
}
