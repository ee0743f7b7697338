//! `--on-error`: what a reader does with a bad record that its decoder has got past.

use std::str::FromStr;

use crate::chunk::Chunk;
use crate::error::Fault;

/// An input of nothing but bad records must not flood the terminal.
const SHOWN_MAX: u64 = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnError {
    #[default]
    Stop,
    Skip,
}

impl FromStr for OnError {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "stop" | "fail" => Ok(Self::Stop),
            "skip" => Ok(Self::Skip),
            _ => Err("the choices are stop and skip"),
        }
    }
}

/// One input's bad records.
#[derive(Debug)]
pub(crate) struct Skips {
    policy: OnError,
    count: u64,
}

impl Skips {
    pub fn new(policy: OnError) -> Self {
        Self { policy, count: 0 }
    }

    /// Counts and shows the fault, or gives it back if reading must stop.
    pub fn pass(&mut self, fault: Fault, chunk: &mut Chunk) -> Result<(), Fault> {
        if self.policy == OnError::Stop || !fault.is_skippable() {
            return Err(fault);
        }
        self.count += 1;
        chunk.skipped_records += 1;
        if self.count <= SHOWN_MAX {
            chunk.warnings.push(format!("skipped {}", fault.with_place()));
        } else if self.count == SHOWN_MAX + 1 {
            chunk.warnings.push(format!("after these {SHOWN_MAX}, skipped records are only counted"));
        }
        Ok(())
    }
}
