//! Warnings for rules that compile but probably don't mean what their author thinks.
//!
//! Each warning carries a fix that compiles and silences it. Where a rule may well be meant as written, there is none.

mod patterns;
mod shape;
mod values;

use std::collections::HashSet;

use followby_kernel::Schema;

use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Source, Statement, StatementKind};

/// The warnings for statements that have passed the checks, in the order of the text.
pub(crate) fn warnings(source: &str, statements: &[Statement], schemas: &[Schema]) -> Vec<Diagnostic> {
    let declarations = values::Declarations::new(statements, schemas);
    let mut warnings = Vec::new();
    let mut ending_contexts = HashSet::new();
    for statement in statements {
        if let StatementKind::Context(context) = &statement.kind {
            ending_contexts.extend(context.end.as_ref().map(|_| &context.name.text));
        }
        let context = statement.options.context.as_ref();
        let is_stopped = statement.cap.is_some() || context.is_some_and(|name| ending_contexts.contains(&name.text));
        let setting = patterns::Setting { starts_once: context.is_none(), is_stopped };
        for from in statement.kind.sources() {
            if let Source::Pattern { pattern, .. } = from {
                patterns::check(source, pattern, setting, &mut warnings);
            }
        }
        values::check(source, statement, &declarations, &mut warnings);
    }
    warnings.sort_by_key(|warning| warning.range().start);
    warnings
}
