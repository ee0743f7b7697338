//! The regular expressions, the signatures of users' functions, and how event types refer to one another.

use std::collections::HashMap;

use super::{Verdict, require};
use crate::limits::{AGGREGATE_BYTES_MAX, ARGUMENTS_MAX, EVENT_NESTING_MAX};
use crate::schema::{Contents, Field, Schema, Type};
use crate::tables::{Regexp, Tables};

pub fn verify(tables: &Tables) -> Verdict {
    require(tables.library.regexps.iter().all(is_sound), "a regular expression's automaton is malformed")?;
    for signature in &tables.library.signatures {
        let is_small = signature.state_words.is_none_or(|words| words as usize <= AGGREGATE_BYTES_MAX / 8);
        require(is_small && signature.parameters.len() <= ARGUMENTS_MAX, "a function is past a limit")?;
    }
    let mut earlier: HashMap<&str, (&Schema, usize)> = HashMap::new();
    for (id, table) in tables.types.iter().enumerate() {
        let fields = &table.schema.fields;
        if let Some(parent) = table.parent {
            let parent = tables.types[..id].get(parent as usize).ok_or("a type comes before its parent")?;
            require(fields.starts_with(&parent.schema.fields), "a type lacks its parent's fields")?;
        }
        let depth = nesting(fields, &earlier)?;
        require(depth <= EVENT_NESTING_MAX, "its events nest deeper than the limit")?;
        require(earlier.insert(&table.schema.name, (&table.schema, depth)).is_none(), "two types have one name")?;
    }
    Ok(())
}

fn is_sound(Regexp { classes, class_count, next, accepts }: &Regexp) -> bool {
    classes.len() == 256
        && classes.iter().all(|&class| u32::from(class) < *class_count)
        && accepts.len() >= 2
        && accepts.len().checked_mul(*class_count as usize) == Some(next.len())
        && next.iter().all(|&state| usize::from(state) < accepts.len())
}

/// How deep events nest in these fields.
fn nesting(mut rest: &[Field], earlier: &HashMap<&str, (&Schema, usize)>) -> Verdict<usize> {
    const MISFIT: &str = "a field doesn't fit what it holds";
    let mut deepest = 0;
    while let Some(field) = rest.split_off_first() {
        let expected = match field.contents {
            Contents::Value => field.ty,
            Contents::Event { .. } => Type::Bool,
            _ => Type::Object,
        };
        require(field.ty == expected, MISFIT)?;
        let (Contents::Event { event_type, .. } | Contents::Events { event_type }) = &field.contents else { continue };
        let &(schema, depth) = earlier.get(event_type.as_str()).ok_or("a field holds events of no earlier type")?;
        deepest = deepest.max(depth + 1);
        if let Contents::Event { fields, .. } = field.contents {
            let members = rest.split_off(..fields as usize).ok_or(MISFIT)?;
            let same = |(a, b): (&Field, &Field)| a.ty == b.ty && a.contents == b.contents;
            require(members.len() == schema.fields.len() && members.iter().zip(&schema.fields).all(same), MISFIT)?;
        }
    }
    Ok(deepest)
}
