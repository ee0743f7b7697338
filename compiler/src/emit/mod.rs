//! From checked rules to the kernel's tables.

mod aggregates;
mod automaton;
mod causes;
mod code;
mod columns;
mod index;
mod lookups;
mod network;
mod nodes;
mod notes;
mod outline;
mod packed;
mod pattern;
mod query;
mod recognize;
mod registers;
mod select;
mod slots;

use followby_kernel::tables::{self, ActionKind, Body, ColumnShape, Effect, Output, OutputColumn, Stored, Tables};
use network::Networks;
pub use notes::{Awaited, Notes};
pub use registers::Registers;
use slots::Slots;

use crate::causes::Tracking;
use crate::check::Catalog;
use crate::diagnostic::Diagnostic;
use crate::query::Query;
use crate::rule::{Column, Rule, Source};
use crate::term::{Term, Terms};

/// Writes one rule's tables.
struct Emitter<'a> {
    terms: &'a mut Terms,
    registers: &'a mut Registers,
    networks: &'a mut Networks,
    rule: &'a Rule,
    id: u32,
    slots: Slots,
    nodes: Vec<tables::Node>,
    sites: Vec<tables::Site>,
    notes: Notes,
    /// The last rule of its statement, which has the lookups.
    last_id: u32,
    /// If the rule is one. Its code reads rows where a pattern's reads tags.
    query: Option<&'a Query>,
    /// For each view.
    columns: Vec<columns::Columns>,
    trackers: Vec<tables::Tracker>,
    /// Of the lookup whose code is being written.
    depth: u32,
    error: Option<Diagnostic>,
    tracking: Tracking,
    outline: tables::Outline,
}

/// What one rule gives.
struct Emitted {
    table: tables::Rule,
    notes: Notes,
    outline: tables::Outline,
    /// The cells of each of its feeders.
    fed: Vec<Vec<Term>>,
}

/// Hands each rule's notes to `noted`, in order.
pub fn tables(
    checked: &[Rule],
    terms: &mut Terms,
    catalog: Catalog,
    mut registers: Registers,
    mut noted: impl FnMut(Notes),
) -> Result<Tables, Diagnostic> {
    let mut networks = Networks::new(catalog.types.len());
    let (mut rules, mut outlines, tracking) = (Vec::new(), Vec::new(), catalog.causality.tracking);
    for statement in checked.split_inclusive(|rule| !rule.is_feeder) {
        let (first_id, feeders) = (rules.len() as u32, statement.len() - 1);
        let mut emit = |place: usize, fed: Option<Vec<Term>>| {
            let (id, last_id) = (first_id + place as u32, first_id + feeders as u32);
            let emitter = Emitter::new(terms, &mut registers, &mut networks, &statement[place], tracking);
            Emitter { id, last_id, ..emitter }.emit(fed)
        };
        // Its feeders give a query only what its code reads.
        let mut last = emit(feeders, None)?;
        let fed = std::mem::take(&mut last.fed).into_iter().enumerate().map(|(place, cells)| emit(place, Some(cells)));
        for emitted in fed.chain([Ok(last)]) {
            let Emitted { table, notes, outline, .. } = emitted?;
            outlines.extend((tracking == Tracking::Trace).then_some(outline));
            noted(notes);
            rules.push(table);
        }
    }
    let causes = (tracking != Tracking::None).then(|| {
        let no_rule = Rule::blank();
        let types = Emitter::new(terms, &mut registers, &mut networks, &no_rule, tracking).kinships(&catalog);
        let derives = tracking == Tracking::Trace
            || !catalog.stores.is_empty()
            || rules.iter().flat_map(inserted_types).next().is_some();
        tables::Causes { types, derives, outlines }
    });
    let parents: Vec<_> = (0..catalog.types.len() as u32).map(|event_type| catalog.parent(event_type)).collect();
    let (spaces, networks) = networks.finish(&mut rules, &parents);
    let mut types: Vec<_> = catalog
        .types
        .into_iter()
        .zip(networks)
        .zip(parents)
        .map(|((schema, network), parent)| tables::EventTable {
            schema,
            parent,
            inserted: false,
            stored: None,
            network,
        })
        .collect();
    for (&event_type, store) in &catalog.stores {
        let table = &mut types[event_type as usize];
        (table.inserted, table.stored) =
            (true, Some(if store.is_table { Stored::Table } else { Stored::Window }(store.rule)));
    }
    for event_type in rules.iter().flat_map(inserted_types) {
        types[event_type as usize].inserted = true;
    }
    // An input's rows are never taken to be of this type, unless they say so.
    types.last_mut().filter(|_| causes.is_some()).into_iter().for_each(|other| other.inserted = true);
    Ok(Tables {
        origin: tables::Origin::default(),
        types,
        rules,
        statements: Vec::new(),
        groups: Vec::new(),
        variables: catalog.settings,
        globals: registers.into_globals(),
        zones: catalog.zones,
        library: catalog.library,
        spaces,
        causes,
    })
}

