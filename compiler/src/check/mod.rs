//! From the syntax tree to checked rules: resolves names, works out types, and refuses what can't run.

mod aggregates;
mod catalog;
mod causes;
mod columns;
mod comparisons;
mod contexts;
mod expiry;
mod expr;
mod functions;
mod headings;
mod inserts;
mod intervals;
mod java;
mod kinship;
mod library;
mod methods;
mod names;
mod pattern;
mod periods;
mod positions;
mod previous;
mod properties;
mod query;
mod recognize;
mod schemas;
mod sets;
mod statics;
mod stores;
mod streams;
mod subqueries;
mod summaries;
mod traits;
mod triggers;
mod types;
mod windows;
mod written;

use std::collections::HashMap;

pub use catalog::Catalog;
use followby_kernel::limits::RULES_MAX;
use followby_kernel::tables::Effect;
use names::Scope;

use crate::causes::{Stand, Tracking};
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
    /// The number of the statement's first rule.
    first_rule: u32,
    /// What has been gathered, if the statement is being checked as a stream query.
    query: crate::query::Query,
    draft: query::Draft,
}

/// Checks the statements in order, and goes on past a bad one to report the others.
pub fn rules(
    source: &str,
    statements: &[Statement],
    terms: &mut Terms,
    catalog: &mut Catalog,
    registers: &mut Registers,
) -> Result<Vec<Rule>, Vec<Diagnostic>> {
    let any_named = statements.iter().any(|statement| statement.kind.runs() && statement.name.is_some());
    let (mut rules, mut errors) = (Vec::new(), Vec::new());
    let mut names: HashMap<&str, Span> = HashMap::new();
    catalog.find_closed_types(statements);
    for (index, statement) in statements.iter().enumerate() {
        if let Some(name) = &statement.name
            && names.insert(&name.text, name.span).is_some()
        {
            let error = Diagnostic::error(format!("two statements are named `{}`", name.text), name.span);
            errors.push(error.help("rows are told apart by their rule's name, so give this one another"));
        }
        catalog.skips_suggestions = errors.len() >= SUGGESTIONS_MAX;
        let check = |is_query: bool| {
            let (scope, query, first_rule) = (Scope::default(), Default::default(), rules.len() as u32);
            let mut checker = Checker {
                source,
                terms,
                catalog,
                registers,
                scope,
                first_rule,
                query,
                draft: query::Draft::new(is_query, statement.kind.declared().is_none()),
            };
            let checked = checker.statement(statement, index, any_named);
            // Only its expressions show that a statement has aggregates or subqueries.
            (!checker.draft.is_needed).then_some(checked)
        };
        match [false, true].into_iter().find_map(check) {
            Some(Ok(checked)) => rules.extend(checked),
            Some(Err(error)) => errors.push(error),
            None => {}
        }
        if rules.len() > RULES_MAX {
            let error =
                Diagnostic::error(format!("there are more rules than the limit of {RULES_MAX}"), statement.span);
            return Err(vec![error.help("each source of a stream query counts as one more")]);
        }
    }
    for schema in kinship::schemas(statements) {
        let (scope, query, draft) = Default::default();
        let mut checker = Checker { source, terms, catalog, registers, scope, first_rule: 0, query, draft };
        errors.extend(schema.caused_by.iter().find_map(|clause| checker.declare_causes(schema, clause).err()));
    }
    catalog.add_other_type();
    if errors.is_empty() { Ok(rules) } else { Err(errors) }
}

/// What a statement's last rule does.
struct Body {
    source: Source,
    test: Option<Term>,
    columns: Vec<(String, Column)>,
    effect: Effect,
}

impl Checker<'_> {
    fn statement(&mut self, statement: &Statement, index: usize, any_named: bool) -> Checked<Vec<Rule>> {
        let prints = statement.name.is_some() || !any_named && statement.kind.selects();
        self.scope.tags_all = match self.catalog.causality.tracking {
            Tracking::Causes => !statement.kind.targets().is_empty() || statement.kind.changed().is_some(),
            tracking => tracking == Tracking::Trace,
        };
        let body = match &statement.kind {
            StatementKind::Schema(schema) => {
                let event_type = self.catalog.declare_type(schema)?;
                return self.declare_expiry(event_type, &statement.options).map(|()| Vec::new());
            }
            StatementKind::Variable { name, ty, constant, value } => {
                return self.declare_variable(name, *ty, *constant, value.as_ref()).map(|()| Vec::new());
            }
            StatementKind::Context(context) => return self.declare_context(context).map(|()| Vec::new()),
            StatementKind::Index(store, columns) => return self.check_index(store, columns).map(|()| Vec::new()),
            StatementKind::Store(store) => self.declare_store(store, prints)?,
            StatementKind::Set { source, assignments } if !self.is_query(statement) => {
                let (source, (columns, effect)) = (self.source(source)?, self.assignments(assignments)?);
                Body { source, test: None, columns, effect }
            }
            StatementKind::Select(select) if !self.is_query(statement) => {
                let source = self.source(&select.from[0].source)?;
                let test = self.optional_test(select.test.as_ref())?;
                self.note_written(Stand::Where, select.test.as_ref());
                let (columns, effect) = self.select(select)?;
                Body { source, test, columns, effect }
            }
            _ => self.query_statement(statement, prints)?,
        };
        let name = statement.name.as_ref().map_or_else(|| format!("stmt-{index}"), |name| name.text.clone());
        let query = self.first_rule + self.draft.feeders.len() as u32;
        let feeders = std::mem::take(&mut self.draft.feeders).into_iter().map(|(_, source, input)| Body {
            source,
            test: None,
            columns: Vec::new(),
            effect: Effect::Feed { query, input },
        });
        let rule = |(id, Body { source, test, columns, effect })| Rule {
            name: name.clone(),
            never: statement.never && id == query,
            cap: statement.cap,
            prints: prints && id == query,
            is_feeder: id != query,
            tags: self.scope.tags.clone(),
            source,
            test,
            columns,
            effect,
            span: statement.span,
            places: self.scope.places.clone(),
            tests: self.scope.tests.clone(),
        };
        Ok((self.first_rule..).zip(feeders.chain([body])).map(rule).collect())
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
                self.scope.pattern_aliases.extend(alias.as_ref().map(|alias| alias.text.clone()));
                Ok(Source::Pattern {
                    pattern,
                    suppress: *suppress_overlapping,
                    discard: *discard_partials,
                    partition: None,
                })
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
