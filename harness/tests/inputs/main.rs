//! The readers, seen through rules that echo every event.

mod columnar;
mod convert;
mod csv;
mod feeds;
mod jsonl;
mod merge;
mod resume;
mod tape;
mod text;
mod timing;

use std::io::{self, Read};

use followby::{EngineOptions, Output, Progress, Replay, Summary};
use followby_compiler::Compiler;
use followby_formats::{Input, JsonRows, ReadOptions, feed_schemas, order_event_schema};
use followby_kernel::{Program, Row, Sink};
use serde_json::Value;

const TICKS: &str = "create schema T(sym string, price double, qty long, side int, ok boolean);
    @name('t') select sym, price, qty, side, ok from T;";

/// What a replay gave. Each row is a JSON array of its time and its columns.
#[derive(Debug, Default)]
struct Seen {
    rows: Vec<String>,
    warnings: Vec<String>,
    error: Option<String>,
    summary: Option<Summary>,
}

impl Seen {
    #[track_caller]
    fn gives(&self, rows: &[&str]) -> &Self {
        assert_eq!(self.error, None);
        assert_eq!(self.rows, rows);
        self
    }

    #[track_caller]
    fn fails(&self, rows_before: usize, message: &str) {
        assert!(self.error.as_ref().is_some_and(|error| error.contains(message)), "expected {message:?} in {self:?}");
        assert_eq!(self.rows.len(), rows_before, "{self:?}");
    }

    #[track_caller]
    fn warns(&self, message: &str) {
        assert!(matches!(&self.warnings[..], [only] if only.contains(message)), "expected {message:?} in {self:?}");
    }
}

struct Collector {
    json: JsonRows,
    seen: Seen,
}

impl Sink for Collector {
    fn row(&mut self, row: Row<'_>) {
        let mut line = Vec::new();
        self.json.write(&mut line, &row);
        let object: Value = serde_json::from_slice(&line).unwrap();
        let keys = ["@time"].into_iter().chain(row.info().columns.iter().map(|column| column.name.as_str()));
        self.seen.rows.push(keys.map(|key| object[key].clone()).collect::<Value>().to_string());
    }
}

impl Output for Collector {
    fn warning(&mut self, text: &str) {
        self.seen.warnings.push(text.to_owned());
    }

    fn pause(&mut self, _: Progress) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn program(rules: &str) -> Program {
    let compiler = Compiler::new().schema(order_event_schema());
    let with_feeds = |_| feed_schemas().into_iter().fold(Compiler::new(), Compiler::schema).compile(rules);
    compiler.compile(rules).or_else(with_feeds).unwrap().program
}

fn replay(rules: &str, inputs: Vec<Input>, options: &ReadOptions) -> Seen {
    replay_program(&program(rules), inputs, options)
}

fn replay_program(program: &Program, inputs: Vec<Input>, options: &ReadOptions) -> Seen {
    let mut collector = Collector { json: JsonRows::new(program.rules()), seen: Seen::default() };
    match Replay::open(program, inputs, options)
        .and_then(|replay| replay.run(&EngineOptions::default(), &mut collector))
    {
        Ok(summary) => collector.seen.summary = Some(summary),
        Err(error) => collector.seen.error = Some(error.to_string()),
    }
    collector.seen
}

/// A stream that gives at most so many bytes in each read.
struct Trickle(io::Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.1);
        self.0.read(&mut buffer[..len])
    }
}

fn stream(bytes: impl AsRef<[u8]>, read_max: usize) -> Input {
    Input::from_stream("in", Trickle(io::Cursor::new(bytes.as_ref().to_vec()), read_max))
}

/// Reads the input whole, and a byte at a time, which must make no difference.
#[track_caller]
fn read_with(rules: &str, bytes: impl AsRef<[u8]>, set: impl FnOnce(&mut ReadOptions)) -> Seen {
    let mut options = ReadOptions::default();
    set(&mut options);
    let [whole, slow] = [usize::MAX, 1].map(|read_max| replay(rules, vec![stream(&bytes, read_max)], &options));
    assert_eq!((&whole.rows, &whole.warnings, &whole.error), (&slow.rows, &slow.warnings, &slow.error));
    whole
}

#[track_caller]
fn read(rules: &str, bytes: impl AsRef<[u8]>) -> Seen {
    read_with(rules, bytes, |_| {})
}

#[test]
fn an_empty_input_is_no_error() {
    for text in ["", "\n", " \r\n\n", "\u{feff}", ",,\n,,\n"] {
        assert!(read(TICKS, text).gives(&[]).warnings.is_empty());
    }
}

#[test]
fn other_formats_are_refused_by_name() {
    let samples: &[(&[u8], &str)] =
        &[(b"\xfd7zXZ\0\0\x04", "xz"), (b"\xff\xfe\0\0t\0\0\0", "UTF-32"), (b"\x01\x02\x03", "binary data")];
    for (bytes, name) in samples {
        read(TICKS, bytes).fails(0, name);
    }
}

#[test]
fn a_line_may_reach_the_limit_and_no_further() {
    let limit = followby_kernel::limits::TEXT_BYTES_MAX;
    for (first, opening, closing) in
        [("{\"@time\":0}\n", "{\"@time\":1,\"qty\":2,\"x\":\"", "\"}"), ("time,qty,x\n", "1,2,", "")]
    {
        let with_line_of = |len: usize| {
            let text = [first, opening, &"x".repeat(len - opening.len() - closing.len()), closing, "\r\n"].concat();
            replay(TICKS, vec![stream(text, usize::MAX)], &ReadOptions::default())
        };
        with_line_of(limit).gives(&["[1,null,null,2,null,null]"]);
        with_line_of(limit + 1).fails(0, "in, line 2: the line is past the limit of 16 MB");
    }
}

#[test]
fn damaged_inputs_give_rows_or_an_error_however_they_arrive() {
    let rules = format!("{TICKS} @name('o') select oid from OrderEvent;");
    let samples = [
        b"{\"@type\":\"T\",\"@time\":1,\"sym\":\"a\\u00e9\",\"x\":[{}],\"price\":-1.5e3}\n{\"@time\":2}\n".to_vec(),
        b"@type,time,sym,price,ok\r\nT,09:30:00,\"a\"\"\n\",1.5,true\r\nT,7,b,,0\n".to_vec(),
        b"34200.5,1,7,100,2238100,1\n34201,4,7,21,2238100,-1\n".to_vec(),
        feeds::itch_day().concat(),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut errors = 0;
    for round in 0..800 {
        let mut bytes = samples[round % samples.len()].clone();
        for _ in 0..random.usize(1..4) {
            let (at, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
            bytes[at] = if random.bool() { random.u8(..) } else { bytes[from] };
        }
        errors += usize::from(read(&rules, bytes).error.is_some_and(|error| error.starts_with("in")));
    }
    assert!((300..800).contains(&errors), "{errors}");
}
