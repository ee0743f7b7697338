//! A NATS client, with as much of JetStream as sources and sinks need.
//!
//! The maintained client needs an async runtime, and buffers and reconnects out of sight. The protocol is a few lines
//! of text, and speaking it here lets a sink know just which rows the broker has confirmed.

mod frame;

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::frame::Frame;
pub use self::frame::Message;
use crate::Error;
use crate::config::Nats;
use crate::part::connect;
use crate::sys::{self, Latch};

/// A broker that owes an answer, and says nothing for so long, is taken for lost.
pub const PATIENCE: Duration = Duration::from_secs(10);
const READ_LEN: usize = 128 << 10;
/// The status of a request to which no one listens.
pub const NO_RESPONDERS: u16 = 503;

pub struct Broker<'a> {
    pub config: &'a Nats,
    greeting: String,
}

impl<'a> Broker<'a> {
    pub fn new(config: &'a Nats) -> Result<Self, Error> {
        let mut greeting = json!({
            "name": "followby", "lang": "rust", "version": env!("CARGO_PKG_VERSION"),
            "verbose": false, "pedantic": false, "headers": true, "no_responders": true,
        });
        if let Some(file) = &config.secret_file {
            let unreadable = |error| Error::new(&file.place, format!("cannot read {}: {error}", file.value.display()));
            let secret = std::fs::read_to_string(&file.value).map_err(unreadable)?;
            greeting[if config.user.is_some() { "pass" } else { "auth_token" }] =
                secret.trim_end_matches(['\r', '\n']).into();
        }
        if let Some(user) = &config.user {
            greeting["user"] = user.as_str().into();
        }
        Ok(Self { config, greeting: format!("CONNECT {greeting}\r\n") })
    }

    /// The latch ends the client's waits.
    pub fn connect<'l>(&self, latch: &'l Latch) -> io::Result<Client<'l>> {
        let mut client = Client {
            socket: connect(&self.config.address)?,
            latch,
            received: Vec::new(),
            start: 0,
            end: 0,
            out: Vec::new(),
            payload_max: None,
            pongs_owed: 0,
            heard: Instant::now(),
            inbox: format!("_INBOX.{}", unique_name()),
        };
        while client.payload_max.is_none() {
            client.await_more()?;
            client.next()?;
        }
        client.out.extend_from_slice(self.greeting.as_bytes());
        if self.config.is_jetstream {
            write!(client.out, "SUB {}.> inbox\r\n", client.inbox)?;
        }
        client.confirm(|_| {}).map(|()| client)
    }
}

pub fn unique_name() -> String {
    format!("{:016x}{:016x}", jiff::Timestamp::now().as_nanosecond() as u64, fastrand::u64(..))
}

pub struct Client<'l> {
    socket: TcpStream,
    latch: &'l Latch,
    received: Vec<u8>,
    /// The bytes between these are yet to be parsed.
    start: usize,
    end: usize,
    /// Sent before the next wait.
    pub out: Vec<u8>,
    payload_max: Option<usize>,
    pongs_owed: usize,
    /// When the broker last said something, or was last given something to answer.
    heard: Instant,
    /// With JetStream, it listens to every subject under this one.
    pub inbox: String,
}

impl Client<'_> {
    pub fn payload_max(&self) -> usize {
        self.payload_max.unwrap_or(0)
    }

    pub fn silence(&self) -> Duration {
        self.heard.elapsed()
    }

    /// Sends what waits, and reads once, waiting up to this long. `false` means that nothing came.
    pub fn exchange(&mut self, time: Duration) -> io::Result<bool> {
        if !self.out.is_empty() {
            self.latch.write(&self.socket, &self.out).1?;
            self.out.clear();
            self.heard = Instant::now();
        }
        if !self.latch.readable(&[self.socket.as_fd()], time) {
            if self.latch.is_set() {
                return Err(sys::out_of_time());
            }
            if self.silence() > PATIENCE {
                if self.pongs_owed > 0 {
                    return Err(no_answer());
                }
                self.ping();
            }
            return Ok(false);
        }
        self.received.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        self.received.resize(self.received.len().max(self.end + READ_LEN), 0);
        match self.socket.read(&mut self.received[self.end..]) {
            Ok(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "it closed the connection")),
            Ok(count) => (self.end, self.heard) = (self.end + count, Instant::now()),
            Err(error) if sys::is_transient(&error) => {}
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// As `exchange`, where the broker owes an answer.
    pub fn await_more(&mut self) -> io::Result<()> {
        if self.exchange(PATIENCE)? { Ok(()) } else { Err(no_answer()) }
    }

    fn ping(&mut self) {
        self.out.extend_from_slice(b"PING\r\n");
        self.pongs_owed += 1;
    }

    /// The next message among the bytes at hand. It deals with all else that the broker says.
    pub fn next(&mut self) -> io::Result<Option<Message<'_>>> {
        while let Some((frame, len)) = frame::parse(&self.received[self.start..self.end]).map_err(io::Error::other)? {
            self.start += len;
            match frame {
                Frame::Message(message) => return Ok(Some(message)),
                Frame::Ping => self.out.extend_from_slice(b"PONG\r\n"),
                Frame::Pong => self.pongs_owed = self.pongs_owed.saturating_sub(1),
                Frame::Ok => {}
                Frame::Error(text) => return Err(io::Error::other(format!("it says {text}"))),
                Frame::Info(json) => {
                    let info: Value = serde_json::from_str(json).map_err(|_| io::Error::other(frame::NOT_NATS))?;
                    if info["tls_required"] == true {
                        return Err(io::Error::other("it requires TLS, which followby does not speak"));
                    }
                    self.payload_max = Some(info["max_payload"].as_u64().unwrap_or(1 << 20) as usize);
                }
            }
        }
        Ok(None)
    }

    /// Waits until the broker has dealt with all that it was sent. Messages that come meanwhile go to `take`.
    pub fn confirm(&mut self, mut take: impl FnMut(Message<'_>)) -> io::Result<()> {
        self.ping();
        while self.pongs_owed > 0 {
            self.await_more()?;
            while let Some(message) = self.next()? {
                take(message);
            }
        }
        Ok(())
    }

    /// The answer goes to the inbox's subject `reply`.
    pub fn ask(&mut self, request: &str, reply: &str, body: &Value) -> io::Result<()> {
        let body = body.to_string();
        write!(self.out, "PUB $JS.API.{request} {}.{reply} {}\r\n{body}\r\n", self.inbox, body.len())
    }

    /// Calls JetStream's API, while nothing else is awaited.
    pub fn request(&mut self, request: &str, body: &Value) -> io::Result<Value> {
        self.ask(request, "api", body)?;
        loop {
            self.await_more()?;
            let Some(message) = self.next()? else { continue };
            if message.status == Some(NO_RESPONDERS) {
                return Err(io::Error::other("it has no JetStream"));
            }
            let answer: Value = serde_json::from_slice(message.payload).map_err(io::Error::other)?;
            return refusal(&answer).map_or(Ok(answer), Err);
        }
    }
}

pub fn no_answer() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "it does not answer")
}

pub fn no_stream(subject: &str) -> io::Error {
    io::Error::other(format!("no JetStream stream takes the subject {subject}"))
}

/// The error in an answer of JetStream's, if there is one.
pub fn refusal(answer: &Value) -> Option<io::Error> {
    answer.get("error").map(|error| io::Error::other(format!("JetStream says {}", error["description"])))
}
