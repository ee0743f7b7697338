//! Events from a NATS subject.
//!
//! With JetStream, each connection makes a consumer of its own that starts after the last message taken. So the
//! position lives in the network's snapshot, beside the state that those messages made, and the broker keeps nothing.

use std::io::{self, Write};
use std::time::Duration;

use followby_formats::{JsonMessages, ReadOptions};
use serde_json::{Value, json};

use super::{Context, End};
use crate::nats::{Broker, Client, PATIENCE, no_answer, no_stream};
use crate::part::Backoff;
use crate::stream::Inlet;

/// How soon a stop is noticed.
const LOOK_PERIOD: Duration = Duration::from_millis(100);
const PULL_MESSAGES: usize = 1024;
const PULL_TIME: Duration = Duration::from_secs(2);
/// How long the broker keeps a consumer that has stopped pulling.
const CONSUMER_LIFE: Duration = Duration::from_secs(60);
/// The statuses of a pull that has found no more.
const PULL_ENDED: [u16; 2] = [404, 408];

#[derive(Default)]
struct Position {
    /// A stream's name and time of creation, since one that is made again numbers its messages afresh.
    stream: String,
    /// That of the last message taken.
    sequence: u64,
}

struct Subscriber<'a> {
    cx: &'a Context<'a>,
    broker: &'a Broker<'a>,
    inlet: Inlet<'a>,
    options: ReadOptions,
    decoder: JsonMessages,
    position: Position,
}

pub fn run(cx: &Context<'_>, broker: &Broker<'_>, position: Option<Value>) -> End {
    let inlet = Inlet::new(cx.stream, cx.part);
    let options = cx.options(&inlet.catalog);
    let decoder = JsonMessages::new("a message", &inlet.catalog, &options).expect("the stream has the source's type");
    let position = position
        .and_then(|it| Some(Position { stream: it["stream"].as_str()?.into(), sequence: it["sequence"].as_u64()? }));
    let mut subscriber = Subscriber { cx, broker, inlet, options, decoder, position: position.unwrap_or_default() };
    let (config, mut backoff) = (broker.config, Backoff::new());
    loop {
        let result = broker.connect(&cx.signals.abandon).and_then(|mut client| {
            if config.is_jetstream { subscriber.pull(&mut client) } else { subscriber.subscribe(&mut client) }
        });
        subscriber.inlet.send();
        if result.map_err(|error| cx.part.lost(&config.address, error)).is_ok() || !backoff.wait(&cx.signals.stop) {
            break;
        }
    }
    let Position { stream, sequence } = subscriber.position;
    let position = config.is_jetstream.then(|| json!({ "stream": stream, "sequence": sequence }));
    End { position: position.map(|position| position.to_string().into_bytes()), has_failed: false }
}

impl Subscriber<'_> {
    /// Sends what has been decoded, and reads on. `false` means that nothing came.
    fn exchange(&mut self, client: &mut Client<'_>) -> io::Result<bool> {
        self.inlet.send();
        let has_come = client.exchange(LOOK_PERIOD)?;
        self.inlet.follow_types(|catalog| self.decoder.rebind(catalog, &self.options));
        Ok(has_come)
    }

    fn subscribe(&mut self, client: &mut Client<'_>) -> io::Result<()> {
        let config = self.broker.config;
        write!(client.out, "SUB {} events\r\n", config.subject)?;
        client.confirm(|message| self.decoder.decode(message.payload, &mut self.inlet.chunk))?;
        self.cx.part.connected(format_args!("subscribed to {} at {}", config.subject, config.address));
        while !self.cx.signals.stop.is_set() {
            self.exchange(client)?;
            while let Some(message) = client.next()? {
                self.decoder.decode(message.payload, &mut self.inlet.chunk);
            }
        }
        client.out.extend_from_slice(b"UNSUB events\r\n");
        client.confirm(|message| self.decoder.decode(message.payload, &mut self.inlet.chunk))
    }

    /// Makes a consumer, and gives the request that pulls from it.
    fn make_consumer(&mut self, client: &mut Client<'_>) -> io::Result<String> {
        let (subject, part) = (&self.broker.config.subject, self.cx.part);
        let names = client.request("STREAM.NAMES", &json!({ "subject": subject }))?;
        let name = match names["streams"].as_array().map(Vec::as_slice) {
            Some([Value::String(name)]) => name,
            Some([_, _, ..]) => return Err(io::Error::other(format!("several JetStream streams take {subject}"))),
            _ => return Err(no_stream(subject)),
        };
        let info = client.request(&format!("STREAM.INFO.{name}"), &json!({}))?;
        let [first, last] = ["first_seq", "last_seq"].map(|key| info["state"][key].as_u64().unwrap_or(0));
        let stream = format!("{name} {}", info["created"].as_str().unwrap_or_default());
        if stream != self.position.stream || last < self.position.sequence {
            if !self.position.stream.is_empty() {
                part.alert(format_args!("the stream {name} is not the one that it was, and is read from its start"));
            }
            self.position = Position { stream, sequence: first.saturating_sub(1) };
        }
        if let missed @ 1.. = first.saturating_sub(self.position.sequence + 1) {
            part.counters.missed.add(missed);
            part.alert(format_args!("the stream {name} has discarded {missed} messages that were not yet read"));
            self.position.sequence = first - 1;
        }
        let config = json!({
            "deliver_policy": "by_start_sequence", "opt_start_seq": self.position.sequence + 1,
            "filter_subject": subject, "ack_policy": "none", "inactive_threshold": CONSUMER_LIFE.as_nanos() as u64,
        });
        let made =
            client.request(&format!("CONSUMER.CREATE.{name}"), &json!({ "stream_name": name, "config": config }))?;
        Ok(format!("CONSUMER.MSG.NEXT.{name}.{}", made["name"].as_str().unwrap_or_default()))
    }

    fn pull(&mut self, client: &mut Client<'_>) -> io::Result<()> {
        let (config, pull) = (self.broker.config, self.make_consumer(client)?);
        self.cx.part.connected(format_args!("subscribed to {} at {}", config.subject, config.address));
        let (mut awaited, mut delivered) = (0, 0);
        while !self.cx.signals.stop.is_set() {
            if awaited == 0 {
                awaited = PULL_MESSAGES;
                client.ask(&pull, "pull", &json!({ "batch": awaited, "expires": PULL_TIME.as_nanos() as u64 }))?;
            }
            // The broker ends each pull in time, unless it has forgotten the consumer.
            if !self.exchange(client)? && client.silence() > PATIENCE / 2 {
                return Err(no_answer());
            }
            while let Some(message) = client.next()? {
                match (message.status, numbers(message.reply)) {
                    (_, Some((sequence, number))) if number == delivered + 1 => {
                        self.decoder.decode(message.payload, &mut self.inlet.chunk);
                        (self.position.sequence, delivered) = (sequence, number);
                        awaited = awaited.saturating_sub(1);
                    }
                    (Some(status), None) if PULL_ENDED.contains(&status) => awaited = 0,
                    (Some(status), None) => return Err(io::Error::other(format!("a pull has the status {status}"))),
                    _ => return Err(io::Error::other("its messages came out of sequence")),
                }
            }
        }
        Ok(())
    }
}

/// A message's number in its stream and among its consumer's, from the subject that would acknowledge it.
fn numbers(reply: &str) -> Option<(u64, u64)> {
    let words = reply.strip_prefix("$JS.ACK.")?.split('.');
    // A longer form has a domain and an account first.
    let skipped = if words.clone().count() > 7 { 5 } else { 3 };
    let mut numbers = words.skip(skipped).map(|word| word.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}
