//! Lets only whole lines through, and none that is too long. Each that it holds back counts as a bad record.

use std::io::{self, Read};
use std::sync::Arc;

use crate::part::Part;

const READ_LEN: usize = 128 << 10;

pub struct Lines<R> {
    inner: R,
    len_max: usize,
    /// A cut line of JSON or XML is malformed, but a cut line of CSV would pass for whole.
    closes_itself: bool,
    part: Arc<Part>,
    buffer: Vec<u8>,
    /// The bytes from `start` to `sound` can go, and those from there to `end` await their line's end.
    start: usize,
    sound: usize,
    end: usize,
    is_skipping: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(inner: R, len_max: usize, closes_itself: bool, part: Arc<Part>) -> Self {
        Self { inner, len_max, closes_itself, part, buffer: Vec::new(), start: 0, sound: 0, end: 0, is_skipping: false }
    }

    fn reject(&self, why: &str) {
        self.part.counters.bad.add(1);
        self.part.warn(format_args!("skipped {why}"));
    }

    /// Looks at what is held, once all that was sound has gone.
    fn sift(&mut self) {
        loop {
            let held = &self.buffer[self.sound..self.end];
            if self.is_skipping {
                // Its end stays, so that the lines keep their numbers.
                let end = memchr::memchr(b'\n', held);
                self.sound += end.unwrap_or(held.len());
                (self.start, self.is_skipping) = (self.sound, end.is_none());
                if self.is_skipping {
                    return;
                }
            } else if let Some(end) = memchr::memrchr(b'\n', &held[..held.len().min(self.len_max + 1)]) {
                self.sound += end + 1;
            } else if held.len() > self.len_max && self.start == self.sound {
                self.reject(&format!("a line of more than {} bytes; see `max_line`", self.len_max));
                self.is_skipping = true;
            } else {
                return;
            }
        }
    }

    /// `false` means that the input has ended.
    fn read_more(&mut self) -> io::Result<bool> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.sound, self.end) = (0, 0, self.end - self.start);
        }
        self.buffer.resize(self.buffer.len().max(self.end + READ_LEN), 0);
        let count = self.inner.read(&mut self.buffer[self.end..][..READ_LEN])?;
        self.end += count;
        Ok(count > 0)
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.start == self.sound {
            self.sift();
            if self.start < self.sound || self.read_more()? {
                continue;
            }
            if !self.closes_itself && !self.buffer[..self.end].trim_ascii().is_empty() {
                self.reject("a last line with no end, since it may have been cut short");
                self.end = 0;
            }
            self.sound = self.end;
            break;
        }
        let count = out.len().min(self.sound - self.start);
        out[..count].copy_from_slice(&self.buffer[self.start..][..count]);
        self.start += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Trickle<'a>(&'a [u8], fastrand::Rng);

    impl Read for Trickle<'_> {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            let len = out.len().min(self.1.usize(1..40));
            self.0.read(&mut out[..len])
        }
    }

    #[test]
    fn just_the_long_lines_and_a_cut_one_are_left_out_however_the_bytes_come() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let (len_max, closes_itself) = (random.usize(1..12), random.bool());
            let lines: Vec<String> = (0..random.usize(1..9)).map(|_| "x".repeat(random.usize(..14))).collect();
            let fits = |(index, line): &(usize, &String)| {
                line.len() <= len_max && (closes_itself || line.is_empty() || index + 1 < lines.len())
            };
            let kept = Vec::from_iter(lines.iter().enumerate().map(|it| if fits(&it) { it.1.as_str() } else { "" }));
            let (text, part, mut out) = (lines.join("\n"), Arc::new(Part::new("source", "a")), String::new());
            let trickle = Trickle(text.as_bytes(), random.fork());
            Lines::new(trickle, len_max, closes_itself, part.clone()).read_to_string(&mut out).unwrap();
            assert_eq!(out, kept.join("\n"));
            assert_eq!(part.counters.bad.get(), lines.iter().enumerate().filter(|it| !fits(it)).count() as u64);
        }
    }
}
