//! Packet captures, pcap and pcapng, of ITCH in MoldUDP64 and of IEX's feeds.
//!
//! A frame gives a datagram, that a packet, and its session puts the packet's messages in order. Events have the
//! time in their message: the capture's clock only says how long a gap has been open.

mod frames;
mod mold;
mod outcome;
mod packet;
mod sequence;

use std::sync::Arc;

use foldhash::HashMap;
use followby_kernel::Schema;

pub(crate) use self::frames::starts;
use self::frames::{Frame, Frames};
pub use self::mold::MoldFeed;
use self::outcome::Outcome;
use self::packet::{Feed, Packet};
use self::sequence::{Arrival, Session};
use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::error::{Fault, Position};
use crate::feed::{Tally, distinct};
use crate::format::{Format, Probe};
use crate::iex::{Iex, Product};
use crate::itch::{self, Itch};
use crate::reader::Decoder;
use crate::source::Window;

const FEEDS: [Feed; 4] = [Feed::Itch, Feed::Iex(Product::Tops), Feed::Iex(Product::Deep), Feed::Iex(Product::DeepPlus)];
const LINES_MAX: usize = 4096;

fn schemas_of(feeds: &[Feed]) -> Vec<Schema> {
    distinct(feeds.iter().flat_map(|feed| match feed {
        Feed::Itch => itch::schemas(),
        Feed::Iex(product) => product.schemas(),
    }))
}

pub(crate) fn schemas() -> Vec<Schema> {
    schemas_of(&FEEDS)
}

fn no_feed(link_type: i32) -> Fault {
    Fault::whole(format!(
        "no packet of this capture (link type {link_type}) is a whole UDP datagram of ITCH 5.0 in MoldUDP64, \
         or of IEX TOPS, DEEP or DEEP+"
    ))
}

pub(crate) struct CaptureFile;

impl Format for CaptureFile {
    fn name(&self) -> &'static str {
        "pcap"
    }

    fn offered(&self) -> Vec<Schema> {
        schemas()
    }

    fn schemas(&mut self, probe: &mut Probe, sample_len: u64) -> Result<Vec<Schema>, Fault> {
        let (mut frames, mut feeds, mut link_type) = (Frames::default(), Vec::new(), None);
        let scanned = probe.source.scan_until(|window| {
            while let Some(frame) = frames.next(window)? {
                link_type = Some(frame.link_type);
                let packet = frame.datagram().and_then(|datagram| Packet::recognise(datagram.payload));
                let feed = packet.map(|packet| packet.feed).filter(|feed| !feeds.contains(feed));
                feeds.extend(feed);
            }
            Ok((window.offset > sample_len).then_some(()))
        });
        if feeds.is_empty() {
            // Otherwise a fault can wait until the events before it have been read.
            return scanned.and_then(|_| link_type.map_or(Ok(Vec::new()), |link_type| Err(no_feed(link_type))));
        }
        Ok(schemas_of(&feeds))
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        Ok(Box::new(Capture {
            catalog: catalog.clone(),
            frames: Frames::default(),
            lines: HashMap::default(),
            sessions: Vec::new(),
            outcome: Outcome::default(),
            itch: Itch::new(catalog, &probe.options)?,
            iex: Iex::new(catalog)?,
            feeds: Vec::new(),
            strangers: Tally::default(),
            link_type: None,
            has_ended: false,
            fault: None,
        }))
    }
}

struct Capture {
    catalog: Arc<Catalog>,
    frames: Frames,
    /// The feed that each line carries. On these lines, a packet that can't be read is damaged.
    lines: HashMap<u64, Feed>,
    sessions: Vec<Session>,
    outcome: Outcome,
    itch: Itch,
    iex: Iex,
    /// Those seen so far.
    feeds: Vec<Feed>,
    /// The packets of other traffic.
    strangers: Tally,
    link_type: Option<i32>,
    has_ended: bool,
    /// What ended the capture, held back until the messages before it have been decoded.
    fault: Option<Fault>,
}

