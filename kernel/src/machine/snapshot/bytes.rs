//! Numbers and counted bytes.

use super::{Fault, Restored, require};

/// Counters go up by ones from below this, so that none overflows, even summed over all rules.
const COUNT_LIMIT: u64 = 1 << 56;
const OUT_OF_RANGE: &str = "a number is out of its range";

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn word(&mut self, word: impl Into<u64>) {
        let mut word = word.into();
        while word > 0x7F {
            self.0.push(word as u8 | 0x80);
            word >>= 7;
        }
        self.0.push(word as u8);
    }

    pub fn time(&mut self, time: Option<i64>) {
        self.word(time.is_some());
        time.into_iter().for_each(|time| self.word(time as u64));
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.word(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }
}

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn word(&mut self) -> Restored<u64> {
        let mut word = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first().ok_or(Fault::Damaged("it is cut short"))?;
            word |= u64::from(byte & 0x7F) << shift;
            if byte <= 0x7F {
                return Ok(word);
            }
        }
        Err(Fault::Damaged(OUT_OF_RANGE))
    }

    pub fn count(&mut self) -> Restored<u64> {
        let count = self.word()?;
        require(count < COUNT_LIMIT, OUT_OF_RANGE).map(|()| count)
    }

    pub fn below(&mut self, limit: usize) -> Restored<u32> {
        let number = self.word()?;
        require(number < limit.min(u32::MAX as usize) as u64, OUT_OF_RANGE).map(|()| number as u32)
    }

    pub fn flag(&mut self) -> Restored<bool> {
        Ok(self.below(2)? == 1)
    }

    pub fn time(&mut self) -> Restored<Option<i64>> {
        self.flag()?.then(|| Ok(self.word()? as i64)).transpose()
    }

    pub fn bytes(&mut self) -> Restored<&'a [u8]> {
        let len = self.below(usize::MAX)?;
        self.0.split_off(..len as usize).ok_or(Fault::Damaged("it is cut short"))
    }
}
