//! Chooses a wire message's event type by its tag, and pushes the message where it lies.

use std::fmt;

use crate::engine::{Engine, Outcome};
use crate::error::RunError;
use crate::framing::{Frame, Framing, HeaderField};
use crate::layout::ByteOrder;
use crate::machine::Entrance;
use crate::row::Sink;
use crate::schema::EventType;

/// A message could not be handled in full. Except with `Run`, the engine never saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageError {
    #[non_exhaustive]
    UnknownTag {
        tag: u64,
    },
    /// The message, or the block that its header declares, ends before its tag or its layout does.
    #[non_exhaustive]
    Short {
        bytes: usize,
        needed_bytes: usize,
    },
    /// The rest of the run can't be split into messages.
    #[non_exhaustive]
    Framing {
        cause: &'static str,
    },
    Run(RunError),
}

impl fmt::Display for MessageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::UnknownTag { tag: tag @ 0x21..0x7F } => {
                write!(f, "no event type has tag {tag} ('{}')", tag as u8 as char)
            }
            Self::UnknownTag { tag } => write!(f, "no event type has tag {tag}"),
            Self::Short { bytes, needed_bytes } => write!(f, "a message has {bytes} bytes, and needs {needed_bytes}"),
            Self::Framing { cause } => f.write_str(cause),
            Self::Run(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for MessageError {}

/// What became of the messages that a [`Router`] was given. Each is counted once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RouterCounters {
    /// Given to the engine.
    pub pushed: u64,
    /// With a tag that is ignored by name, or a session's own packet.
    pub ignored: u64,
    /// With any other tag that has no event type.
    pub unknown: u64,
    /// Too short, or wrongly framed.
    pub malformed: u64,
}

#[derive(Clone, Copy, Debug)]
enum Route {
    To(EventType),
    Ignored,
    Unknown,
}

/// A sound message with a small tag, which has been counted.
pub(crate) enum Usual<'a> {
    Event(EventType, &'a [u8], Entrance),
    Ignored,
}

/// Selects each message's event type by a tag in the message. A message may be longer than its type's
/// [`Layout`](crate::Layout), whose offsets count from the message's first byte. Pushing allocates nothing.
///
/// ```
/// # use followby_kernel::{ByteOrder, EventType, Router};
/// # fn routers(enter: EventType, cancel: EventType) {
/// // OUCH: the first byte is the tag.
/// let ouch = Router::new(0, 1, ByteOrder::Big).route(b'O', enter).route(b'X', cancel).ignore(b'M');
/// // SBE: the header is the length of the root block, the template, the schema and its version.
/// let sbe = Router::new(2, 2, ByteOrder::Little).with_block_length(0, 2, 8).route(514u16, enter);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Router {
    tag: HeaderField,
    /// Where a message states the length of its fixed part, and the bytes that come before that part.
    block_length: Option<(HeaderField, usize)>,
    /// For each small tag.
    direct: Vec<Route>,
    /// The other tags, sorted.
    sparse: Vec<(u64, Route)>,
    ignores_unknown: bool,
    counters: RouterCounters,
}

/// Tags below this index a table.
const DIRECT_TAGS: u64 = 1024;

impl Router {
    /// The tag is the unsigned number in `width` bytes at `offset`.
    ///
    /// # Panics
    /// Unless `width` is 1 to 8.
    pub fn new(offset: usize, width: u8, order: ByteOrder) -> Self {
        Self {
            tag: HeaderField::new(offset, width, order),
            block_length: None,
            direct: vec![Route::Unknown; DIRECT_TAGS as usize],
            sparse: Vec::new(),
            ignores_unknown: false,
            counters: RouterCounters::default(),
        }
    }

    /// Messages with this tag are events of this type. It replaces what was said of the tag before.
    pub fn route(self, tag: impl Into<u64>, event_type: EventType) -> Self {
        self.with_route(tag.into(), Route::To(event_type))
    }

    /// Messages with this tag are only counted. They don't move the clock.
    pub fn ignore(self, tag: impl Into<u64>) -> Self {
        self.with_route(tag.into(), Route::Ignored)
    }

    /// An unknown tag is only counted, and is no error.
    pub fn ignore_unknown(self) -> Self {
        Self { ignores_unknown: true, ..self }
    }

    /// The `width` bytes at `offset`, in the tag's byte order, give the length of the fixed block that follows a header
    /// of `header_bytes`, as in SBE. A block that ends before its layout does is short, whatever follows it.
    ///
    /// # Panics
    /// Unless `width` is 1 to 8.
    pub fn with_block_length(self, offset: usize, width: u8, header_bytes: usize) -> Self {
        Self { block_length: Some((HeaderField::new(offset, width, self.tag.order), header_bytes)), ..self }
    }

    fn with_route(mut self, tag: u64, route: Route) -> Self {
        match self.sparse.binary_search_by_key(&tag, |&(tag, _)| tag) {
            _ if tag < DIRECT_TAGS => self.direct[tag as usize] = route,
            Ok(at) => self.sparse[at].1 = route,
            Err(at) => self.sparse.insert(at, (tag, route)),
        }
        self
    }

