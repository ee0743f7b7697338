//! The checked rules beside their tables, with the look-ups that lead from one to the other.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

use followby_kernel::tables::{self, Body, Head, Site, Tables, Wait};

use super::outline::number;
use super::query::Plans;
use super::quote;
use crate::emit::{Awaited, Notes};
use crate::plan::split::{self, split};
use crate::rule::{Filter, Rule, Source};
use crate::syntax::ast::{self, Span, StatementKind, TriggerAction};
use crate::term::{TagId, Term, Terms};
use crate::{Compiler, Diagnostics, Translation, syntax};

pub struct Study<'s> {
    pub source: &'s str,
    pub terms: Terms,
    pub tables: Tables,
    rules: Vec<Rule>,
    notes: Vec<Notes>,
    /// For each rule that is a query.
    plans: Vec<Option<Plans>>,
    /// The rules of each statement.
    statements: Vec<Range<usize>>,
    line_ends: Vec<usize>,
    /// Of the streams of `from` and `on`, by their spans.
    pub aliases: HashMap<Span, String>,
    /// By a statement and an event type, the filter of its context, whose tests the statement's own filters get.
    pub context_filters: HashMap<(Span, u32), Span>,
    /// For each rule that events start, the condition that they pass.
    start_conditions: Vec<Option<u32>>,
    /// For each type and each of its conditions, how many filters use it.
    pub uses: Vec<Vec<usize>>,
}

/// What users call a rule.
pub struct StatementView<'s> {
    pub feeders: Vec<RuleView<'s>>,
    pub main: RuleView<'s>,
}

pub struct RuleView<'s> {
    pub study: &'s Study<'s>,
    pub rule: &'s Rule,
    pub table: &'s tables::Rule,
    pub notes: &'s Notes,
    pub plans: Option<&'s Plans>,
    /// In the order of the text.
    pub filters: Vec<FilterView<'s>>,
    /// For each site that waits for an event, its place in `filters`.
    filter_of_site: HashMap<u32, usize>,
    /// Where each term is written, in the order of the text.
    places: OnceCell<HashMap<Term, Vec<Span>>>,
}

pub struct FilterView<'s> {
    pub tag: Option<TagId>,
    pub filter: &'s Filter,
    pub condition: u32,
    /// The filter that starts the rule has no site.
    pub site: Option<(u32, &'s Wait)>,
}

fn aliases(statement: &ast::Statement) -> impl Iterator<Item = (Span, String)> {
    let streams: Vec<&ast::Stream> = match &statement.kind {
        StatementKind::Select(select) => select.from.iter().collect(),
        StatementKind::On(trigger) => match &trigger.action {
            TriggerAction::Select { select, .. } => select.from.iter().chain([&trigger.source]).collect(),
            TriggerAction::Merge { target, .. } => vec![&trigger.source, target],
            TriggerAction::Split { .. } => Vec::new(),
        },
        _ => Vec::new(),
    };
    streams.into_iter().filter_map(|stream| match &stream.source {
        ast::Source::Stream { alias: Some(alias), .. } => Some((stream.span, alias.text.clone())),
        _ => None,
    })
}

impl<'s> Study<'s> {
    pub fn new(compiler: &Compiler, source: &'s str) -> Result<Self, Diagnostics> {
        let (mut notes, written) = (Vec::new(), syntax::parse(source)?);
        let Translation { rules, mut terms, tables } =
            compiler.translate(source, &written, |noted| notes.push(noted))?;
        let mut start_conditions = vec![None; rules.len()];
        let mut uses: Vec<Vec<usize>> = Vec::new();
        for conditions in tables.types.iter().map(|table| &table.network.conditions) {
            for (id, condition) in (0..).zip(conditions) {
                condition.starts.iter().for_each(|&rule| start_conditions[rule as usize] = Some(id));
            }
            uses.push(conditions.iter().map(|condition| condition.starts.len()).collect());
        }
        for site in tables.rules.iter().flat_map(|rule| &rule.sites) {
            if let Site::Wait(wait) = site {
                uses[wait.event_type as usize][wait.condition as usize] += 1;
            }
        }
        let line_ends = source.match_indices('\n').map(|(at, _)| at).collect();
        let plan =
            |rule: &Rule| if let Source::Query(query) = &rule.source { Plans::new(query, &mut terms) } else { None };
        let (plans, mut start) = (rules.iter().map(plan).collect(), 0);
        let ends = (1..).zip(&rules).filter(|(_, rule)| !rule.is_feeder);
        let statements = ends.map(|(end, _)| std::mem::replace(&mut start, end)..end).collect();
        let context_filter = |rule: &Rule| match &rule.source {
            Source::Stream(it) if it.span.end <= rule.span.start => Some(((rule.span, it.event_type), it.span)),
            _ => None,
        };
        let context_filters = rules.iter().filter_map(context_filter).collect();
        let aliases = written.iter().flat_map(aliases).collect();
        Ok(Self {
            source,
            terms,
            tables,
            rules,
            notes,
            plans,
            statements,
            line_ends,
            aliases,
            context_filters,
            start_conditions,
            uses,
        })
    }

