//! The two clocks, and recordings.

use crate::rig::*;

const TIMED: &str =
    "@name('quiet') select a.n as last from pattern [every a=Tick -> (timer:interval(30 msec) and not Tick)];
    @name('beat') select count(*) as beats from pattern [every timer:interval(70 msec)];
    @name('recent') select irstream sum(n) as total from Tick#time(20 msec);";

#[test]
fn under_the_wall_clock_timers_fire_in_silence_and_the_tape_replays_to_the_same_rows() {
    let folder = Folder::line("clock = 'wall'", TCP_IN, FILE_OUT).with("processors.rules", "record = 'day.tape'");
    folder.append("rules.epl", TIMED);
    let (server, start) = (folder.serve(), std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64);
    for round in 0..3 {
        server.send(ticks(500 * round..500 * (round + 1)));
        let last = 500 * (round + 1) - 1;
        wait_for("the silence", || column(&folder.rows(1), "last").contains(&last).then_some(()));
    }
    server.stop(0);
    let rows = folder.read("rows.jsonl");
    assert_counted(&rows, 1500);
    assert!(*column(&rows, "@time").last().unwrap() > start && !column(&rows, "beats").is_empty());
    assert_eq!(folder.run("run rules.epl day.tape", 0).0, rows);

    folder.serve().stop(0);
    assert!(folder.path("day.1.tape").exists());
    assert_eq!(folder.run("run rules.epl day.tape", 0).0, rows);
}

#[test]
fn under_the_event_clock_only_events_move_it() {
    let folder = Folder::line("clock = 'event'", TCP_IN, FILE_OUT).with("processors.rules", "record = 'day.tape'");
    folder.append("rules.epl", TIMED);
    let (server, feed) = (folder.serve(), ticks(0..3) + "{\"@time\":1,\"n\":3}\n");
    server.send(&feed);
    server.await_metric("processor_late_events_total", 1);
    std::thread::sleep(std::time::Duration::from_millis(100));
    assert!(column(&folder.rows(1), "last").is_empty());
    server.send("{\"@time\":100000000}\n");
    server.stop(0);
    let rows = folder.read("rows.jsonl");
    assert_eq!(column(&rows, "last"), [3]);
    folder.write("feed.jsonl", feed + "{\"@time\":100000000}\n");
    ["feed.jsonl", "day.tape"]
        .iter()
        .for_each(|input| assert_eq!(folder.run(&format!("run rules.epl {input}"), 0).0, rows));
}
