//! An object's `@id` and `@causes`.

use followby_kernel::Id;

use super::envelope::find;
use super::scan::{self, Member, Piece, Shape};
use crate::error::quote;
use crate::links::write_id;
use crate::number;
use crate::source::PADDING;

pub(super) fn read(members: &[Member], padded: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    out.clear();
    match find(members, padded, "@id") {
        Some(id) => write(&id, padded, out).map_err(|cause| format!("`@id`: {cause}"))?,
        None => write_id(out, None),
    }
    find(members, padded, "@causes").map_or(Ok(()), |causes| write_causes(&causes, padded, out))
}

/// Appends the ids in a cell that holds a JSON array.
pub(crate) fn read_causes(json: &str, out: &mut Vec<u8>) -> Result<(), String> {
    let padded = [json.as_bytes(), &[0; PADDING]].concat();
    write_causes(&Piece { shape: Shape::Nested, range: 0..json.len() }, &padded, out)
}

fn write_causes(causes: &Piece, padded: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let ids = scan::elements(padded, causes).unwrap_or_else(|| vec![causes.clone()]);
    ids.iter().try_for_each(|id| write(id, padded, out)).map_err(|cause| format!("`@causes`: {cause}"))
}

fn write(id: &Piece, padded: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let mut scratch = String::new();
    let text = id.text(padded, &mut scratch)?;
    let number =
        || number::long(text).map_err(|_| format!("{} is not text or a whole number that fits a long", quote(text)));
    write_id(out, Some(if id.is_text() { Id::Text(text) } else { Id::Number(number()?) }));
    Ok(())
}
