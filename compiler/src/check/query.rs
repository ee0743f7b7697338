//! A statement as a stream query: its sources, and the clauses of its `select`.

use followby_kernel::tables::{Effect, Input, RateMode};

use super::columns::Selected;
use super::contexts::ContextScope;
use super::names::Meaning;
use super::{Body, Checked, Checker};
use crate::causes::Stand;
use crate::diagnostic::Diagnostic;
use crate::query::{Aggregate, Amount, Feeder, Rate};
use crate::rule::{Column, Source};
use crate::syntax::ast::{self, ENTERING, Expr, ExprKind, Options, Select, Span, Statement, StatementKind};
use crate::term::{Kind, Term, Terms, Ty};

/// When a feeder acts, among those of its statement.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    Open,
    CloseFirst,
    Subquery,
    Source,
    CloseLast,
}

/// What the checker needs only while it gathers a query.
#[derive(Default)]
pub struct Draft {
    pub is_query: bool,
    /// The statement was being checked as a plain one, and has turned out to be a query.
    pub is_needed: bool,
    /// The statement is no declaration.
    pub may_become_query: bool,
    pub feeders: Vec<(Turn, Source, Input)>,
    pub context: Option<ContextScope>,
    pub reclaim: Option<followby_kernel::tables::Reclaim>,
    /// Those of the `select` being checked, where an aggregate may stand.
    pub aggregates: Option<Vec<Aggregate>>,
    /// How many lookups are open.
    pub depth: u32,
    /// The sources have been checked, so each term reads rows that are loaded.
    pub has_sources: bool,
}

impl Draft {
    pub fn new(is_query: bool, may_become_query: bool) -> Self {
        Self { is_query, may_become_query, ..Self::default() }
    }
}

