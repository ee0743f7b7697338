//! The symbol of each instrument: from the metadata's mappings, which go by the day, or from records that name it.

use dbn::{Metadata, TsSymbolMap};
use foldhash::HashMap;

const DAY_NANOS: u64 = 86_400 * 1_000_000_000;

#[derive(Default)]
pub(super) struct Symbols {
    mappings: TsSymbolMap,
    known: HashMap<u32, Known>,
    /// The first instrument that went by its number.
    pub unnamed: Option<u32>,
}

struct Known {
    symbol: String,
    /// The day on which it was looked up, or `None` if a record gave it.
    day: Option<u64>,
}

impl Symbols {
    pub fn reset(&mut self, metadata: &Metadata) -> Result<(), String> {
        self.known.clear();
        self.mappings = match metadata.mappings[..] {
            [] => TsSymbolMap::new(),
            _ => TsSymbolMap::from_metadata(metadata).map_err(|error| format!("DBN's symbols are damaged: {error}"))?,
        };
        Ok(())
    }

    pub fn name(&mut self, instrument: u32, symbol: &str) {
        self.known.insert(instrument, Known { symbol: symbol.to_owned(), day: None });
    }

    pub fn is_mapped(&self, instrument: u32, received: u64) -> bool {
        self.mappings.get_for_ts(received, instrument).is_some()
    }

    /// An instrument with no symbol goes by its number, which still tells it from the others.
    #[inline]
    pub fn get(&mut self, instrument: u32, received: u64) -> &str {
        let today = received / DAY_NANOS;
        let known = self.known.entry(instrument).or_insert(Known { symbol: String::new(), day: Some(u64::MAX) });
        if known.day.is_some_and(|day| day != today) {
            known.day = Some(today);
            match self.mappings.get_for_ts(received, instrument) {
                Some(symbol) => known.symbol.clone_from(symbol),
                None if known.symbol.is_empty() => {
                    known.symbol = instrument.to_string();
                    self.unnamed.get_or_insert(instrument);
                }
                None => {}
            }
        }
        &known.symbol
    }
}
