//! How each statement is shared out between threads.

use followby_kernel::tables::{Group, Split};

use super::outline::{count, list};
use super::study::Study;

/// A phrase for each statement.
pub fn phrases(study: &Study, groups: &[Group]) -> Vec<String> {
    let mut phrases = vec![String::new(); study.statements().len()];
    for Group { statements, split } in groups {
        let company = match statements.len() - 1 {
            0 => String::new(),
            others => format!(", with {}", count(others, "other statement")),
        };
        let phrase = match split {
            Split::Whole { reason } => format!("runs whole{company}, since {reason}"),
            Split::Keyed { keys, .. } if keys.is_empty() => format!("sharded with no key{company}"),
            Split::Keyed { keys, .. } => {
                let name = |ty, field| format!("{} of {}", study.field_name(ty, field), study.type_name(ty));
                format!("sharded by {}{company}", list(keys.iter().map(|key| name(key.event_type, key.field))))
            }
        };
        statements.iter().for_each(|&statement| phrases[statement as usize].clone_from(&phrase));
    }
    phrases
}
