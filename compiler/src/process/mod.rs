//! Processes, connectors and delays, written out as plain EPL before any other pass sees the text.
//!
//! | In the model | In EPL |
//! |---|---|
//! | What `P` sends | The stream `P.out.T`, which inherits `T` |
//! | What a connector brings to `P` | The stream `P.in.T`, a copy of `T`, and an `insert into` for each connector |
//! | What `P` declares | The same, named `P.name` |
//! | A delay | The stream `P.due.T`, and a pattern with a timer |
//!
//! Every statement stays on its line, and diagnostics are moved back to the text that the user wrote.

mod expansion;
mod lower;
mod model;
mod tokens;

pub(crate) use expansion::Expansion;
use followby_kernel::Schema;

use crate::diagnostic::Diagnostic;

/// Gives nothing for rules that declare no process. `offered` are the types that need no declaration.
pub(crate) fn expand<'a>(source: &'a str, offered: &'a [Schema]) -> Result<Option<Expansion>, Vec<Diagnostic>> {
    const WORD: &[u8] = b"process";
    if !source.as_bytes().windows(WORD.len()).any(|bytes| bytes.eq_ignore_ascii_case(WORD)) {
        return Ok(None);
    }
    let pieces = tokens::all(source);
    let statements = tokens::statements(&pieces);
    if !statements.iter().any(|statement| model::opens_process(statement)) {
        return Ok(None);
    }
    let model = model::Model::read(&statements, offered).map_err(|error| vec![error])?;
    lower::lower(source, &model).map(Some)
}
