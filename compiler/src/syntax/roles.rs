//! What each kind of statement declares, writes and does.

use super::ast::{Name, StatementKind};

impl StatementKind {
    /// Whether it becomes one of the program's rules.
    pub fn runs(&self) -> bool {
        matches!(self, Self::Select(_) | Self::Set { .. })
    }

    /// The name that it declares, and whether that holds state of its own.
    pub fn declared(&self) -> Option<(&Name, bool)> {
        match self {
            Self::Schema(schema) => Some((&schema.name, false)),
            Self::Variable { name, .. } => Some((name, true)),
            Self::Select(_) | Self::Set { .. } => None,
        }
    }

    /// The streams, variables and tables that it writes to.
    pub fn targets(&self) -> Vec<&Name> {
        match self {
            Self::Select(select) => select.insert_into.iter().map(|insert| &insert.stream).collect(),
            Self::Set { assignments, .. } => assignments.iter().map(|(name, _)| name).collect(),
            Self::Schema { .. } | Self::Variable { .. } => Vec::new(),
        }
    }
}