    pub fn counters(&self) -> RouterCounters {
        self.counters
    }

    /// Handles one message.
    #[inline]
    pub fn push(&mut self, engine: &mut Engine, message: &[u8], sink: &mut impl Sink) -> Result<Outcome, MessageError> {
        let (event_type, record, door) = match self.admit_usual(engine, message) {
            Some(Usual::Event(event_type, record, door)) => (event_type, record, Some(door)),
            Some(Usual::Ignored) => return Ok(Outcome::default()),
            None => {
                let Some((event_type, record)) = self.admit(engine, message)? else { return Ok(Outcome::default()) };
                (event_type, record, engine.wiring.door(event_type, record.len()))
            }
        };
        engine.push_through(door, event_type, record.into(), sink).map_err(MessageError::Run)
    }

    /// The twin of `admit`. It calls nothing, which keeps the C library's way to a door short.
    #[inline(always)]
    pub(crate) fn admit_usual<'a>(&mut self, engine: &Engine, message: &'a [u8]) -> Option<Usual<'a>> {
        let tag = self.tag.read_narrow(message)?;
        let event_type = match *self.direct.get(tag)? {
            Route::To(event_type) => event_type,
            Route::Unknown if !self.ignores_unknown => return None,
            route => return self.skip(tag as u64, route).ok().map(|()| Usual::Ignored),
        };
        let port = engine.wiring.unmoved_port(event_type)?;
        if let Some((length, header_bytes)) = &self.block_length {
            (length.read_narrow(message)? >= port.size.saturating_sub(*header_bytes)).then_some(())?;
        }
        let (record, door) = (message.get(..port.size)?, port.door(port.size)?);
        self.counters.pushed += 1;
        Some(Usual::Event(event_type, record, door))
    }

    /// Counts a message, and gives the event to push, if there is one.
    #[doc(hidden)]
    pub fn admit<'a>(
        &mut self,
        engine: &Engine,
        message: &'a [u8],
    ) -> Result<Option<(EventType, &'a [u8])>, MessageError> {
        let Some(tag) = self.tag.read(message) else { return Err(self.short(message.len(), self.tag.end())) };
        let route = if tag < DIRECT_TAGS { self.direct[tag as usize] } else { self.sparse_route(tag) };
        let Route::To(event_type) = route else { return self.skip(tag, route).map(|()| None) };
        // The engine is asked each time, since a swap may change the layout. It refuses a type that it lacks.
        let needed_bytes = engine.wiring.port(event_type).map_or(0, |port| port.size);
        let mut bytes = message.len();
        if let Some((length, header_bytes)) = self.block_length {
            let Some(block_bytes) = length.read(message) else { return Err(self.short(bytes, length.end())) };
            bytes = block_bytes.saturating_add(header_bytes as u64).min(bytes as u64) as usize;
        }
        if bytes < needed_bytes {
            return Err(self.short(bytes, needed_bytes));
        }
        self.counters.pushed += 1;
        Ok(Some((event_type, &message[..needed_bytes])))
    }

    /// Handles each message of a run, and after its rows tells `verdict` what came of it. An error in one message
    /// doesn't stop the next. If the framing breaks, `verdict` gets all the bytes that are left, with the error.
    ///
    /// Gives the number of bytes used. That is all of them, unless a stream ends within a frame: pass the rest again,
    /// with what follows.
    #[must_use = "a stream's unfinished frame must be kept"]
    pub fn push_run<S: Sink>(
        &mut self,
        engine: &mut Engine,
        framing: Framing,
        run: &[u8],
        sink: &mut S,
        mut verdict: impl FnMut(&mut S, &[u8], Result<Outcome, MessageError>),
    ) -> usize {
        let mut rest = run;
        while !rest.is_empty() {
            match framing.take(&mut rest) {
                Frame::Message(message) => {
                    let outcome = self.push(engine, message, sink);
                    verdict(sink, message, outcome);
                }
                Frame::Session => self.counters.ignored += 1,
                Frame::Unfinished => break,
                Frame::Broken(cause) => {
                    self.counters.malformed += 1;
                    verdict(sink, std::mem::take(&mut rest), Err(MessageError::Framing { cause }));
                }
            }
        }
        run.len() - rest.len()
    }

    fn sparse_route(&self, tag: u64) -> Route {
        self.sparse.binary_search_by_key(&tag, |&(tag, _)| tag).map_or(Route::Unknown, |at| self.sparse[at].1)
    }

    #[inline(always)]
    fn skip(&mut self, tag: u64, route: Route) -> Result<(), MessageError> {
        let is_unknown = matches!(route, Route::Unknown);
        *if is_unknown { &mut self.counters.unknown } else { &mut self.counters.ignored } += 1;
        if is_unknown && !self.ignores_unknown { Err(MessageError::UnknownTag { tag }) } else { Ok(()) }
    }

    #[cold]
    fn short(&mut self, bytes: usize, needed_bytes: usize) -> MessageError {
        self.counters.malformed += 1;
        MessageError::Short { bytes, needed_bytes }
    }
}