impl Checker<'_> {
    /// Whether its clauses show that the statement is a query, or an earlier attempt has.
    pub(super) fn is_query(&mut self, statement: &Statement) -> bool {
        let is_stored = |source: &&ast::Source| {
            let ast::Source::Stream { filter, .. } = source else { return false };
            self.catalog.type_ids.get(&filter.event_type.text).is_some_and(|ty| self.catalog.stores.contains_key(ty))
        };
        let has_clauses = |select: &Select| {
            let inserts = select.insert_into.as_ref().map_or(ENTERING, |insert| insert.sides);
            let is_plain = matches!(&select.from[..], [only] if only.windows.is_empty() && !only.is_unidirectional);
            let is_ordered = !select.order_by.is_empty() || select.limit.is_some() || select.output.is_some();
            let is_grouped = !select.group_by.is_empty() || select.having.is_some() || select.is_distinct;
            !is_plain
                || is_ordered
                || is_grouped
                || [select.sides, inserts] != [ENTERING; 2]
                || statement.kind.sources().iter().any(is_stored)
        };
        self.draft.is_query
            || statement.options.context.is_some()
            || statement.options.throttle.is_some()
            || matches!(&statement.kind, StatementKind::Select(select) if has_clauses(select))
    }

    /// Fails, so that the statement is checked again, unless it is being checked as a query.
    pub(super) fn need_query(&mut self, span: Span) -> Checked<()> {
        self.draft.is_needed = !self.draft.is_query && self.draft.may_become_query;
        if self.draft.is_query { Ok(()) } else { Err(Diagnostic::error("this belongs in a `select`", span)) }
    }

    pub(super) fn add_feeder(&mut self, turn: Turn, source: Source, input: Input, key: Vec<Term>) {
        let at = self.draft.feeders.partition_point(|(earlier, ..)| *earlier <= turn);
        let (is_stream, is_held) =
            (matches!(source, Source::Stream(_)), matches!(source, Source::Pattern { partition: Some(_), .. }));
        self.query.feeders.insert(at, Feeder { input, key, is_stream, is_held });
        self.draft.feeders.insert(at, (turn, source, input));
    }

    pub(super) fn query_statement(&mut self, statement: &Statement, prints: bool) -> Checked<Body> {
        (self.draft.is_query, self.draft.reclaim) = (true, statement.options.reclaim);
        if let Some(context) = &statement.options.context {
            self.enter_context(context)?;
        }
        let (columns, effect) = match &statement.kind {
            StatementKind::Select(select) => {
                self.sources(&select.from.iter().collect::<Vec<_>>(), false)?;
                self.select_clauses(select, &statement.options)?
            }
            StatementKind::Set { source, assignments } => {
                let (windows, span) = (Vec::new(), statement.span);
                let stream = ast::Stream {
                    source: source.clone(),
                    windows,
                    is_unidirectional: false,
                    preserves: [false; 2],
                    on: None,
                    span,
                };
                self.sources(&[&stream], true)?;
                (self.query.select.shows, self.query.select.acts) = (ENTERING, ENTERING);
                self.throttle(&statement.options, &[])?;
                self.assignments(assignments)?
            }
            StatementKind::On(trigger) => self.trigger(trigger, &statement.options, prints)?,
            _ => unreachable!("the other statements are declarations"),
        };
        self.filter_by_where();
        self.note_where_as_filter();
        self.finish_context()?;
        self.bound_joins()?;
        Ok(Body { source: Source::Query(Box::new(std::mem::take(&mut self.query))), test: None, columns, effect })
    }

    /// As in Esper, with no window, the `where` of one stream is its filter. So `prior` sees only what passes.
    fn filter_by_where(&mut self) {
        let (query, terms) = (&mut self.query, &mut *self.terms);
        let is_plain = query.views.len() == 1 && query.views[0].store().is_some_and(|store| !store.keeps_rows);
        let (true, Some(tag), [(_, Source::Stream(filter), _)]) =
            (is_plain, query.views[0].tag, &mut self.draft.feeders[..])
        else {
            return;
        };
        let mut untag = |terms: &mut Terms, part: Term| match *terms.kind(part) {
            Kind::Tagged { tag: read, value } if read == tag => Ok(Some(value)),
            Kind::Tagged { .. } | Kind::Prior { .. } | Kind::Lookup { .. } | Kind::Register(_) => Err(()),
            _ => Ok(None),
        };
        let tests = query.select.tests.iter().map(|&test| terms.rewrite(test, &mut Default::default(), &mut untag));
        if let Ok(tests) = tests.collect::<Result<Vec<_>, _>>() {
            filter.tests.extend(tests);
            query.select.tests.clear();
        }
    }

    pub(super) fn where_clause(&mut self, test: Option<&Expr>) -> Checked<()> {
        if let Some(test) = self.optional_test(test)? {
            self.terms.conjuncts(test, &mut self.query.select.tests);
        }
        Ok(())
    }

    /// All that follows `from`, and the columns.
    pub(super) fn select_clauses(
        &mut self,
        select: &Select,
        options: &Options,
    ) -> Checked<(Vec<(String, Column)>, Effect)> {
        let is_derived = self.query.select.is_derived;
        if let (true, Some(key)) = (is_derived, select.group_by.first()) {
            return Err(Diagnostic::unsupported("`group by` over a statistical view", key.span)
                .help("`insert into` a stream, and group that"));
        }
        self.where_clause(select.test.as_ref())?;
        self.note_written(if is_derived { Stand::Having } else { Stand::Where }, select.test.as_ref());
        for key in &select.group_by {
            let key = self.value(key)?;
            self.query.select.group_by.push(key);
        }
        self.draft.aggregates = (!is_derived).then(Vec::new);
        let selected = self.selected(select)?;
        let mut having = Vec::from_iter(self.optional_test(select.having.as_ref())?);
        self.note_written(Stand::Having, select.having.as_ref());
        if is_derived {
            // Its rows are the view's, so `where` tests them as `having` would.
            having.append(&mut self.query.select.tests);
        }
        self.query.select.having = self.terms.all(having);
        for (key, is_descending) in &select.order_by {
            let term = self.column_or_value(key, &selected)?;
            if self.terms.ty(term) == crate::term::OBJECT {
                return Err(
                    Diagnostic::error("an object has no order", key.span).help("`cast` it to a number or to `string`")
                );
            }
            self.query.select.order_by.push((term, *is_descending));
        }
        self.throttle(options, &selected)?;
        self.query.select.aggregates.extend(self.draft.aggregates.take().unwrap_or_default());

        let mut count = |count: &Option<Expr>| {
            count.as_ref().map(|it| self.setting(it, |own, it| own.whole_number(it, "a limit"))).transpose()
        };
        let (offset, limit) = (count(&select.offset)?, count(&select.limit)?);
        select.output.iter().try_for_each(|output| self.output(output))?;
        let own = &mut self.query.select;
        (own.offset, own.limit, own.is_distinct, own.reclaim) = (offset, limit, select.is_distinct, options.reclaim);
        (own.shows, own.acts) = (select.sides, select.insert_into.as_ref().map_or([false; 2], |insert| insert.sides));
        // A row can't hold a repeat's list, so it gets an array.
        let selected = selected.into_iter().map(|(name, meaning)| (name, self.packed(meaning))).collect();
        self.columns(select, selected)
    }

    pub(super) fn throttle(&mut self, options: &Options, selected: &[Selected]) -> Checked<()> {
        if let Some((keys, period)) = &options.throttle {
            let keys = keys.iter().map(|key| self.column_or_value(key, selected)).collect::<Checked<_>>()?;
            self.query.select.throttle =
                Some((keys, self.positive_setting(period, "the period of `@throttle`", true)?));
        }
        Ok(())
    }

    /// A name may be a column's.
    fn column_or_value(&mut self, expr: &Expr, selected: &[Selected]) -> Checked<Term> {
        let is_named =
            |(name, _): &&Selected| matches!(&expr.kind, ExprKind::Name(written) if written.text == name.text);
        match selected.iter().find(is_named) {
            Some((_, Meaning::Value(term))) => Ok(*term),
            _ => self.value(expr),
        }
    }

    /// A size or a period, which may read variables but no event.
    pub(super) fn setting(
        &mut self,
        expr: &Expr,
        check: impl FnOnce(&mut Self, &Expr) -> Checked<Term>,
    ) -> Checked<Term> {
        let aggregates = self.draft.aggregates.take();
        let term = check(self, expr)?;
        self.draft.aggregates = aggregates;
        let reads = self.terms.reads(term);
        let has_lookup = self.terms.contains(term, |kind| matches!(kind, Kind::Lookup { .. }));
        if reads.event || reads.tags || has_lookup || self.terms.ty(term) == Ty::Null || self.terms.is_null(term) {
            return Err(Diagnostic::error("this must be a constant or a variable, and not null", expr.span));
        }
        Ok(term)
    }

    pub(super) fn positive_setting(&mut self, expr: &Expr, what: &str, is_period: bool) -> Checked<Term> {
        let term =
            self.setting(expr, |own, expr| if is_period { own.period(expr) } else { own.whole_number(expr, what) })?;
        if self.terms.is_constant(term) { self.positive_constant(term, expr, what).map(|_| term) } else { Ok(term) }
    }

    fn output(&mut self, output: &ast::Output) -> Checked<()> {
        self.query.select.after = match &output.after {
            Some(ast::Amount::Period(period)) => Some(Amount::Nanos(self.setting(period, Self::period)?)),
            Some(ast::Amount::Events(count)) => {
                Some(Amount::Events(self.setting(count, |own, it| own.whole_number(it, "a count of events"))?))
            }
            None => None,
        };
        let Some(mode) = output.mode else { return Ok(()) };
        let every = match &output.every {
            Some(ast::Amount::Period(period)) => {
                Some(Amount::Nanos(self.positive_setting(period, "the period of `output`", true)?))
            }
            Some(ast::Amount::Events(count)) => {
                Some(Amount::Events(self.positive_setting(count, "a count of events", false)?))
            }
            None => None,
        };
        let at = output.at.as_ref().map(|fields| self.schedule(fields, output.span)).transpose()?;
        if at.as_ref().is_some_and(|(_, computed, _)| !computed.is_empty()) {
            return Err(Diagnostic::unsupported("a computed field in `output at`", output.span));
        }
        if mode == RateMode::First && every.is_none() && !self.query.select.group_by.is_empty() {
            return Err(Diagnostic::unsupported("`output first` with `group by` and without `every`", output.span));
        }
        if output.when_terminated && self.draft.context.is_none() {
            return Err(Diagnostic::error("`when terminated` needs a context, whose partitions end", output.span));
        }
        self.query.select.rate =
            Some(Rate { mode, every, at: at.map(|(cron, _, zone)| (cron, zone)), at_end: output.when_terminated });
        Ok(())
    }
}
