//! What each kind of statement declares, writes and does.

use super::ast::{MergeAction, Name, Select, Source, StatementKind, Stream, TriggerAction};

fn inserted(select: &Select) -> Option<&Name> {
    select.insert_into.as_ref().map(|insert| &insert.stream)
}

fn type_name(stream: &Stream) -> Option<&Name> {
    if let Source::Stream { filter, .. } = &stream.source { Some(&filter.event_type) } else { None }
}

impl StatementKind {
    /// Whether it becomes one of the program's rules.
    pub fn runs(&self) -> bool {
        matches!(self, Self::Select(_) | Self::Set { .. } | Self::Store(_) | Self::On(_))
    }

    /// Whether its job is to give rows.
    pub fn selects(&self) -> bool {
        matches!(self, Self::Select(_))
            || matches!(self, Self::On(trigger) if matches!(trigger.action, TriggerAction::Select { .. }))
    }

    /// The name that it declares, and whether that holds state of its own.
    pub fn declared(&self) -> Option<(&Name, bool)> {
        match self {
            Self::Schema(schema) => Some((&schema.name, false)),
            Self::Context(context) => Some((&context.name, false)),
            Self::Variable { name, .. } => Some((name, true)),
            Self::Store(store) => Some((&store.name, true)),
            Self::Select(_) | Self::Set { .. } | Self::Index(..) | Self::On(_) => None,
        }
    }

    /// The streams, variables and tables that it writes to.
    pub fn targets(&self) -> Vec<&Name> {
        match self {
            Self::Select(select) => inserted(select).into_iter().collect(),
            Self::Set { assignments, .. } => assignments.iter().map(|(name, _)| name).collect(),
            Self::On(trigger) => match &trigger.action {
                TriggerAction::Select { select, .. } => inserted(select).into_iter().collect(),
                TriggerAction::Split { branches, .. } => branches.iter().filter_map(inserted).collect(),
                TriggerAction::Merge { clauses, .. } => {
                    let actions = clauses.iter().flat_map(|clause| &clause.actions);
                    actions
                        .filter_map(
                            |(action, _)| {
                                if let MergeAction::Insert(select) = action { inserted(select) } else { None }
                            },
                        )
                        .collect()
                }
            },
            _ => Vec::new(),
        }
    }

    /// The table or named window that it both reads and changes.
    pub fn changed(&self) -> Option<&Name> {
        let Self::On(trigger) = self else { return None };
        match &trigger.action {
            TriggerAction::Merge { target, .. } => type_name(target),
            TriggerAction::Select { select, deletes: true } => type_name(select.from.first()?),
            _ => None,
        }
    }

    /// The sources of its `from`, or its trigger.
    pub fn sources(&self) -> Vec<&Source> {
        match self {
            Self::Select(select) => select.from.iter().map(|stream| &stream.source).collect(),
            Self::Set { source, .. } => vec![source],
            Self::On(trigger) => vec![&trigger.source.source],
            _ => Vec::new(),
        }
    }
}
