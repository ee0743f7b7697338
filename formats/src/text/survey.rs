//! Looks ahead in an input, where one value can be read in two ways and a later one may tell which.
//!
//! How far it looks depends on the content alone, never on how the bytes were split among reads.

use std::path::Path;

use crate::format::Probe;
use crate::source::Window;

/// Half of what a source can hold.
const REACH: u64 = 8 << 20;

/// A look ahead that can wait for more bytes, while the decoder stays where it is.
#[derive(Clone, Debug, Default)]
pub(crate) struct Survey {
    /// How many bytes and lines past the decoder's place it has seen.
    seen: (usize, u64),
}

pub(crate) enum Sight {
    /// No whole record is at hand.
    Nothing,
    More,
    Enough,
}

impl Survey {
    /// Lets `look` take one record after another. `false` means that it must be called again with more bytes.
    pub fn run(&mut self, start: &Window<'_>, mut look: impl FnMut(&mut Window<'_>) -> Sight) -> bool {
        let mut window = *start;
        window.advance(self.seen.0, self.seen.1);
        while window.offset - start.offset < REACH {
            match look(&mut window) {
                Sight::More => {}
                Sight::Nothing if !window.is_last => {
                    self.seen = ((window.offset - start.offset) as usize, window.line - start.line);
                    return false;
                }
                Sight::Nothing | Sight::Enough => break,
            }
        }
        self.seen = (0, 0);
        true
    }
}

impl Probe {
    /// Whether its reads may wait for a writer.
    pub fn is_live(&self) -> bool {
        !self.path.as_deref().is_some_and(Path::is_file)
    }
}