    pub fn statements(&self) -> impl ExactSizeIterator<Item = StatementView<'_>> {
        self.statements.iter().map(|ids| StatementView {
            feeders: (ids.start..ids.end - 1).map(|id| self.rule(id)).collect(),
            main: self.rule(ids.end - 1),
        })
    }

    /// Feeders too.
    pub fn rules(&self) -> impl Iterator<Item = RuleView<'_>> {
        (0..self.rules.len()).map(|id| self.rule(id))
    }

    fn rule(&self, id: usize) -> RuleView<'_> {
        let (rule, table, notes) = (&self.rules[id], &self.tables.rules[id], &self.notes[id]);
        let start = match &rule.source {
            Source::Stream(filter) => Some((None, filter)),
            Source::Recognize(recognize) => Some((None, &recognize.filter)),
            Source::Query(_) | Source::Pattern { partition: Some(_), .. } => None,
            Source::Pattern { pattern, .. } => match split(pattern).0 {
                split::Head::Filter { tag, filter } => Some((tag, filter)),
                _ => None,
            },
        };
        let start = start.zip(self.start_conditions[id]);
        let start = start.map(|((tag, filter), condition)| FilterView { tag, filter, condition, site: None });
        let waits = (0..).zip(table.sites.iter().zip(&notes.sites)).filter_map(|(site, pair)| match pair {
            (Site::Wait(wait), Awaited::Event { tag, filter }) => {
                Some(FilterView { tag: *tag, filter, condition: wait.condition, site: Some((site, wait)) })
            }
            _ => None,
        });
        let mut filters: Vec<FilterView> = start.into_iter().chain(waits).collect();
        filters.sort_by_key(|view| view.filter.span.start);
        let filter_of_site = filters.iter().enumerate().filter_map(|(at, view)| Some((view.site?.0, at))).collect();
        let plans = self.plans[id].as_ref();
        RuleView { study: self, rule, table, notes, plans, filters, filter_of_site, places: OnceCell::new() }
    }

    pub fn type_name(&self, event_type: u32) -> String {
        quote::name(&self.tables.types[event_type as usize].schema.name)
    }

    pub fn field_name(&self, event_type: u32, field: u32) -> String {
        quote::name(&self.tables.types[event_type as usize].schema.fields[field as usize].name)
    }
}

impl<'s> RuleView<'s> {
    pub fn title(&self) -> String {
        let line = self.study.line_ends.partition_point(|&end| end < self.rule.span.start) + 1;
        format!("Rule {} (line {})", quote::name(&self.rule.name), number(line))
    }

    /// The place in `filters` of what a site waits for, unless it is a timer.
    pub fn filter_at(&self, site: u32) -> Option<usize> {
        self.filter_of_site.get(&site).copied()
    }

    pub fn packed(&self) -> Option<&'s tables::Packed> {
        let Body::Pattern(body) = &self.table.body else { return None };
        let Head::Filter { packed: Some(site), .. } = body.head else { return None };
        if let Site::Packed(packed) = &self.table.sites[site as usize] { Some(packed) } else { None }
    }

    /// Where a term is first written within a span. One term can stand for the fields of several types, so it matters.
    pub fn place(&self, term: Term, within: Span) -> Option<Span> {
        let places = self.places.get_or_init(|| {
            let mut places: HashMap<Term, Vec<Span>> = HashMap::new();
            self.rule.places.iter().for_each(|&(term, span)| places.entry(term).or_default().push(span));
            places.values_mut().for_each(|spans| spans.sort_by_key(|span| span.start));
            places
        });
        let spans = places.get(&term)?;
        spans
            .get(spans.partition_point(|span| span.start < within.start))
            .copied()
            .filter(|span| span.end <= within.end)
    }
}
