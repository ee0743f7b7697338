//! Files, pipes and TCP, as sources and as sinks; and the monitor's port.

use std::fs;
use std::io::{Read, Write};
use std::process::Command;

use crate::rig::*;

const EVENT: &str = "clock = 'event'";

#[test]
fn the_pricing_example_quotes_the_mean_and_is_the_manuals() {
    let network = include_str!("../../../examples/pricing/network.toml");
    assert!(include_str!("../../../docs/live.md").contains(network.split_once('\n').unwrap().1));
    let folder = Folder::new();
    folder.write(
        "network.toml",
        ["9100", "9001", "9002"].iter().fold(network.to_owned(), |it, port| it.replace(port, "0")),
    );
    folder.write("rules.epl", include_str!("../../../examples/pricing/rules.epl"));
    let mut server = folder.serve();
    server.connect("source east").write_all(b"{\"sym\":\"KELP\",\"price\":10}\n").unwrap();
    server.connect("source west").write_all(b"sym,price\nWREN,40\nKELP,11\n").unwrap();
    let row = read_lines(server.process.0.stdout.as_mut().unwrap(), 1);
    assert!(row.starts_with("{\"@rule\":\"mean\"") && row.ends_with("\"sym\":\"KELP\",\"price\":10.5}\n"), "{row}");
    server.stop(0);
}

#[test]
fn a_file_gives_the_rows_of_run() {
    let folder = Folder::line(EVENT, "kind = 'file'\npath = 'demo.itch'", "kind = 'pipe'");
    folder.run("demo --keep . --events 30000", 0);
    fs::rename(folder.path("surveillance.epl"), folder.path("rules.epl")).unwrap();
    let expected = folder.run("run rules.epl demo.itch", 0).0;
    assert!(!expected.is_empty());
    assert_eq!(folder.run("serve network.toml", 0).0, expected);
}

#[test]
fn connections_may_each_have_their_own_format() {
    let folder = Folder::line(EVENT, TCP_IN, FILE_OUT);
    folder.write("more.jsonl", ticks(3000..6000));
    folder.run("convert more.jsonl --rules rules.epl -o more.tape", 0);
    let csv = (1000..3000).fold("time,n\n".to_owned(), |text, n| text + &format!("{n},{n}\n"));
    let server = folder.serve();
    for (bytes, count) in [
        (ticks(0..1000).into_bytes(), 1000),
        (csv.into_bytes(), 3000),
        (fs::read(folder.path("more.tape")).unwrap(), 6000),
    ] {
        server.send(bytes);
        assert_counted(&folder.rows(count), count as u64);
    }
    server.stop(0);
}

#[test]
fn bad_and_long_lines_are_counted_and_cost_no_other() {
    let folder = Folder::line(EVENT, TCP_IN, FILE_OUT).with("sources.in", "max_line = 100");
    let server = folder.serve();
    let long = format!("{{\"@time\":2,\"n\":{}7}}\n", " ".repeat(300_000));
    server.send([&ticks(0..2), "{\"@time\":2,\"n\":\"many\"}\n{\"@time\n", &long, &ticks(2..4)].concat());
    assert_counted(&folder.rows(4), 4);
    server.await_metric("source_events_total", 4);
    assert_eq!(server.metric("source_bad_records_total"), 3.0);
    assert!(server.stop(0).contains("a line of more than 100 bytes; see `max_line`"));
}

#[test]
fn connections_past_the_limit_are_refused() {
    let folder = Folder::line(EVENT, TCP_IN, FILE_OUT).with("sources.in", "max_connections = 1");
    let server = folder.serve();
    let mut first = server.connect("source in");
    server.await_metric("source_connections", 1);
    assert_eq!(server.connect("source in").read(&mut [0]).unwrap(), 0);
    server.await_metric("source_refused_connections_total", 1);
    first.write_all(ticks(0..3).as_bytes()).unwrap();
    assert_counted(&folder.rows(3), 3);
    assert!(server.stop(0).contains("source in: listening on 127.0.0.1:"));
}

#[test]
fn lost_connections_are_made_again() {
    let ((feed, feed_port), (client, client_port)) = (listen(), listen());
    let dial = |port| format!("kind = 'tcp'\nconnect = {port}");
    let folder = Folder::line(EVENT, &dial(feed_port), &dial(client_port));
    let (server, mut rows) = (folder.serve(), String::new());
    for round in 0..3 {
        // The sink has seen the last connection go, since it has made this one.
        let reader = client.accept().unwrap().0;
        feed.accept().unwrap().0.write_all(ticks(10 * round..10 * round + 10).as_bytes()).unwrap();
        rows += &read_lines(reader, 10);
    }
    assert_counted(&rows, 30);
    server.await_metric("source_disconnects_total", 3);
    server.await_metric("sink_disconnects_total", 3);
    server.stop(0);
}

