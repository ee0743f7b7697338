//! Sinks. Each takes rows from its queue only while it can send them, and tries again until they have gone.
//!
//! Every row ends as sent, as dropped, or in the snapshot.

mod file;
mod nats;
mod tcp;
mod udp;

use std::io;
use std::time::Duration;

use crate::Error;
use crate::config::{self, SinkKind, Tcp};
use crate::listener::Listener;
use crate::nats::{Broker, unique_name};
use crate::part::{Backoff, Part, Signals};
use crate::source::check_fifo;
use crate::stream::{Queues, Rows, Taken};

/// How often a link with no rows is looked after.
const TEND_PERIOD: Duration = Duration::from_millis(200);
const SAVED_BYTES_MAX: usize = 256 << 20;

pub struct Context<'a> {
    pub part: &'a Part,
    pub queues: &'a Queues<Rows>,
    pub reader: usize,
    pub signals: &'a Signals,
    /// There is a snapshot for the rows that it cannot send in time.
    pub can_save: bool,
}

/// Rows that have left the queue, and have not yet gone.
struct Batch<'a> {
    text: Vec<u8>,
    start: usize,
    /// That of the first, counted from 1 since the network started.
    number: u64,
    part: &'a Part,
}

fn count_rows(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// The length of the whole rows among these bytes.
fn whole_len(text: &[u8]) -> usize {
    memchr::memrchr(b'\n', text).map_or(0, |end| end + 1)
}

impl Batch<'_> {
    fn text(&self) -> &[u8] {
        &self.text[self.start..]
    }

    /// Each without its line end.
    fn rows(&self) -> impl Iterator<Item = &[u8]> {
        let (text, mut start) = (self.text(), 0);
        memchr::memchr_iter(b'\n', text).map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
    }

    /// So many of the first bytes have gone. A row that they end within has not.
    fn sent(&mut self, bytes: usize) {
        let len = whole_len(&self.text()[..bytes]);
        let rows = count_rows(&self.text()[..len]);
        (self.start, self.number) = (self.start + len, self.number + rows);
        self.part.counters.passed.add(rows);
    }

    /// Gives up on the first row, which is too long for this.
    fn drop_first(&mut self, carrier: &str) {
        let len = self.rows().next().map_or(0, <[u8]>::len);
        (self.start, self.number) = (self.start + len + 1, self.number + 1);
        self.part.counters.dropped.add(1);
        self.part.warn(format_args!("dropped a row of {len} bytes, which is too long for {carrier}"));
    }

    /// Adds what the queue has within this time. `false` means that the stream has closed.
    fn take(&mut self, cx: &Context<'_>, time: Duration) -> bool {
        self.text.drain(..std::mem::take(&mut self.start));
        let mut parcels = Vec::new();
        let taken = cx.queues.take(cx.reader, &mut parcels, time);
        parcels.into_iter().for_each(|parcel| self.text.extend_from_slice(parcel.cargo.lines(parcel.items)));
        !matches!(taken, Taken::Closed { .. })
    }
}

