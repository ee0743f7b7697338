//! Records that are not UTF-8. Only a record that has failed is looked at, so sound ones pay nothing.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;

use crate::source::PADDING;

pub(crate) const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Debug)]
pub(crate) struct Charset {
    /// An option or a byte-order mark has said what the encoding is.
    is_stated: bool,
    has_warned: bool,
}

impl Charset {
    pub fn new(is_stated: bool) -> Self {
        Self { is_stated, has_warned: false }
    }

    /// The record as UTF-8 with padding after it, if it is Windows-1252.
    pub fn recode(&self, record: &[u8]) -> Option<Vec<u8>> {
        if self.is_stated || !is_legacy(record) {
            return None;
        }
        Some([lenient(record).as_bytes(), &[0; PADDING]].concat())
    }

    pub fn note_recoded(&mut self, line: u64, warnings: &mut Vec<String>) {
        if !std::mem::replace(&mut self.has_warned, true) {
            warnings.push(format!("line {line} is not UTF-8, so it is read as Windows-1252; --encoding names another"));
        }
    }
}

/// Sound accents beside a bad byte are damaged UTF-8, not another encoding.
fn is_legacy(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err() && bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii())
}

/// UTF-8, or else Windows-1252.
pub(crate) fn lenient(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::Borrowed)
}

pub(crate) fn not_utf8(bytes: &[u8]) -> String {
    format!("{} is not UTF-8; name the file's encoding with --encoding", crate::error::quote(bytes))
}