#[test]
fn every_subscriber_gets_every_row() {
    let folder = Folder::line(EVENT, TCP_IN, TCP_IN);
    let server = folder.serve();
    let subscribers = [server.connect("sink out"), server.connect("sink out")];
    server.await_metric("sink_connections", 2);
    server.send(ticks(0..100));
    subscribers.into_iter().for_each(|socket| assert_counted(&read_lines(socket, 100), 100));
    server.stop(0);
}

#[test]
fn standard_input_ends_the_network() {
    let folder = Folder::line(EVENT, "kind = 'pipe'", FILE_OUT);
    let mut server = folder.serve();
    server.process.0.stdin.take().unwrap().write_all(ticks(0..50).as_bytes()).unwrap();
    server.end(0);
    assert_counted(&folder.read("rows.jsonl"), 50);
}

#[test]
fn named_pipes_take_one_writer_after_another() {
    let folder = Folder::line(EVENT, "kind = 'pipe'\npath = 'in'", "kind = 'pipe'\npath = 'out'");
    assert!(Command::new("mkfifo").args([folder.path("in"), folder.path("out")]).status().unwrap().success());
    let server = folder.serve();
    [0..5, 5..9].into_iter().for_each(|numbers| folder.append("in", &ticks(numbers)));
    assert_counted(&read_lines(fs::File::open(folder.path("out")).unwrap(), 9), 9);
    server.stop(0);
}

#[test]
fn both_files_can_be_rotated() {
    let folder = Folder::line(EVENT, "kind = 'file'\npath = 'feed'\nfollow = true", FILE_OUT);
    let (server, all) = (folder.serve(), ticks(0..6));
    for part in [&all[..25], &all[25..]] {
        folder.append("feed", part);
        folder.rows(1);
    }
    let first = folder.rows(6);
    fs::rename(folder.path("rows.jsonl"), folder.path("rows.old")).unwrap();
    server.process.signal("HUP");
    wait_for("a new file", || folder.path("rows.jsonl").exists().then_some(()));
    fs::rename(folder.path("feed"), folder.path("feed.old")).unwrap();
    folder.append("feed", &ticks(6..9));
    assert_counted(&(first + &folder.rows(3)), 9);
    server.stop(0);
}

#[test]
fn rows_go_by_their_routes_and_on_to_other_processors() {
    let folder = Folder::line(EVENT, "kind = 'file'\npath = 'feed'", FILE_OUT)
        .with("processors.rules", "routes = { Odd = 'odd' }\nset = { least = 2 }");
    folder.append("network.toml", "[streams.odd]\n[processors.sums]\nrules = 'sums.epl'\nfrom = 'odd'\nto = 'rows'\n");
    folder.append("rules.epl", "create variable int least = 0; @name('Odd') select n from Tick(n % 2 = 1, n > least);");
    folder.write("sums.epl", "create schema Odd(n long); @never @name('sum') select sum(n) as total from Odd;");
    folder.write("feed", ticks(0..8));
    folder.run("serve network.toml", 1);
    assert_counted(&folder.read("rows.jsonl"), 8);
    assert_eq!(column(&folder.read("rows.jsonl"), "total"), [3, 8, 15]);
}

#[test]
fn health_names_a_halted_rule_and_the_others_go_on() {
    let folder = Folder::line(EVENT, TCP_IN, FILE_OUT);
    folder.append("rules.epl", "@name('a \"hog\"') @cap(4 KB, stop) select sum(n) as all_n from Tick#keepall;");
    let server = folder.serve();
    assert!(server.get("/health").starts_with("HTTP/1.1 200") && server.get("/other").starts_with("HTTP/1.1 404"));
    server.send(ticks(0..5000));
    server.await_metric("rule_halted", 1);
    let health = server.get("/health");
    assert!(health.starts_with("HTTP/1.1 503") && health.contains("rule `a \"hog\"` is halted"), "{health}");
    assert!(server.get("/metrics").contains("followby_rule_halted{processor=\"rules\",rule=\"a \\\"hog\\\"\"} 1\n"));
    server.stop(4);
    assert_counted(&folder.read("rows.jsonl"), 5000);
}

#[test]
fn the_manual_lists_just_the_metrics_that_there_are() {
    let manual = include_str!("../../../docs/live.md").split_once("| Of each |").unwrap().1;
    let mut listed = Vec::new();
    for row in manual.lines().filter(|line| line.starts_with("| `")) {
        let [_, part, counters, gauges, _] = row.split('|').collect::<Vec<_>>()[..] else { panic!("{row}") };
        for (cell, ending) in [(counters, "_total"), (gauges, "")] {
            let names = cell.split('`').skip(1).step_by(2);
            listed.extend(names.map(|name| format!("followby_{}{name}{ending}", part.trim_matches([' ', '`']))));
        }
    }
    let folder = Folder::line(EVENT, TCP_IN, FILE_OUT);
    let page = folder.serve().get("/metrics");
    let mut served: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()).collect();
    served.sort_unstable();
    listed.sort_unstable();
    assert_eq!(served, listed);
}
