//! What every source, processor and sink has: a name in the log, counters, and a state of health.

use std::fmt::Display;
use std::io::{self, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use followby_formats::printable;
use socket2::{SockRef, TcpKeepalive};

use crate::lock;
use crate::sys::Latch;

/// A feed of nothing but bad records must not flood the log.
const WARNINGS_MAX: u64 = 20;
const WARNING_PERIOD: Duration = Duration::from_secs(10);
const PAUSE_MIN: Duration = Duration::from_millis(50);
const PAUSE_MAX: Duration = Duration::from_secs(2);
const CONNECT_TIME: Duration = Duration::from_secs(3);

/// What the whole network is told from outside.
pub struct Signals {
    /// Sources end, and the rest drains.
    pub stop: Latch,
    /// The time to drain is over, so sinks wait no more.
    pub abandon: Latch,
    pub hangups: Counter,
}

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Ordering::SeqCst);
    }

    pub fn subtract(&self, count: u64) {
        self.0.fetch_sub(count, Ordering::SeqCst);
    }

    pub fn set(&self, count: u64) {
        self.0.store(count, Ordering::SeqCst);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::SeqCst)
    }
}

/// metrics.rs says what each means, and for which parts.
#[derive(Debug, Default)]
pub struct Counters {
    pub passed: Counter,
    pub ignored: Counter,
    pub bad: Counter,
    pub missed: Counter,
    pub duplicates: Counter,
    pub dropped: Counter,
    pub resent: Counter,
    pub connections: Counter,
    pub refused: Counter,
    pub disconnects: Counter,
    pub errors: Counter,
    pub swaps: Counter,
    pub refused_swaps: Counter,
    pub is_stale: Counter,
}

pub struct Part {
    pub kind: &'static str,
    pub name: String,
    pub counters: Counters,
    /// Why it is not doing its work.
    trouble: Mutex<Option<String>>,
    /// When the period began, and its warnings.
    warnings: Mutex<(Instant, u64)>,
}

/// Writes a line of the log. If standard error is closed, nobody is left to tell.
pub fn log(text: impl Display) {
    log_lines(&format!("{:.3} {}\n", jiff::Timestamp::now(), printable(&text.to_string())));
}

pub fn log_lines(lines: &str) {
    _ = io::stderr().write_all(lines.as_bytes());
}

impl Part {
    pub fn new(kind: &'static str, name: &str) -> Self {
        let (trouble, warnings) = (Mutex::default(), Mutex::new((Instant::now(), 0)));
        Self { kind, name: name.to_owned(), counters: Counters::default(), trouble, warnings }
    }

    /// As in `source east`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }

    pub fn note(&self, text: impl Display) {
        log(format_args!("{}: {text}", self.title()));
    }

    /// A warning that is never left out.
    pub fn alert(&self, text: impl Display) {
        log(format_args!("warning: {}: {text}", self.title()));
    }

    pub fn warn(&self, text: impl Display) {
        let (start, count) = &mut *lock(&self.warnings);
        if start.elapsed() > WARNING_PERIOD {
            (*start, *count) = (Instant::now(), 0);
        }
        *count += 1;
        if *count <= WARNINGS_MAX {
            self.alert(with_keys(&text.to_string()));
        } else if *count == WARNINGS_MAX + 1 {
            self.alert("for a few seconds, more warnings are left out; the counters go on");
        }
    }

    pub fn trouble(&self) -> Option<String> {
        lock(&self.trouble).clone()
    }

    pub fn set_trouble(&self, trouble: Option<String>) {
        *lock(&self.trouble) = trouble;
    }

    /// Counts an error that keeps it from its work. One that repeats is logged once.
    pub fn fail(&self, cause: impl Display) {
        let cause = with_keys(&cause.to_string());
        self.counters.errors.add(1);
        if lock(&self.trouble).replace(cause.clone()).as_ref() != Some(&cause) {
            self.warn(cause);
        }
    }

    pub fn connected(&self, text: impl Display) {
        self.set_trouble(None);
        self.counters.connections.set(1);
        self.note(text);
    }

    /// A connection has broken, or could not be made.
    pub fn lost(&self, peer: impl Display, cause: impl Display) {
        if self.counters.connections.get() == 0 {
            return self.fail(format_args!("cannot reach {peer}: {cause}"));
        }
        self.counters.connections.set(0);
        self.counters.disconnects.add(1);
        self.fail(format_args!("lost {peer}: {cause}"));
    }
}

/// Readers' messages name the options of `run`, which here are keys.
pub fn with_keys(message: &str) -> String {
    let options =
        ["type-field", "type", "time-unit", "time", "date-order", "date", "zone", "columns", "separator", "decimal"];
    options.iter().fold(message.to_owned(), |message, option| {
        message.replace(&format!(" --{option}"), &format!(" `{}`", option.replace('-', "_")))
    })
}

/// The pauses between attempts to connect, which grow until one has lasted.
pub struct Backoff {
    pause: Duration,
    attempt: Instant,
}

impl Backoff {
    pub fn new() -> Self {
        Self { pause: PAUSE_MIN, attempt: Instant::now() }
    }

    /// `false` means that the latch is set.
    pub fn wait(&mut self, latch: &Latch) -> bool {
        if self.attempt.elapsed() > PAUSE_MAX {
            self.pause = PAUSE_MIN;
        }
        let goes_on = latch.sleep(self.pause);
        (self.pause, self.attempt) = ((2 * self.pause).min(PAUSE_MAX), Instant::now());
        goes_on
    }
}

/// Looks the name up afresh, since a peer may come back at another address.
pub fn connect(address: &str) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the name has no address");
    for address in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, CONNECT_TIME) {
            // Where nothing listens on a local port, the system may pick that very port to connect from.
            Ok(socket) if socket.local_addr()? == address => failure = io::ErrorKind::ConnectionRefused.into(),
            Ok(socket) => return prepare(socket),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Makes a socket that doesn't block, sends at once, and notices a peer that has vanished.
pub fn prepare(socket: TcpStream) -> io::Result<TcpStream> {
    let keepalive = TcpKeepalive::new().with_time(Duration::from_secs(15)).with_interval(Duration::from_secs(5));
    SockRef::from(&socket).set_tcp_keepalive(&keepalive)?;
    socket.set_nodelay(true)?;
    socket.set_nonblocking(true).map(|()| socket)
}
