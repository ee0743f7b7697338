//! `on ... select`, `merge`, `update` and `delete`, which join a trigger to a store, and the splitting of a stream.

use followby_kernel::tables::{ActionKind, Effect};

use super::names::{Event, Holder, Meaning, suggest};
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::query::{Action, Clause};
use crate::rule::Column;
use crate::syntax::ast::{
    Expr, MergeAction, MergeClause, Name, Options, Select, SelectItem, Stream, Trigger, TriggerAction,
};
use crate::term::Term;

type Columns = Vec<(String, Column)>;

impl Checker<'_> {
    pub(super) fn trigger(&mut self, trigger: &Trigger, options: &Options, prints: bool) -> Checked<(Columns, Effect)> {
        match &trigger.action {
            TriggerAction::Select { select, deletes } => {
                if let Some(second) = select.from.get(1) {
                    return Err(Diagnostic::unsupported("a join in `on ... select`", second.span));
                }
                self.sources(&[&trigger.source, &select.from[0]], true)?;
                self.target(&select.from[0])?;
                (self.query.select.answers_always, self.query.select.deletes) = (true, *deletes);
                self.select_clauses(select, options)
            }
            TriggerAction::Merge { target, test, clauses, only_deletes } => {
                self.sources(&[&trigger.source, target], true)?;
                let event = self.target(target)?;
                self.where_clause(test.as_ref())?;
                let view = &mut self.query.views[1];
                (view.on, view.preserves) =
                    (std::mem::take(&mut self.query.select.tests), [clauses.iter().any(|it| !it.is_matched), false]);
                self.query.merge =
                    clauses.iter().map(|clause| self.merge_clause(clause, event)).collect::<Checked<_>>()?;
                self.throttle(options, &[])?;
                self.query.select.shows = [prints && !only_deletes, prints];
                let columns = self
                    .all_fields(event, target.span)
                    .into_iter()
                    .map(|(name, meaning)| (name.text, self.column(meaning)));
                Ok((columns.collect(), Effect::None))
            }
            TriggerAction::Split { branches, to_all } => {
                self.split(&trigger.source, branches, *to_all, options, prints)
            }
        }
    }

    fn target(&self, target: &Stream) -> Checked<Event> {
        let stream = self.scope.streams.iter().flatten().find(|stream| stream.position == 1);
        stream
            .map(|stream| stream.event)
            .ok_or_else(|| Diagnostic::error("a table or a named window is needed here", target.span))
    }

    fn merge_clause(&mut self, clause: &MergeClause, target: Event) -> Checked<Clause> {
        // With no row of the target, a bare name and `*` are the trigger's.
        let streams = self.scope.streams.clone();
        if !clause.is_matched {
            self.scope.streams[0].retain(|stream| stream.position == 0);
        }
        let (test, mut actions) = (self.optional_test(clause.test.as_ref())?, Vec::new());
        for (action, test) in &clause.actions {
            let (kind, cells) = match action {
                MergeAction::Delete => (ActionKind::Delete, Vec::new()),
                MergeAction::Update(assignments) => (ActionKind::Update, self.updated(assignments, target)?),
                MergeAction::Insert(select) => self.routed(select, Some(target.event_type))?,
            };
            actions.push(Action { test: self.optional_test(test.as_ref())?, cells, kind });
        }
        self.scope.streams = streams;
        Ok(Clause { is_matched: clause.is_matched, test, actions })
    }

    /// An `insert` of a merge or a split. Its `*` is the trigger's event.
    fn routed(&mut self, select: &Select, target: Option<u32>) -> Checked<(ActionKind, Vec<Term>)> {
        let (streams, sources) = (self.scope.streams.clone(), self.query.sources);
        if matches!(select.items[..], [SelectItem::All(_)]) {
            self.scope.streams[0].retain(|stream| stream.position == 0);
        }
        self.query.sources = self.scope.streams[0].len().max(1);
        let checked = self.select(select);
        (self.scope.streams, self.query.sources) = (streams, sources);
        let (columns, effect) = checked?;
        let mut cells: Vec<Term> = columns.iter().flat_map(|(_, column)| column.cells()).collect();
        let stream =
            select.insert_into.as_ref().and_then(|insert| self.catalog.type_ids.get(&insert.stream.text)).copied();
        let kind = if stream == target { ActionKind::Insert } else { ActionKind::Route(effect) };
        if !matches!(kind, ActionKind::Route(Effect::Insert { .. })) {
            cells.push(self.terms.truth(true));
        }
        Ok((kind, cells))
    }

    /// The new row. Each assignment sees those before it, and `initial` is the row as it was.
    fn updated(&mut self, assignments: &[(Name, Expr)], target: Event) -> Checked<Vec<Term>> {
        let (schema, streams) = (self.catalog.schema(target.event_type).clone(), self.scope.streams.clone());
        let mut values = [vec![self.event_presence(target)], self.fields(target)].concat();
        self.scope.named.push(("initial".to_owned(), Meaning::Event(target)));
        for (name, value) in assignments {
            let Some((field, _)) = schema.declared().find(|(_, field)| field.name == name.text) else {
                let error = Diagnostic::error(format!("`{}` has no field `{}`", schema.name, name.text), name.span);
                return Err(suggest(error, name, schema.declared().map(|(_, field)| field.name.as_str())));
            };
            self.scope.made.push(values.clone());
            let so_far = Event { holder: Holder::Made(self.scope.made.len() - 1), ..target };
            self.scope.streams[0]
                .iter_mut()
                .filter(|stream| stream.position == 1)
                .for_each(|stream| stream.event = so_far);
            let meaning = self.meaning(value)?;
            let cells = self.inserted(&schema, field, meaning, name)?.cells();
            values[1 + field..][..cells.len()].copy_from_slice(&cells);
        }
        self.scope.named.pop();
        self.scope.streams = streams;
        values.rotate_left(1);
        Ok(values)
    }

    /// A split's own rows are the events that no branch takes.
    fn split(
        &mut self,
        source: &Stream,
        branches: &[Select],
        to_all: bool,
        options: &Options,
        prints: bool,
    ) -> Checked<(Columns, Effect)> {
        self.sources(&[source], true)?;
        let mut actions = Vec::new();
        for branch in branches {
            let (kind, cells) = self.routed(branch, None)?;
            actions.push(Action { test: self.optional_test(branch.test.as_ref())?, cells, kind });
        }
        let tests: Option<Vec<Term>> =
            actions.iter().map(|action| action.test.map(|test| self.terms.or_false(test))).collect();
        let clause = |test, actions| Clause { is_matched: false, test, actions };
        if let Some(tests) = tests.filter(|_| prints) {
            let is_taken = self.terms.chain(followby_kernel::tables::OpKind::Or, tests, crate::term::BOOL);
            actions.push(Action { test: Some(self.terms.not(is_taken)), cells: Vec::new(), kind: ActionKind::Show });
        }
        self.query.merge = match to_all {
            true => vec![clause(None, actions)],
            false => {
                actions.into_iter().map(|action| clause(action.test, vec![Action { test: None, ..action }])).collect()
            }
        };
        self.query.select.shows = [prints, false];
        let items = if prints { vec![SelectItem::All(source.span)] } else { Vec::new() };
        self.select_clauses(&Select { items, sides: [prints, false], ..Select::default() }, options)
    }
}
