//! JSON Lines: one object on each line, with `@type`, `@time` and the fields in any order, or as other people write it.
//!
//! A missing field is null, and any other key is ignored.

mod envelope;
pub(crate) mod frame;
pub(crate) mod infer;
pub(crate) mod links;
pub(crate) mod nested;
pub(crate) mod objects;
pub(crate) mod scalar;
mod scan;
pub(crate) mod single;

use std::sync::Arc;

use self::frame::{Found, Frame, Framing};
use self::objects::Objects;
use self::scan::{Piece, Shape};
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::{Fault, quote};
use crate::format::Probe;
use crate::number::Token;
use crate::reader::Decoder;
use crate::source::{PADDING, Window};
use crate::text::charset::Charset;
use crate::text::survey::{Sight, Survey};

pub(crate) const NAME: &str = "JSON Lines";
/// A log's messages have no time of their own if none of so many has.
const TIMELESS_MESSAGES_MAX: u64 = 200;
const CHATTER_SHOWN_MAX: u64 = 10;

#[derive(Clone)]
pub(crate) struct JsonLines {
    framing: Framing,
    objects: Objects,
    charset: Charset,
    /// The fault that stands unless the objects to come settle a doubt.
    doubted: Option<Fault>,
    survey: Survey,
    chatter: u64,
    /// Each line has its `@time`, and so needs nothing from the one before.
    can_fork: bool,
    is_fork: bool,
}

impl JsonLines {
    pub fn new(probe: &mut Probe, framing: Framing, catalog: &Arc<Catalog>) -> Result<Self, Fault> {
        let is_native = probe.source.scan(|window| {
            window.first_line().is_some_and(|(line, _)| memchr::memmem::find(line, b"\"@time\"").is_some())
        });
        let options = &probe.options;
        Ok(Self {
            framing,
            objects: Objects::new(catalog, options, false, probe.is_live())?,
            charset: Charset::new(options.text.encoding.is_some()),
            doubted: None,
            survey: Survey::default(),
            chatter: 0,
            can_fork: is_native
                && framing == Framing::Lines
                && options.text.type_field.is_none()
                && options.time_column.is_none(),
            is_fork: false,
        })
    }

    fn add_objects(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full() && (self.doubted.is_none() || self.look_ahead(window, chunk)?) {
            let (before, framing) = (*window, self.framing);
            match self.framing.next(window)? {
                Found::Object(frame) => {
                    if let Err(cause) = self.objects.add(frame, None, chunk) {
                        self.recover(cause, frame, chunk)?;
                        if self.doubted.is_some() {
                            (*window, self.framing) = (before, framing);
                        }
                    }
                }
                Found::Chatter(text, line) => self.note_chatter(text, line, &mut chunk.warnings),
                Found::Nothing if window.is_last => {
                    chunk.warnings.extend(self.objects.all_unused());
                    break;
                }
                Found::Nothing => break,
            }
        }
        Ok(())
    }

    /// Takes a second look at an object: as another encoding, or after those to come.
    #[cold]
    fn recover(&mut self, mut cause: String, frame: Frame<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        if !self.objects.is_in_doubt()
            && let Some(padded) = self.charset.recode(&frame.padded[..frame.len])
        {
            let again = self.objects.add(Frame { padded: &padded, len: padded.len() - PADDING, ..frame }, None, chunk);
            match again {
                Ok(()) => {
                    self.charset.note_recoded(frame.line, &mut chunk.warnings);
                    return Ok(());
                }
                Err(other) => cause = other,
            }
        }
        let fault = Fault::line(frame.line, cause);
        if self.is_fork || !self.objects.is_in_doubt() {
            return Err(fault.skippable());
        }
        self.doubted = Some(fault);
        Ok(())
    }

    /// `false` means that it must wait for more bytes.
    #[cold]
    fn look_ahead(&mut self, window: &Window<'_>, chunk: &mut Chunk) -> Result<bool, Fault> {
        let (mut framing, is_logged) = (self.framing, self.framing == Framing::Logged);
        let is_done = self.survey.run(window, |ahead| match framing.next(ahead) {
            Ok(Found::Object(frame)) if self.objects.observe(frame) => Sight::Enough,
            Ok(Found::Nothing) => Sight::Nothing,
            Err(_) => Sight::Enough,
            _ if is_logged && self.objects.times.wants_first && ahead.line - window.line > TIMELESS_MESSAGES_MAX => {
                Sight::Enough
            }
            _ => Sight::More,
        });
        match self.doubted.take_if(|_| is_done) {
            Some(fault) if !self.objects.conclude(is_logged, &mut chunk.warnings) => Err(fault),
            _ => Ok(is_done),
        }
    }

    #[cold]
    fn note_chatter(&mut self, text: &[u8], line: u64, warnings: &mut Vec<String>) {
        self.chatter += 1;
        if self.chatter <= CHATTER_SHOWN_MAX {
            let more = if self.chatter == CHATTER_SHOWN_MAX { ", as any more will be" } else { "" };
            warnings
                .push(format!("line {line} is not a time and a message, so it is passed over{more}: {}", quote(text)));
        }
    }
}

#[inline(always)]
fn token<'a>(piece: &Piece, padded: &'a [u8]) -> Token<'a> {
    Token::new(padded, piece.range.start, piece.range.end)
}

#[inline(always)]
fn key_bytes<'a>(key: &Piece, padded: &'a [u8], scratch: &'a mut String) -> Result<&'a [u8], String> {
    if key.shape == Shape::Text { Ok(&padded[key.range.clone()]) } else { key.text(padded, scratch).map(str::as_bytes) }
}

impl Decoder for JsonLines {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        let known = self.is_fork.then(|| self.objects.times.lessons());
        self.add_objects(window, chunk)?;
        if known.is_some_and(|known| known != self.objects.times.lessons()) { Err(Fault::lesson()) } else { Ok(()) }
    }

    fn rebind(&mut self, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<(), Fault> {
        self.objects.rebind(catalog, options)
    }

    fn supplies(&self, _ty: usize) -> bool {
        true
    }

    fn fork(&self) -> Option<Box<dyn Decoder>> {
        self.can_fork.then(|| Box::new(Self { is_fork: true, doubted: None, ..self.clone() }) as _)
    }
}
