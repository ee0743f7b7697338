//! Subqueries. Each is a view of its own, and one or more lookups in it, which are passed what they read from outside.

use std::collections::HashMap;

use followby_kernel::tables::OpKind;

use super::names::{Clause, Event, Holder, Meaning};
use super::streams::{Role, Stream};
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::query::{Aggregate, Lookup, LookupKind, View};
use crate::syntax::ast::{self, BinaryOp, ENTERING, Expr, ExprKind, Name, Select, SelectItem, Span};
use crate::term::{BOOL, Kind, Term, Terms, Ty};

struct Subquery {
    view: u32,
    tests: Vec<Term>,
    value: Option<Term>,
    aggregates: Vec<Aggregate>,
    having: Option<Term>,
    span: Span,
}

fn refuse_clauses(select: &Select) -> Checked<(&ast::Filter, Option<&Name>)> {
    let clauses = [
        (select.from.len() > 1, "a join"),
        (!select.group_by.is_empty(), "`group by`"),
        (select.output.is_some(), "`output`"),
        (!select.order_by.is_empty() || select.limit.is_some(), "`order by` or `limit`"),
        (select.is_distinct || select.sides != ENTERING, "`distinct` or `rstream`"),
        (select.items.len() > 1, "more than one column"),
    ];
    match (clauses.into_iter().find(|(is_there, _)| *is_there), &select.from[0].source) {
        (Some((_, what)), _) => Err(Diagnostic::unsupported(&format!("{what} in a subquery"), select.span)),
        (None, ast::Source::Stream { filter, alias }) => Ok((filter, alias.as_ref())),
        _ => Err(Diagnostic::unsupported("a pattern in a subquery", select.from[0].span)
            .help("`insert into` a stream first")),
    }
}

