//! A rule's output: each cell is what its column, and the event that it is inserted as, take it for.

use super::code::Scope;
use super::slots::Kind;
use super::{RuleVerifier, Verdict, event_table, item, require};
use crate::schema::Type;
use crate::tables::{ColumnShape, Effect};

const MISFIT: &str = "a rule's cells don't fit its columns";

fn verify_value(kind: Kind, ty: Type) -> Verdict {
    if ty.is_counted() { kind.must_be_text() } else { Ok(()) }
}

impl RuleVerifier<'_> {
    pub(super) fn output(&mut self, scope: Scope<'_>) -> Verdict {
        let output = &self.rule.output;
        self.words(&output.test, scope)?;
        let kinds = output.cells.iter().map(|cell| self.value(&cell.value, scope)).collect::<Verdict<Vec<_>>>()?;
        let mut rest = &kinds[..];
        for column in &output.columns {
            require(column.cell as usize == kinds.len() - rest.len(), MISFIT)?;
            let kind = *rest.split_off_first().ok_or(MISFIT)?;
            match &column.shape {
                ColumnShape::Value(ty) => verify_value(kind, *ty)?,
                ColumnShape::Event { event_type } => {
                    let fields = &event_table(self.tables, *event_type)?.schema.fields;
                    let cells = rest.split_off(..fields.len()).ok_or(MISFIT)?;
                    cells.iter().zip(fields).try_for_each(|(&kind, field)| verify_value(kind, field.ty))?;
                }
                ColumnShape::List { event_type, slots } => {
                    let (fields, element) = (&event_table(self.tables, *event_type)?.schema.fields, kind.element()?);
                    require(slots.len() == fields.len(), MISFIT)?;
                    for (&slot, field) in slots.iter().zip(fields) {
                        verify_value(self.env.item_kind(element, slot)?, field.ty)?;
                    }
                }
            }
        }
        self.effect(&output.effect, &kinds)
    }

    /// `kinds` are those of the cells.
    pub(super) fn effect(&self, effect: &Effect, kinds: &[Kind]) -> Verdict {
        let output = &self.rule.output;
        match effect {
            Effect::None => Ok(()),
            Effect::Feed { query, input } => self.feeding(*query, *input, kinds),
            Effect::Insert { event_type } => {
                let table = event_table(self.tables, *event_type)?;
                require(table.inserted, "a rule inserts into a type that isn't marked for it")?;
                let has_members = self.tables.causes.is_none() || kinds.len() > table.schema.fields.len();
                require(has_members, "a rule inserts an event with no members")?;
                table.network.fields.iter().try_for_each(|&field| {
                    let kind = item(kinds, field, "a rule inserts an event with too few fields")?;
                    verify_value(*kind, table.schema.fields[field as usize].ty)
                })
            }
            Effect::Assign { .. } => {
                let mut counted = kinds.iter().zip(&output.cells).filter(|(_, cell)| cell.counted);
                counted.try_for_each(|(kind, _)| kind.must_be_text())
            }
        }
    }
}