/// An open way out. After an error, another is opened.
trait Link {
    /// Sends some of the rows, or all.
    fn send(&mut self, batch: &mut Batch<'_>) -> io::Result<()>;

    /// Looks after itself between batches. `false` means that it has waited a moment, and still has nowhere to send.
    fn tend(&mut self) -> io::Result<bool> {
        Ok(true)
    }

    fn close(&mut self) {}
}

/// A sink that has its listener.
pub enum Sink<'a> {
    Subscribers(Listener),
    Nats(Broker<'a>),
    Other(&'a SinkKind),
}

#[derive(Default)]
pub struct End {
    /// For the snapshot.
    pub unsent: Vec<u8>,
    /// Rows were dropped, since the time to drain ran out.
    pub has_lost: bool,
}

/// Looks at the files that it needs, and touches no socket.
pub fn check(config: &config::Sink) -> Result<(), Error> {
    match &config.kind {
        SinkKind::File(path) => file::check(path),
        SinkKind::Pipe(Some(path)) => check_fifo(path),
        SinkKind::Nats(nats) => Broker::new(nats).map(drop),
        _ => Ok(()),
    }
}

impl<'a> Sink<'a> {
    pub fn open(config: &'a config::Sink, part: &Part) -> Result<Self, Error> {
        Ok(match &config.kind {
            SinkKind::Tcp(Tcp::Listen(listen)) => Self::Subscribers(Listener::bind(listen, part)?),
            SinkKind::Nats(nats) => Self::Nats(Broker::new(nats)?),
            other => Self::Other(other),
        })
    }

    /// Its peer's name, and a link to it. `session` sets this run's rows apart from those of any other.
    fn link<'l>(&'l self, cx: &'l Context<'l>, session: &'l str) -> (String, io::Result<Box<dyn Link + 'l>>) {
        fn boxed<'l>(link: impl Link + 'l) -> Box<dyn Link + 'l> {
            Box::new(link)
        }
        match self {
            Self::Subscribers(listener) => {
                ("its subscribers".to_owned(), Ok(boxed(tcp::Subscribers::new(listener, cx))))
            }
            Self::Nats(broker) => {
                (broker.config.address.clone(), nats::Publisher::open(broker, session, cx).map(boxed))
            }
            Self::Other(SinkKind::File(path)) => {
                (path.value.display().to_string(), file::Appender::open(&path.value, cx).map(boxed))
            }
            Self::Other(SinkKind::Pipe(path)) => {
                let path = path.as_ref().map(|path| path.value.as_path());
                let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
                (name, file::Pipe::open(path, cx).map(boxed))
            }
            Self::Other(SinkKind::Tcp(Tcp::Connect(address))) => {
                (address.clone(), tcp::Peer::open(address, cx).map(boxed))
            }
            Self::Other(SinkKind::Udp(config)) => {
                (config.address.clone(), udp::Sender::open(config, session).map(boxed))
            }
            Self::Other(SinkKind::Tcp(Tcp::Listen(_)) | SinkKind::Nats(_)) => unreachable!("`open` takes these"),
        }
    }

    /// Runs until its stream has closed and all is sent, or the time to drain is over.
    pub fn run(self, cx: &Context<'_>, unsent: Vec<u8>) -> End {
        let mut batch = Batch { text: unsent, start: 0, number: 1, part: cx.part };
        let (session, mut backoff, abandon) = (unique_name(), Backoff::new(), &cx.signals.abandon);
        let is_standard_output = matches!(self, Self::Other(SinkKind::Pipe(None)));
        loop {
            let (peer, link) = self.link(cx, &session);
            let result = link.and_then(|mut link| {
                match self {
                    Self::Subscribers(_) => {}
                    // It may yet refuse the rows, and would then look well at each attempt.
                    _ if !batch.text().is_empty() && cx.part.trouble().is_some() => {
                        link.tend()?;
                        link.send(&mut batch)?;
                        cx.part.connected(format_args!("writes to {peer}"));
                    }
                    _ => cx.part.connected(format_args!("writes to {peer}")),
                }
                pump(&mut *link, &mut batch, cx)
            });
            match result {
                Ok(()) => return End::default(),
                Err(error) if is_standard_output && error.kind() == io::ErrorKind::BrokenPipe => {
                    cx.signals.stop.set();
                    return End { has_lost: false, ..give_up(batch, cx) };
                }
                Err(_) if abandon.is_set() => return give_up(batch, cx),
                Err(error) => cx.part.lost(peer, error),
            }
            if is_done(&batch, cx) || !backoff.wait(abandon) {
                return give_up(batch, cx);
            }
        }
    }
}

fn is_done(batch: &Batch<'_>, cx: &Context<'_>) -> bool {
    batch.text().is_empty() && cx.queues.is_finished(cx.reader)
}

fn pump(link: &mut dyn Link, batch: &mut Batch<'_>, cx: &Context<'_>) -> io::Result<()> {
    while !is_done(batch, cx) {
        if cx.signals.abandon.is_set() {
            return Err(crate::sys::out_of_time());
        }
        if !link.tend()? {
            continue;
        }
        // After a wait for rows, the link is tended again before they go.
        if batch.text().is_empty() {
            batch.take(cx, TEND_PERIOD);
        } else {
            link.send(batch)?;
        }
    }
    link.close();
    Ok(())
}

/// Empties the queue until the stream closes, so that those upstream can end.
fn give_up(mut batch: Batch<'_>, cx: &Context<'_>) -> End {
    let (room, mut unsent, mut lost) = (if cx.can_save { SAVED_BYTES_MAX } else { 0 }, Vec::new(), 0);
    loop {
        let text = batch.text();
        let kept = if lost > 0 { 0 } else { whole_len(&text[..text.len().min(room - unsent.len())]) };
        unsent.extend_from_slice(&text[..kept]);
        lost += count_rows(&text[kept..]);
        batch.start = batch.text.len();
        if !batch.take(cx, TEND_PERIOD) {
            break;
        }
    }
    cx.part.counters.dropped.add(lost);
    if !unsent.is_empty() {
        cx.part.note(format_args!("rows left in the snapshot, for the next start: {}", count_rows(&unsent)));
    }
    End { unsent, has_lost: lost > 0 }
}
