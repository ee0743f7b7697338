//! Warnings for rules that compile but probably don't mean what their author thinks.
//!
//! Each warning carries a fix that compiles and silences it. Where a rule may well be meant as written, there is none.

mod patterns;
mod shape;
mod values;

use followby_kernel::Schema;

use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Source, Statement};

/// The warnings for statements that have passed the checks, in the order of the text.
pub(crate) fn warnings(source: &str, statements: &[Statement], schemas: &[Schema]) -> Vec<Diagnostic> {
    let declarations = values::Declarations::new(statements, schemas);
    let mut warnings = Vec::new();
    for statement in statements {
        for from in statement.kind.sources() {
            if let Source::Pattern { pattern, .. } = from {
                patterns::check(source, pattern, &mut warnings);
            }
        }
        values::check(source, statement, &declarations, &mut warnings);
    }
    warnings.sort_by_key(|warning| warning.range().start);
    warnings
}
