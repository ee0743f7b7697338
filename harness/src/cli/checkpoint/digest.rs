//! What a checkpoint knows of a file's contents.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

const READ_LEN: usize = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    pub len: u64,
    pub crc: u32,
}

impl Digest {
    pub fn of(bytes: impl Read) -> io::Result<Self> {
        let mut digest = Self::default();
        io::copy(&mut BufReader::with_capacity(READ_LEN, bytes), &mut digest).map(|_| digest)
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        Self::of(File::open(path)?)
    }

    pub fn and(self, bytes: &[u8]) -> Self {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.crc);
        hasher.update(bytes);
        Self { len: self.len + bytes.len() as u64, crc: hasher.finalize() }
    }
}

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        *self = self.and(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
