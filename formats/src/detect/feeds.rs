//! Recognises the exchanges' and vendors' feeds.

use std::path::Path;

use followby_kernel::Schema;

use super::SIGNATURE_LEN;
use crate::error::Fault;
use crate::feed::distinct;
use crate::format::{Format, Probe};
use crate::{capture, databento, fix, itch, lobster};

/// The types of every feed, for rules that leave them out and are compiled with no input at hand.
pub fn feed_schemas() -> Vec<Schema> {
    distinct([capture::schemas(), databento::schemas(), fix::schemas(), lobster::all_schemas()].concat())
}

pub(super) fn recognise(probe: &mut Probe) -> Result<Option<Box<dyn Format>>, Fault> {
    let start = probe.peek(SIGNATURE_LEN)?;
    let may_be_live = !probe.path.as_deref().is_some_and(Path::is_file);
    Ok(Some(if itch::starts(&start) {
        Box::new(itch::ItchFile)
    } else if capture::starts(&start) {
        Box::new(capture::CaptureFile)
    } else if databento::starts(&start) {
        Box::new(databento::DbnFile)
    } else if probe.source.scan_until(|window| Ok(fix::is_log(window, may_be_live)))? == Some(true) {
        Box::new(fix::FixLog)
    } else {
        return lobster::orderbook::recognise(probe);
    }))
}