fn inserted_types(rule: &tables::Rule) -> impl Iterator<Item = u32> {
    let clauses = if let Body::Query(query) = &rule.body { &query.merge[..] } else { &[] };
    let actions = clauses.iter().flat_map(|clause| &clause.actions);
    let routes =
        actions.filter_map(|action| if let ActionKind::Route(effect) = &action.kind { Some(effect) } else { None });
    routes
        .chain([&rule.output.effect])
        .filter_map(|effect| if let Effect::Insert { event_type } = effect { Some(*event_type) } else { None })
}

impl<'a> Emitter<'a> {
    fn new(
        terms: &'a mut Terms,
        registers: &'a mut Registers,
        networks: &'a mut Networks,
        rule: &'a Rule,
        tracking: Tracking,
    ) -> Self {
        let (id, last_id, slots, nodes, sites, notes, query, columns, trackers, depth, error, outline) =
            Default::default();
        Self {
            terms,
            registers,
            networks,
            rule,
            id,
            slots,
            nodes,
            sites,
            notes,
            last_id,
            query,
            columns,
            trackers,
            depth,
            error,
            tracking,
            outline,
        }
    }

    fn emit(mut self, fed: Option<Vec<Term>>) -> Result<Emitted, Diagnostic> {
        let rule = self.rule;
        let output = |emitter: &mut Self, event_type: Option<u32>| {
            let mut cells = fed.unwrap_or_else(|| emitter.cells());
            cells.extend(emitter.has_members().then(|| emitter.members()));
            emitter.outline_clauses();
            emitter.output(cells, event_type)
        };
        let (output, body) = match &rule.source {
            Source::Stream(filter) => {
                let output = output(&mut self, Some(filter.event_type));
                self.start_on(filter);
                (output, Body::Stream)
            }
            Source::Pattern { pattern, suppress, discard, partition } => (
                output(&mut self, None),
                Body::Pattern(self.pattern_body(pattern, *suppress, *discard, partition.as_deref())),
            ),
            Source::Recognize(recognize) => {
                (output(&mut self, None), Body::Recognize(Box::new(self.recognizer(recognize))))
            }
            Source::Query(query) => {
                let (table, output) = self.query(query);
                (output, Body::Query(Box::new(table)))
            }
        };
        let fed = self.query.map(|query| self.fed_cells(query)).unwrap_or_default();
        let table = tables::Rule {
            name: rule.name.clone(),
            never: rule.never,
            body,
            sites: self.sites,
            nodes: self.nodes,
            env: self.slots.env.shape(),
            output,
        };
        self.error.map_or(Ok(Emitted { table, notes: self.notes, outline: self.outline, fed }), Err)
    }

    fn cells(&mut self) -> Vec<Term> {
        let mut cells: Vec<Term> = self.rule.columns.iter().flat_map(|(_, column)| column.cells()).collect();
        // The last column of a table is true in every row.
        cells.extend(matches!(self.rule.effect, Effect::Feed { .. }).then(|| self.terms.truth(true)));
        cells
    }

    fn output(&mut self, cells: Vec<Term>, event_type: Option<u32>) -> Output {
        let rule = self.rule;
        let (mut cell, mut columns) = (0, Vec::new());
        for (name, column) in &rule.columns {
            let shape = match column {
                Column::Value(_, ty) => ColumnShape::Value(*ty),
                Column::Event { event_type, .. } => ColumnShape::Event { event_type: *event_type },
                Column::List { tag, fields, .. } => {
                    let slots = fields.iter().map(|&field| self.slots.item(*tag, field, self.terms)).collect();
                    ColumnShape::List { event_type: rule.tags[*tag as usize].event_type, slots }
                }
            };
            columns.push(OutputColumn { name: name.clone(), cell, shape });
            cell += column.cells().len() as u32;
        }
        Output {
            test: rule.test.map(|test| self.operand(test, event_type)),
            cells: cells.into_iter().map(|term| self.typed(term, event_type)).collect(),
            columns,
            prints: rule.prints,
            effect: rule.effect.clone(),
        }
    }
}
