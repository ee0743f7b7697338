//! Ticks come many to a minute, so a time is mostly spelled as the one before it, but for its seconds.

use super::habits::FractionTally;

const SECOND_NANOS: i64 = 1_000_000_000;

/// The last time that was read in full, less its seconds.
#[derive(Clone, Debug, Default)]
pub(super) struct Minute {
    /// Up to the colon before the seconds. It is empty if there is no such time.
    before: Vec<u8>,
    /// What follows the fraction: a zone, or `PM`.
    after: Vec<u8>,
    day: Vec<u8>,
    start: i64,
}

/// The nanoseconds that `ss[.fraction]` stands for, and the bytes after it.
#[inline]
fn seconds<'t>(text: &'t [u8], fractions: &FractionTally) -> Option<(i64, &'t [u8])> {
    let [tens @ b'0'..=b'5', units @ b'0'..=b'9', ref rest @ ..] = *text else { return None };
    let whole = i64::from(10 * (tens - b'0') + (units - b'0')) * SECOND_NANOS;
    let Some(rest) = rest.strip_prefix(b".") else { return Some((whole, rest)) };
    let (digits, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let is_settled = fractions.verdict.is_some();
    (is_settled && (1..=9).contains(&digits.len())).then(|| {
        let value = digits.iter().fold(0, |value, digit| 10 * value + u32::from(digit - b'0'));
        (whole + i64::from(fractions.nanos((value, digits.len()))), rest)
    })
}

impl Minute {
    #[inline]
    pub fn read(&self, text: &[u8], day: &[u8], fractions: &FractionTally) -> Option<i64> {
        let (nanos, after) =
            seconds(text.strip_prefix(&self.before[..]).filter(|_| !self.before.is_empty())?, fractions)?;
        self.start.checked_add(nanos).filter(|_| after == self.after && day == self.day)
    }

    /// `text`, on this day, was read as `time`.
    pub fn remember(&mut self, text: &[u8], day: &[u8], time: i64, fractions: &FractionTally) {
        self.before.clear();
        let is_clock = |part: &[u8]| matches!(part, [b':', b'0'..=b'9', b'0'..=b'9', b':']);
        let Some(end) = text.windows(4).position(is_clock).map(|start| start + 4) else { return };
        let Some((nanos, after)) = seconds(&text[end..], fractions) else { return };
        // A fraction or seconds that were not taken above would lie in `after`, and old zones have odd seconds.
        if matches!(after, [] | [b' ' | b'+' | b'-' | b'A'..=b'Z' | b'a'..=b'z', ..])
            && let Some(start) = time.checked_sub(nanos).filter(|start| start % (60 * SECOND_NANOS) == 0)
        {
            for (kept, part) in [(&mut self.before, &text[..end]), (&mut self.after, after), (&mut self.day, day)] {
                kept.clear();
                kept.extend_from_slice(part);
            }
            self.start = start;
        }
    }
}
