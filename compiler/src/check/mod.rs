//! From the syntax tree to checked rules: resolves names, works out types, and refuses what can't run.

mod aggregates;
mod catalog;
mod columns;
mod comparisons;
mod expr;
mod functions;
mod headings;
mod inserts;
mod intervals;
mod java;
mod library;
mod methods;
mod names;
mod pattern;
mod periods;
mod positions;
mod properties;
mod recognize;
mod schemas;
mod sets;
mod statics;
mod traits;
mod types;

use std::collections::HashMap;

pub use catalog::Catalog;
use followby_kernel::limits::RULES_MAX;
use followby_kernel::tables::Effect;
use names::Scope;

use crate::diagnostic::Diagnostic;
use crate::emit::Registers;
use crate::rule::{Column, Rule, Source};
use crate::syntax::ast::{self, Expr, Name, Span, Statement, StatementKind};
use crate::term::{Term, Terms, Ty};

type Checked<T> = Result<T, Diagnostic>;

/// A suggestion searches all the types or variables, so only the first errors get one.
const SUGGESTIONS_MAX: usize = 20;

/// Checks one statement.
struct Checker<'a> {
    source: &'a str,
    terms: &'a mut Terms,
    catalog: &'a mut Catalog,
    registers: &'a mut Registers,
    scope: Scope,
}

/// Checks the statements in order, and goes on past a bad one to report the others.
pub fn rules(
    source: &str,
    statements: &[Statement],
    terms: &mut Terms,
    catalog: &mut Catalog,
    registers: &mut Registers,
) -> Result<Vec<Rule>, Vec<Diagnostic>> {
    let gives_rows =
        |statement: &&Statement| matches!(statement.kind, StatementKind::Select(_) | StatementKind::Set { .. });
    let any_named = statements.iter().filter(gives_rows).any(|statement| statement.name.is_some());
    let (mut rules, mut errors) = (Vec::new(), Vec::new());
    let mut names: HashMap<&str, Span> = HashMap::new();
    for (index, statement) in statements.iter().enumerate() {
        if rules.len() == RULES_MAX && gives_rows(&statement) {
            return Err(vec![Diagnostic::error(
                format!("there are more rules than the limit of {RULES_MAX}"),
                statement.span,
            )]);
        }
        if let Some(name) = &statement.name
            && names.insert(&name.text, name.span).is_some()
        {
            let error = Diagnostic::error(format!("two statements are named `{}`", name.text), name.span);
            errors.push(error.help("rows are told apart by their rule's name, so give this one another"));
        }
        catalog.skips_suggestions = errors.len() >= SUGGESTIONS_MAX;
        let checker = Checker { source, terms, catalog, registers, scope: Scope::default() };
        match checker.statement(statement, index, any_named) {
            Ok(rule) => rules.extend(rule),
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() { Ok(rules) } else { Err(errors) }
}

impl Checker<'_> {
    fn statement(mut self, statement: &Statement, index: usize, any_named: bool) -> Checked<Option<Rule>> {
        if statement.never && !matches!(statement.kind, StatementKind::Select(_)) {
            return Err(Diagnostic::error("`@never` belongs on a `select`", statement.span)
                .help("it makes each row of a rule a violation"));
        }
        let (source, test, (columns, effect)) = match &statement.kind {
            StatementKind::Schema(schema) => return self.catalog.declare_type(schema).map(|_| None),
            StatementKind::Variable { name, ty, constant, value } => {
                return self.declare_variable(name, *ty, *constant, value.as_ref()).map(|()| None);
            }
            StatementKind::Set { source, assignments } => (self.source(source)?, None, self.assignments(assignments)?),
            StatementKind::Select(select) => {
                let source = self.source(&select.source)?;
                if let (Source::Recognize(_), Some(test)) = (&source, &select.test) {
                    let error = Diagnostic::unsupported("`where` after `match_recognize`", test.span);
                    return Err(error.help("to test the input rows, move the test into the stream's filter"));
                }
                let test = select.test.as_ref().map(|test| self.test(test)).transpose()?;
                (source, test, self.select(select)?)
            }
        };
        let prints = statement.name.is_some() || !any_named && matches!(statement.kind, StatementKind::Select(_));
        let name = statement.name.as_ref().map_or_else(|| format!("stmt-{index}"), |name| name.text.clone());
        let (Scope { tags, places, .. }, span) = (self.scope, statement.span);
        Ok(Some(Rule {
            name,
            never: statement.never,
            cap: statement.cap,
            prints,
            tags,
            source,
            test,
            columns,
            effect,
            span,
            places,
        }))
    }

    /// Notes where a term stands in the text.
    fn placed(&mut self, term: Term, expr: &Expr) -> Term {
        self.scope.places.push((term, expr.span));
        term
    }

    /// Checks what follows `from`, and leaves in scope what the rest of the statement sees.
    fn source(&mut self, source: &ast::Source) -> Checked<Source> {
        match source {
            ast::Source::Stream { filter, alias } => {
                let checked = self.filter(filter, alias.as_ref())?;
                self.scope.enter_event(checked.event_type, alias.as_ref());
                Ok(Source::Stream(checked))
            }
            ast::Source::Pattern { pattern, suppress_overlapping, discard_partials, alias } => {
                let pattern = self.pattern(pattern)?;
                self.scope.bind(&pattern.binds);
                self.scope.pattern_alias = alias.as_ref().map(|alias| alias.text.clone());
                Ok(Source::Pattern { pattern, suppress: *suppress_overlapping, discard: *discard_partials })
            }
            ast::Source::Recognize(recognize) => Ok(Source::Recognize(Box::new(self.recognize(recognize)?))),
        }
    }

    fn assignments(&mut self, assignments: &[(Name, Expr)]) -> Checked<(Vec<(String, Column)>, Effect)> {
        let (mut columns, mut variables) = (Vec::new(), Vec::new());
        for (name, value) in assignments {
            let (reg, ty) = self.catalog.assignable(name, self.terms)?;
            let term = self.value(value)?;
            let term = self.assigned(term, Ty::Value(ty), &format!("the variable `{}`", name.text), value.span)?;
            columns.push((name.text.clone(), Column::Value(term, ty)));
            variables.push(reg);
        }
        Ok((columns, Effect::Assign { variables }))
    }
}
