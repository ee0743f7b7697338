//! The causes that types declare, and the rows that carry their members.

use super::code::Scope;
use super::registers::Registers;
use super::{Verdict, require};
use crate::limits::FIELDS_MAX;
use crate::tables::Tables;

pub fn verify(tables: &Tables, registers: &mut Registers) -> Verdict {
    let Some(causes) = &tables.causes else { return Ok(()) };
    require(causes.outlines.is_empty(), "it is traced, and only a program that was just compiled can be")?;
    require(causes.types.len() == tables.types.len(), "its causes and its event types disagree")?;
    for (kinship, table) in causes.types.iter().zip(&tables.types) {
        require(kinship.sources.len() <= FIELDS_MAX, "a type has more causal keys than the limit")?;
        let scope = Scope::of_event(table);
        for key in kinship.caused_by.iter().chain(&kinship.sources) {
            key.test.iter().try_for_each(|test| registers.operand(test, scope).map(drop))?;
            for part in &key.parts {
                let kind = registers.operand(&part.value, scope)?;
                if part.counted {
                    kind.must_be_text()?;
                }
            }
        }
    }
    Ok(())
}
