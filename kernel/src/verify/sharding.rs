//! The groups that statements are shared out in.

use super::{Verdict, event_table, is_ascending, item, require};
use crate::schema::Type;
use crate::tables::{Split, Tables};

pub fn verify(tables: &Tables) -> Verdict {
    let mut members: Vec<u32> = tables.groups.iter().flat_map(|group| group.statements.iter().copied()).collect();
    members.sort_unstable();
    require(members.into_iter().eq(0..tables.statements.len() as u32), "its groups and its statements disagree")?;
    for group in &tables.groups {
        require(!group.statements.is_empty() && is_ascending(&group.statements), "a group is empty or out of order")?;
        let Split::Keyed { keys, .. } = &group.split else { continue };
        require(keys.is_sorted_by(|a, b| a.event_type < b.event_type), "a group has two keys for one type")?;
        for key in keys {
            let field =
                item(&event_table(tables, key.event_type)?.schema.fields, key.field, "a group's key is no field")?;
            require(matches!(field.ty, Type::Text | Type::Int | Type::Long), "a group's key is of the wrong type")?;
        }
    }
    Ok(())
}
