//! MoldUDP64 as it comes off sockets, put in sequence as a capture's packets are.

use std::sync::Arc;

use super::outcome::Outcome;
use super::packet::{Feed, Packet};
use super::sequence::{Arrival, Session};
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::InputError;
use crate::itch::Itch;
use crate::live::JsonMessages;
use crate::reader::Decoder;

const NAME: &str = "a message";

enum Payload {
    Itch(Box<Itch>),
    Json(Box<JsonMessages>),
}

pub struct MoldFeed {
    sessions: Vec<Session>,
    outcome: Outcome,
    payload: Payload,
}

impl MoldFeed {
    pub fn of_itch(catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<Self, InputError> {
        Ok(Self::new(Payload::Itch(Box::new(Itch::new(catalog, options).map_err(|fault| fault.named(NAME))?))))
    }

    pub fn of_json(catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<Self, InputError> {
        Ok(Self::new(Payload::Json(Box::new(JsonMessages::new(NAME, catalog, options)?))))
    }

    fn new(payload: Payload) -> Self {
        Self { sessions: Vec::new(), outcome: Outcome::default(), payload }
    }

    /// Goes on with another catalog's types, and its chunks. After an error, it is as it was.
    pub fn rebind(&mut self, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<(), InputError> {
        match &mut self.payload {
            Payload::Itch(itch) => itch.rebind(catalog, options).map_err(|fault| fault.named(NAME)),
            Payload::Json(json) => json.rebind(catalog, options),
        }
    }

    /// Takes a datagram that came by this line, at this reading of a steady clock in nanoseconds.
    pub fn take(&mut self, datagram: &[u8], line: u64, now: u64, chunk: &mut Chunk) {
        let Some(packet) = Packet::of(Feed::Itch, datagram) else {
            return chunk.skip(|| format!("skipped a datagram of {} bytes, which is not MoldUDP64", datagram.len()));
        };
        let known = self.sessions.iter().position(|session| session.name == packet.session);
        if known.is_none() && packet.count == 0 {
            return;
        }
        let session = known.unwrap_or_else(|| Session::open(&mut self.sessions, &packet, &mut self.outcome));
        self.sessions[session].take(packet, Arrival { line, offset: 0, time: now }, &mut self.outcome);
        self.expire(now, chunk);
    }

    /// Stops waiting for the gaps that have been open too long.
    pub fn expire(&mut self, now: u64, chunk: &mut Chunk) {
        self.sessions.iter_mut().for_each(|session| session.expire(now, &mut self.outcome));
        self.decode(chunk);
    }

    /// Stops waiting for any gap.
    pub fn finish(&mut self, chunk: &mut Chunk) {
        self.sessions.iter_mut().for_each(|session| session.finish(&mut self.outcome));
        self.decode(chunk);
    }

    fn decode(&mut self, chunk: &mut Chunk) {
        while let Some((.., message)) = self.outcome.pop() {
            match &mut self.payload {
                Payload::Json(json) => json.decode(message, chunk),
                Payload::Itch(itch) => {
                    if let Err(cause) = itch.message(message, chunk) {
                        chunk.skip(|| format!("skipped a message: {cause}"));
                    }
                }
            }
        }
        // They name places in a file.
        self.outcome.warnings.clear();
    }

    /// Takes the counts of the messages that were given up for missing, and of those dropped as duplicates.
    pub fn take_counts(&mut self) -> (u64, u64) {
        (std::mem::take(&mut self.outcome.missing), self.outcome.copies.take())
    }
}