impl Checker<'_> {
    fn subquery(&mut self, select: &Select) -> Checked<Subquery> {
        self.need_query(select.span)?;
        if self.scope.lambdas > 0 || !matches!(self.scope.clause, Clause::Other) || self.query.is_shared {
            return Err(Diagnostic::unsupported(
                "a subquery in a lambda, in `match_recognize` or in a declaration",
                select.span,
            ));
        }
        let (source, view) = (refuse_clauses(select)?, self.query.views.len());
        if view >= followby_kernel::limits::FIELDS_MAX / 4 {
            return Err(Diagnostic::error(
                format!("this statement has more subqueries than the limit of {view}"),
                select.span,
            ));
        }
        self.query.views.push(View::default());
        let depth = std::mem::take(&mut self.draft.depth);
        let stream = self.stream_view(view, &select.from[0], source, Role::Subquery)?;

        // The event that a filter tests is one more stream around the subquery.
        let (event, levels) = (self.scope.event.clone(), self.scope.streams.len());
        let around = self.current_event().map(|event| Stream {
            alias: self.scope.event.take().and_then(|it| it.1),
            event,
            derived: None,
            position: 0,
        });
        self.scope.streams.extend(around.into_iter().chain([stream]).map(|stream| vec![stream]));
        let outer = self.draft.aggregates.take();
        self.draft.depth = depth + 1;
        let mut tests = Vec::new();
        if let Some(test) = self.optional_test(select.test.as_ref())? {
            self.terms.conjuncts(test, &mut tests);
        }
        self.draft.aggregates = Some(Vec::new());
        let value =
            if let SelectItem::Column { value, .. } = &select.items[0] { Some(self.value(value)?) } else { None };
        let mut having = self.optional_test(select.having.as_ref())?;
        let aggregates = std::mem::replace(&mut self.draft.aggregates, outer).unwrap_or_default();
        (self.scope.event, self.draft.depth) = (event, depth);
        self.scope.streams.truncate(levels);
        if aggregates.is_empty() {
            tests.extend(having.take());
        } else if value
            .into_iter()
            .chain(having)
            .any(|term| self.query.views_read(self.terms, term).contains(&(view as u32)))
        {
            return Err(Diagnostic::error(
                "a subquery with aggregates reads its own fields only inside them",
                select.span,
            ));
        }
        Ok(Subquery { view: view as u32, tests, value, aggregates, having, span: select.span })
    }

    fn value_of(subquery: &Subquery) -> Checked<Term> {
        subquery.value.ok_or_else(|| {
            Diagnostic::unsupported("a whole event as the value of a subquery", subquery.span).help("select one field")
        })
    }

    /// Adds a lookup, with all that it reads from outside its view passed to it.
    pub(super) fn add_lookup(
        &mut self,
        view: u32,
        mut tests: Vec<Term>,
        mut kind: LookupKind,
        ty: Ty,
        span: Span,
    ) -> Term {
        let reads_row = matches!(kind, LookupKind::Previous { .. } | LookupKind::PreviousCount);
        let aggregates = if let LookupKind::Aggregated(aggregates, _) = &kind { &aggregates[..] } else { &[] };
        let results: Vec<_> = aggregates.iter().map(|aggregate| aggregate.result.reg).collect();
        let mut terms: Vec<&mut Term> = tests.iter_mut().collect();
        match &mut kind {
            LookupKind::Only(value) => terms.push(value),
            LookupKind::Aggregated(aggregates, value) => {
                terms.extend(
                    aggregates.iter_mut().flat_map(|it| it.arguments.iter_mut().chain(&mut it.filter)).chain([value]),
                );
            }
            LookupKind::Exists | LookupKind::Previous { .. } | LookupKind::PreviousCount => {}
        }
        let (tag, registers) = (self.query.views[view as usize].tag, &mut *self.registers);
        let (mut passes, mut done) = (Vec::new(), HashMap::new());
        let mut pass = |terms: &mut Terms, term: Term| {
            let reads = terms.reads(term);
            let is_own = terms.contains(term, |kind| match kind {
                Kind::Register(reg) => results.contains(reg),
                kind => kind.tag().is_some_and(|read| Some(read) == tag),
            });
            match (reads.event || reads.tags, is_own) {
                (false, _) => Some(term),
                (true, true) => None,
                (true, false) => {
                    let load = registers.loaded(terms.is_counted(term));
                    passes.push((load.reg, term));
                    Some(terms.add(Kind::Register(load.reg), terms.ty(term)))
                }
            }
        };
        for term in terms {
            *term = self.terms.substitute(*term, &mut done, &mut pass);
        }
        self.query.lookups.push(Lookup { view, depth: self.draft.depth + 1, tests, kind, span });
        self.terms.add(
            Kind::Lookup { statement: self.first_rule, index: self.query.lookups.len() as u32 - 1, passes, reads_row },
            ty,
        )
    }

    /// Whether the subquery has a row for which a further test holds.
    fn has_row(&mut self, subquery: &Subquery, test: Option<Term>) -> Term {
        let (view, span, mut tests) = (subquery.view, subquery.span, subquery.tests.clone());
        if subquery.aggregates.is_empty() {
            test.into_iter().for_each(|test| self.terms.conjuncts(test, &mut tests));
            return self.add_lookup(view, tests, LookupKind::Exists, BOOL, span);
        }
        let Some(holds) = self.terms.all(subquery.having.into_iter().chain(test).collect()) else {
            return self.terms.truth(true);
        };
        let kind = LookupKind::Aggregated(subquery.aggregates.clone(), self.terms.or_false(holds));
        self.add_lookup(view, tests, kind, BOOL, span)
    }

    pub(super) fn exists(&mut self, select: &Select) -> Checked<Term> {
        self.subquery(select).map(|subquery| self.has_row(&subquery, None))
    }

    pub(super) fn scalar_subquery(&mut self, select: &Select) -> Checked<Meaning> {
        let subquery = self.subquery(select)?;
        let value = Self::value_of(&subquery)?;
        let none = self.terms.null(self.terms.ty(value));
        let kind = match (subquery.aggregates, subquery.having) {
            (aggregates, _) if aggregates.is_empty() => LookupKind::Only(value),
            (aggregates, having) => LookupKind::Aggregated(
                aggregates,
                having.map_or(value, |having| self.terms.choose(having, value, none)),
            ),
        };
        Ok(Meaning::Value(self.add_lookup(subquery.view, subquery.tests, kind, self.terms.ty(value), select.span)))
    }

    /// `in`, `any` and `all`, with SQL's nulls. Each question that it asks can use an index.
    pub(super) fn compare_with_subquery(
        &mut self,
        op: BinaryOp,
        left: &Expr,
        select: &Select,
        all: bool,
    ) -> Checked<Term> {
        let is_equality = matches!(op, BinaryOp::Equal | BinaryOp::NotEqual);
        let own = if is_equality { self.value(left) } else { self.ordered(left) }?;
        let subquery = self.subquery(select)?;
        let value = Self::value_of(&subquery)?;
        // `all` holds unless the opposite holds of some row.
        let decisive = match (op, all) {
            (op, false) => op,
            (BinaryOp::Equal, _) => BinaryOp::NotEqual,
            (BinaryOp::NotEqual, _) => BinaryOp::Equal,
            (BinaryOp::Less, _) => BinaryOp::GreaterOrEqual,
            (BinaryOp::LessOrEqual, _) => BinaryOp::Greater,
            (BinaryOp::Greater, _) => BinaryOp::LessOrEqual,
            _ => BinaryOp::Less,
        };
        let test = self.apply(decisive, [(own, left.span), (value, select.span)])?;
        let (has_own, has_value) = (self.terms.is_present(own), self.terms.is_present(value));
        let (lacks_own, lacks_value) = (self.terms.not(has_own), self.terms.not(has_value));
        let (decided, has_any) = (self.has_row(&subquery, Some(test)), self.has_row(&subquery, None));
        // As in Esper, an order with `any` passes over nulls, unless there is nothing else.
        let is_doubtful = match is_equality || all {
            true => self.has_row(&subquery, Some(lacks_value)),
            false => {
                let has_values = self.has_row(&subquery, Some(has_value));
                self.terms.not(has_values)
            }
        };
        let is_unknown = self.terms.op(OpKind::Or, lacks_own, is_doubtful, BOOL);
        let arms = vec![
            [decided, self.terms.truth(!all)],
            [self.terms.op(OpKind::And, has_any, is_unknown, BOOL), self.terms.null(BOOL)],
        ];
        let otherwise = self.terms.truth(all);
        Ok(self.terms.add(Kind::Choose { arms, otherwise }, BOOL))
    }

    /// `Table[key].column`, or `Table.column` where there is no key.
    pub(super) fn table_column(&mut self, base: &Expr, column: &Name) -> Option<Checked<Meaning>> {
        let (mut table, mut keys) = (base, Vec::new());
        while let ExprKind::Index { base, index } = &table.kind {
            keys.insert(0, &**index);
            table = base;
        }
        let ExprKind::Name(name) = &table.kind else { return None };
        let event_type = *self.catalog.type_ids.get(&name.text)?;
        let primary_key = self.catalog.stores.get(&event_type).filter(|store| store.is_table)?.primary_key.clone();
        if keys.is_empty()
            && (self.owner(&name.text).is_some()
                || self.current_event().is_some_and(|event| event.event_type == event_type))
        {
            return None;
        }
        let span = base.span.to(column.span);
        if primary_key.len() != keys.len() {
            let error =
                Diagnostic::error(format!("`{}` has {} columns in its key", name.text, primary_key.len()), span);
            return Some(Err(error.help("give a value for each: `Table[first, second].column`")));
        }
        // No rule can write this alias, and the key is checked before it is in scope.
        let named = |text: &str| Name { text: text.to_owned(), span };
        let of_row = |name: Name| Expr {
            kind: ExprKind::Member { base: Box::new(Expr { kind: ExprKind::Name(named("#row")), span }), name },
            span,
        };
        let (filter, alias) = (ast::Filter { event_type: name.clone(), tests: Vec::new(), span }, Some(named("#row")));
        let stream = ast::Stream {
            source: ast::Source::Stream { filter, alias },
            windows: Vec::new(),
            is_unidirectional: false,
            preserves: [false; 2],
            on: None,
            span,
        };
        let items = vec![SelectItem::Column { value: of_row(column.clone()), alias: None }];
        let select = Select { sides: ENTERING, items, from: vec![stream], span, ..Select::default() };
        Some(keys.into_iter().map(|key| self.value(key)).collect::<Checked<Vec<_>>>().and_then(|keys| {
            let subquery = self.subquery(&select)?;
            let tag = self.query.views[subquery.view as usize].tag.unwrap_or_default();
            let mut tests = Vec::new();
            for (&field, key) in primary_key.iter().zip(keys) {
                let own = self.field(Event::whole(event_type, Holder::Tag(tag)), field as usize);
                tests.push(self.apply(BinaryOp::Equal, [(own, span), (key, span)])?);
            }
            let value = Self::value_of(&subquery)?;
            Ok(Meaning::Value(self.add_lookup(
                subquery.view,
                tests,
                LookupKind::Only(value),
                self.terms.ty(value),
                span,
            )))
        }))
    }
}
