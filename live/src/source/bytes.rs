//! A socket or a pipe as an input: its reads end when the network stops, and what it may hold is limited.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use followby_formats::Input;

use super::Context;
use super::lines::Lines;
use crate::part::{Part, Signals};
use crate::sys;

pub const BLOCK_BYTES_MAX: usize = 16 << 20;
/// After a stop, so much more is read, which is more than two sockets' buffers hold; and so long is waited, in all.
const GRACE_BYTES: usize = 16 << 20;
const GRACE_TIME: Duration = Duration::from_millis(100);
const HEAD_LEN: u64 = 8;
/// How the tape, ITCH, DBN and FIX begin. Their decoders hold one message or one block at a time.
const FRAMED: [&[u8]; 4] = [b"\x89FBYTAP\n", b"\0", b"DBN", b"8=FIX"];
/// Formats that are not lines, though they begin with text.
const NOT_LINES: [&[u8]; 3] = [b"8=FIX", b"PAR1", b"ARROW1"];

pub struct Wire {
    file: File,
    part: Arc<Part>,
    signals: Arc<Signals>,
    grace_bytes: usize,
    grace_time: Duration,
    has_ended: bool,
}

impl Wire {
    pub fn new(file: File, part: Arc<Part>, signals: Arc<Signals>) -> Self {
        Self { file, part, signals, grace_bytes: GRACE_BYTES, grace_time: GRACE_TIME, has_ended: false }
    }

    /// `false` means that no more is to be read.
    fn wait(&mut self) -> bool {
        self.signals.stop.readable(&[self.file.as_fd()], Duration::MAX);
        if !self.signals.stop.is_set() {
            return true;
        }
        let start = Instant::now();
        let is_ready = sys::readable(self.file.as_fd(), self.grace_time);
        self.grace_time = self.grace_time.saturating_sub(start.elapsed());
        if is_ready && (self.grace_bytes == 0 || self.signals.abandon.is_set()) {
            self.part.counters.errors.add(1);
            self.part.alert("stopped reading from a sender that had more to send");
            return false;
        }
        is_ready
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.has_ended && self.wait() {
            match self.file.read(buffer) {
                Ok(0) => break,
                Ok(count) if self.signals.stop.is_set() => {
                    self.grace_bytes = self.grace_bytes.saturating_sub(count);
                    return Ok(count);
                }
                Err(error) if sys::is_transient(&error) => {}
                result => return result,
            }
        }
        self.has_ended = true;
        Ok(0)
    }
}

/// Waits for the first bytes, which tell whether it is lines of text.
pub fn input(
    cx: &Context<'_>,
    name: &str,
    mut bytes: impl Read + Send + 'static,
    is_socket: bool,
) -> io::Result<Input> {
    let mut head = Vec::new();
    bytes.by_ref().take(HEAD_LEN).read_to_end(&mut head)?;
    let begins = |marks: &[&[u8]]| marks.iter().any(|mark| head.starts_with(mark));
    let is_text = head.iter().all(|byte| *byte >= b' ' || b"\t\r\n".contains(byte))
        && str::from_utf8(&head).err().is_none_or(|error| error.error_len().is_none());
    if is_text && !begins(&NOT_LINES) {
        let closes_itself = matches!(head.trim_ascii_start(), [b'{' | b'[' | b'<', ..]);
        let lines =
            Lines::new(Cursor::new(head).chain(bytes), cx.config.line_bytes_max, closes_itself, cx.part.clone());
        return Ok(Input::from_stream(name, lines));
    }
    if is_socket && !begins(&FRAMED) {
        // Compressed and columnar data can ask for any amount of memory.
        return Err(io::Error::other("a socket takes lines of UTF-8, the tape, ITCH, DBN or FIX, and none compressed"));
    }
    Ok(Input::from_stream(name, Cursor::new(head).chain(bytes)))
}
