//! One network publishes to a broker of the test's own, and another subscribes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::rig::*;

const EVENT: &str = "clock = 'event'\nsnapshot = 'state'";

struct Broker {
    folder: Folder,
    port: u16,
    process: Option<Process>,
}

impl Broker {
    fn new(settings: &str) -> Self {
        let folder = Folder::new();
        folder.write("settings", settings);
        let mut broker = Self { folder, port: 0, process: None };
        broker.start();
        broker
    }

    /// On the port that it had, if any.
    fn start(&mut self) {
        let port = if self.port == 0 { "-1".to_owned() } else { self.port.to_string() };
        let mut command = Command::new("nats-server");
        command.args([
            "--config",
            "settings",
            "--addr",
            "127.0.0.1",
            "--port",
            &port,
            "--jetstream",
            "--store_dir",
            ".",
        ]);
        command.current_dir(self.folder.path("")).stdout(Stdio::null());
        self.process =
            Some(Process(command.stderr(std::fs::File::create(self.folder.path("log")).unwrap()).spawn().unwrap()));
        let log =
            wait_for("the broker", || Some(self.folder.read("log")).filter(|log| log.contains("Server is ready")));
        let address = log.split_once("client connections on 127.0.0.1:").unwrap().1;
        self.port = address.lines().next().unwrap().parse().unwrap();
    }

    fn stop(&mut self, signal: &str) {
        let mut process = self.process.take().unwrap();
        process.signal(signal);
        process.0.wait().unwrap();
    }

    fn make_stream(&self) {
        let (mut socket, body) = (connect(self.port), r#"{"name":"ticks","subjects":["ticks"]}"#);
        let request = format!("PUB $JS.API.STREAM.CREATE.ticks answer {}\r\n{body}\r\n", body.len());
        write!(socket, "CONNECT {{\"verbose\":false}}\r\nSUB answer 1\r\n{request}").unwrap();
        let answer = BufReader::new(socket).lines().map(Result::unwrap).find(|line| line.starts_with('{')).unwrap();
        assert!(!answer.contains("error"), "{answer}");
    }

    /// The publisher, and the subscriber.
    fn networks(&self, keys: &str) -> [Folder; 2] {
        let end = format!("kind = 'nats'\nconnect = {}\nsubject = 'ticks'\n{keys}", self.port);
        [Folder::line(EVENT, TCP_IN, &end), Folder::line(EVENT, &end, FILE_OUT)]
    }
}

#[test]
#[ignore = "it needs nats-server"]
fn with_jetstream_restarts_of_the_broker_and_of_the_reader_lose_and_repeat_nothing() {
    const EVENTS: u64 = 60_000;
    let mut broker = Broker::new("");
    broker.make_stream();
    let [from, to] = broker.networks("jetstream = true");
    let (publisher, mut subscriber) = (from.serve(), to.serve());
    let mut feed = publisher.connect("source in");
    for round in 0..3 {
        let first = round * EVENTS / 3;
        feed.write_all(ticks(first..first + EVENTS / 4).as_bytes()).unwrap();
        publisher.await_metric("sink_rows_total", first + 1);
        broker.stop("INT");
        feed.write_all(ticks(first + EVENTS / 4..first + EVENTS / 3).as_bytes()).unwrap();
        wait_for("bad health", || publisher.get("/health").contains("sink out: ").then_some(()));
        broker.start();
        if round == 1 {
            subscriber.stop(0);
            subscriber = to.serve();
        }
    }
    publisher.await_metric("sink_rows_total", EVENTS);
    to.rows(EVENTS as usize);
    assert!(publisher.get("/health").starts_with("HTTP/1.1 200") && publisher.metric("sink_disconnects_total") >= 3.0);
    [publisher, subscriber].into_iter().for_each(|server| _ = server.stop(0));
    assert_counted(&to.read("rows.jsonl"), EVENTS);
}

#[test]
#[ignore = "it needs nats-server"]
fn without_it_both_ends_come_back_after_a_crash_and_count_it() {
    let mut broker = Broker::new("");
    let [from, to] = broker.networks("");
    let (publisher, subscriber) = (from.serve(), to.serve());
    for round in 0..2 {
        subscriber.await_metric("source_connections", 1);
        publisher.send(ticks(1000 * round..1000 * (round + 1)));
        publisher.await_metric("sink_rows_total", 1000 * (round + 1));
        to.rows(1000 * (round as usize + 1));
        broker.stop("KILL");
        subscriber.await_metric("source_disconnects_total", round + 1);
        publisher.await_metric("sink_disconnects_total", round + 1);
        broker.start();
    }
    [publisher, subscriber].into_iter().for_each(|server| _ = server.stop(0));
    assert_counted(&to.read("rows.jsonl"), 2000);
}

#[test]
#[ignore = "it needs nats-server"]
fn a_wrong_password_and_a_missing_stream_are_named_and_the_rows_wait() {
    let broker = Broker::new("authorization { user: desk, password: opensesame }");
    let [from, _] = broker.networks("jetstream = true\nuser = 'desk'\npassword_file = 'secret'");
    let from = from.edit("http", "drain_timeout = '50ms'\nhttp");
    for (secret, trouble) in [("wrong", "Authorization Violation"), ("opensesame\n", "no JetStream stream takes")] {
        from.write("secret", secret);
        let publisher = from.serve();
        publisher.send(ticks(0..1));
        wait_for(trouble, || publisher.get("/health").contains(trouble).then_some(()));
        let log = publisher.stop(0);
        assert!(log.contains("rows left in the snapshot") && !log.contains("opensesame"), "{log}");
    }
}