impl Capture {
    fn take(&mut self, frame: &Frame<'_>) -> Result<(), Fault> {
        self.link_type = Some(frame.link_type);
        let Some((line, packet)) = self.packet(frame)? else {
            self.strangers.add(1, || format!("byte {}", frame.offset));
            return Ok(());
        };
        let is_its = |session: &Session| session.name == packet.session && session.feed == packet.feed;
        let known = self.sessions.iter().position(is_its);
        if known.is_none() && !self.feeds.contains(&packet.feed) {
            self.feeds.push(packet.feed);
        }
        if known.is_none() && packet.count == 0 {
            return Ok(());
        }
        let session = known.unwrap_or_else(|| Session::open(&mut self.sessions, &packet, &mut self.outcome));
        let arrival = Arrival { line, offset: frame.offset, time: frame.time };
        self.sessions[session].take(packet, arrival, &mut self.outcome);
        self.sessions.iter_mut().for_each(|session| session.expire(frame.time, &mut self.outcome));
        Ok(())
    }

    /// The frame's line and packet, unless it is other traffic.
    fn packet<'a>(&mut self, frame: &Frame<'a>) -> Result<Option<(u64, Packet<'a>)>, Fault> {
        let Some(datagram) = frame.datagram() else { return Ok(None) };
        let known = self.lines.get(&datagram.line).copied();
        if let Some(packet) = known.and_then(|feed| Packet::of(feed, datagram.payload)) {
            return Ok(Some((datagram.line, packet)));
        }
        match (Packet::recognise(datagram.payload), known) {
            (Some(packet), _) => {
                // A heartbeat is too plain to show what a line carries.
                if packet.count > 0 && self.lines.len() < LINES_MAX {
                    self.lines.insert(datagram.line, packet.feed);
                }
                Ok(Some((datagram.line, packet)))
            }
            (None, None) => Ok(None),
            (None, Some(feed)) => {
                let cause = match frame.is_clipped {
                    true => "was cut to the capture's snapshot length",
                    false => "is damaged: its header and its messages disagree",
                };
                let cause = format!("this packet of {} {cause}", feed.name());
                Err(Fault::at(Position::Byte(frame.offset), cause).skippable())
            }
        }
    }

    fn end(&mut self, fault: Option<Fault>) {
        self.has_ended = true;
        self.sessions.iter_mut().for_each(|session| session.finish(&mut self.outcome));
        self.outcome.report();
        self.fault = fault.or_else(|| self.link_type.filter(|_| self.feeds.is_empty()).map(no_feed));
        if self.feeds.is_empty() {
            return;
        }
        self.strangers.report("packet", "of other traffic passed over", &mut self.outcome.warnings);
        let is_used = |schema: &Schema| self.catalog.find_used(schema.name.as_bytes()).is_some();
        if let Some(wanted) = schemas().into_iter().find(is_used)
            && !schemas_of(&self.feeds).iter().any(is_used)
        {
            let feeds = self.feeds.iter().map(|feed| feed.name()).collect::<Vec<_>>().join(" and ");
            let warning = format!("rules read `{}`, but {feeds} has no events of that type", wanted.name);
            self.outcome.warnings.push(warning);
        }
    }
}

impl Decoder for Capture {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full() {
            if let Some((feed, offset, message)) = self.outcome.pop() {
                let decoded = match feed {
                    Feed::Itch => self.itch.message(message, chunk),
                    Feed::Iex(product) => self.iex.message(product, message, chunk),
                };
                decoded.map_err(|cause| Fault::at(Position::Byte(offset), cause).skippable())?;
                continue;
            }
            chunk.warnings.append(&mut self.outcome.warnings);
            if self.has_ended {
                return self.fault.take().map_or(Ok(()), Err);
            }
            match self.frames.next(window) {
                Ok(Some(frame)) => self.take(&frame)?,
                Ok(None) if window.is_last => {
                    self.end(None);
                    if let left @ 1.. = window.len() {
                        self.outcome.warnings.push(format!(
                            "the capture is truncated: its last packet, at byte {}, \
                             ends after {left} bytes and is left out",
                            window.offset
                        ));
                        window.advance(left, 0);
                    }
                }
                Ok(None) => break,
                Err(fault) => self.end(Some(fault)),
            }
        }
        Ok(())
    }

    fn supplies(&self, ty: usize) -> bool {
        self.itch.supplies(ty) || self.iex.supplies(ty)
    }
}
