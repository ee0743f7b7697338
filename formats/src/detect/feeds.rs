//! Recognises the exchanges' and vendors' feeds.

use std::sync::Arc;

use followby_kernel::Schema;

use super::SIGNATURE_LEN;
use crate::catalog::Catalog;
use crate::error::Fault;
use crate::format::{Format, Probe};
use crate::itch::{self, Itch};
use crate::order::order_event_schema;
use crate::reader::Decoder;

/// The types of every feed, for rules that leave them out and are compiled with no input at hand.
pub fn feed_schemas() -> Vec<Schema> {
    vec![order_event_schema()]
}

pub(super) fn recognise(probe: &mut Probe) -> Result<Option<Box<dyn Format>>, Fault> {
    Ok(if itch::starts(&probe.peek(SIGNATURE_LEN)?) { Some(Box::new(ItchFile)) } else { None })
}

struct ItchFile;

impl Format for ItchFile {
    fn name(&self) -> &'static str {
        itch::NAME
    }

    fn offered(&self) -> Vec<Schema> {
        vec![order_event_schema()]
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        Ok(Box::new(Itch::new(catalog, &probe.options)?))
    }
}
