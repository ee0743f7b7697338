//! Sources. Each decodes on its own threads, and puts chunks of events in its stream.

mod bytes;
mod file;
mod lines;
mod nats;
mod udp;

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use followby_formats::{Catalog, Input, InputError, ReadOptions, Reader};

use self::bytes::Wire;
use crate::config::{self, At, Clock, SourceKind, Tcp};
use crate::listener::Listener;
use crate::part::{Backoff, Part, Signals, connect};
use crate::stream::{Inlet, Stream};
use crate::{Error, nats::Broker};

/// What a source's threads work with.
pub struct Context<'a> {
    pub config: &'a config::Source,
    pub clock: Clock,
    pub part: &'a Arc<Part>,
    pub stream: &'a Stream,
    pub signals: &'a Arc<Signals>,
}

/// A source that has its sockets.
pub enum Source<'a> {
    File { path: &'a Path, follows: bool },
    StandardInput,
    Fifo(&'a Path),
    Listener(Listener),
    Dialler(&'a str),
    Udp(udp::Receiver),
    Nats(Broker<'a>),
}

/// How a source ended.
#[derive(Default)]
pub struct End {
    /// Where to go on from, if it can.
    pub position: Option<Vec<u8>>,
    /// It gave up on input that it could not read.
    pub has_failed: bool,
}

pub fn check_fifo(path: &At<PathBuf>) -> Result<(), Error> {
    let cause = match path.value.metadata() {
        Ok(metadata) if metadata.file_type().is_fifo() => return Ok(()),
        Ok(_) => "this is not a named pipe; use the kind `file`".to_owned(),
        Err(error) => format!("{error}; `mkfifo` makes a named pipe"),
    };
    Err(Error::new(&path.place, format!("{}: {cause}", path.value.display())))
}

/// Looks at the files that it needs, and touches no socket.
pub fn check(cx: &Context<'_>) -> Result<(), Error> {
    match &cx.config.kind {
        SourceKind::Udp { mold, .. } => udp::check(*mold, cx),
        SourceKind::File { path, follows } => file::check(path, *follows),
        SourceKind::Pipe(Some(path)) => check_fifo(path),
        SourceKind::Nats(nats) => Broker::new(nats).map(drop),
        _ => Ok(()),
    }
}

impl<'a> Source<'a> {
    pub fn open(cx: &Context<'a>) -> Result<Self, Error> {
        Ok(match &cx.config.kind {
            SourceKind::File { path, follows } => Self::File { path: &path.value, follows: *follows },
            SourceKind::Pipe(None) => Self::StandardInput,
            SourceKind::Pipe(Some(path)) => Self::Fifo(&path.value),
            SourceKind::Tcp(Tcp::Listen(listen)) => Self::Listener(Listener::bind(listen, cx.part)?),
            SourceKind::Tcp(Tcp::Connect(address)) => Self::Dialler(address),
            SourceKind::Udp { addresses, interface, mold } => {
                Self::Udp(udp::Receiver::bind(addresses, *interface, *mold, cx)?)
            }
            SourceKind::Nats(nats) => Self::Nats(Broker::new(nats)?),
        })
    }

    /// Runs until its input ends or the network stops.
    pub fn run(self, cx: &Context<'_>, position: Option<&[u8]>) -> End {
        let position = position.and_then(|json| serde_json::from_slice(json).ok());
        match self {
            Self::File { path, follows } => return file::run(cx, path, follows, position),
            Self::StandardInput => return read_standard_input(cx),
            Self::Nats(broker) => return nats::run(cx, &broker, position),
            Self::Fifo(path) => read_fifo(cx, path),
            Self::Listener(listener) => listener.serve(cx.part, &cx.signals.stop, |socket, peer| {
                if let Err(cause) = cx.read(&format!("the connection from {peer}"), socket.into(), true) {
                    cx.part.counters.errors.add(1);
                    cx.part.warn(format_args!("closed {cause}"));
                }
            }),
            Self::Dialler(address) => dial(cx, address),
            Self::Udp(receiver) => receiver.run(cx),
        }
        End::default()
    }
}

impl Context<'_> {
    fn options(&self, catalog: &Catalog) -> ReadOptions {
        let mut options = self.config.read.clone();
        let fields = catalog.types().iter().filter(|ty| ty.is_used).flat_map(|ty| &ty.schema.fields);
        options.untimed_fields = (self.clock == Clock::Wall).then(|| fields.map(|it| it.name.clone()).collect());
        options
    }

    /// Reads a socket or a pipe to its end. The error starts with the name.
    fn read(&self, name: &str, file: OwnedFd, is_socket: bool) -> Result<(), String> {
        let wire = Wire::new(file.into(), self.part.clone(), self.signals.clone());
        let input = bytes::input(self, name, wire, is_socket).map_err(|error| format!("{name}: {error}"))?;
        self.decode(input, is_socket, |inlet| inlet.send()).map_err(|error| error.to_string())
    }

    /// Decodes the input, and has `send` send each chunk, until it ends. A file also ends when the network stops.
    fn decode(&self, input: Input, is_socket: bool, mut send: impl FnMut(&mut Inlet<'_>)) -> Result<(), InputError> {
        let (mut inlet, is_file) = (Inlet::new(self.stream, self.part), input.is_file());
        let mut options = self.options(&inlet.catalog);
        options.block_bytes_max = is_socket.then_some(bytes::BLOCK_BYTES_MAX);
        let mut reader = Reader::new(input, &inlet.catalog, &options)?;
        while !(is_file && self.signals.stop.is_set()) {
            reader.wait();
            inlet.follow_types(|catalog| reader.rebind(catalog, &options));
            if !reader.fill_at_hand(&mut inlet.chunk)? {
                break;
            }
            send(&mut inlet);
        }
        Ok(())
    }
}

fn read_standard_input(cx: &Context<'_>) -> End {
    // `Stdin` has a buffer, of which a wait on its descriptor would know nothing.
    let file = io::stdin().as_fd().try_clone_to_owned().map_err(|error| format!("standard input: {error}"));
    let read = file.and_then(|file| cx.read("standard input", file, false));
    End { has_failed: read.map_err(|cause| cx.part.fail(cause)).is_err(), position: None }
}

/// Each writer in turn is an input of its own.
fn read_fifo(cx: &Context<'_>, path: &Path) {
    let open = || OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    let (name, mut backoff) = (path.display().to_string(), Backoff::new());
    // The pipe stays open between writers, or what the next has already written would be lost.
    let mut _held: Option<File> = None;
    loop {
        let read = open().and_then(|file| Ok((file.try_clone()?, file))).map_err(|error| format!("{name}: {error}"));
        let read = read.and_then(|(copy, file)| {
            _held = Some(copy);
            cx.part.set_trouble(None);
            cx.read(&name, file.into(), false)
        });
        if cx.signals.stop.is_set()
            || read.map_err(|cause| cx.part.fail(cause)).is_err() && !backoff.wait(&cx.signals.stop)
        {
            return;
        }
    }
}

fn dial(cx: &Context<'_>, address: &str) {
    let mut backoff = Backoff::new();
    loop {
        let read = connect(address).map_err(|error| error.to_string()).and_then(|socket| {
            cx.part.connected(format_args!("connected to {address}"));
            cx.read(address, socket.into(), true)
        });
        if cx.signals.stop.is_set() {
            return;
        }
        cx.part.lost(address, read.err().as_deref().unwrap_or("it closed the connection"));
        if !backoff.wait(&cx.signals.stop) {
            return;
        }
    }
}
