//! From checked rules to the kernel's tables.

mod automaton;
mod code;
mod index;
mod network;
mod nodes;
mod notes;
mod packed;
mod pattern;
mod recognize;
mod registers;
mod slots;

use followby_kernel::tables::{self, Body, ColumnShape, Effect, Output, OutputColumn, Tables};
use network::Networks;
pub use notes::{Awaited, Notes};
pub use registers::Registers;
use slots::Slots;

use crate::check::Catalog;
use crate::rule::{Column, Rule, Source};
use crate::term::Terms;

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
}

/// Hands each rule's notes to `noted`, in order.
pub fn tables(
    rules: &[Rule],
    terms: &mut Terms,
    catalog: Catalog,
    mut registers: Registers,
    mut noted: impl FnMut(Notes),
) -> Tables {
    let mut networks = Networks::new(catalog.types.len());
    let emit = |(id, rule)| {
        let (terms, registers, networks) = (&mut *terms, &mut registers, &mut networks);
        let (slots, nodes, sites, notes) = Default::default();
        let (table, notes) = Emitter { terms, registers, networks, rule, id, slots, nodes, sites, notes }.emit();
        noted(notes);
        table
    };
    let mut rules: Vec<tables::Rule> = (0..).zip(rules).map(emit).collect();
    let (spaces, networks) = networks.finish(&mut rules);
    let parents: Vec<_> = (0..catalog.types.len() as u32).map(|event_type| catalog.parent(event_type)).collect();
    let mut types: Vec<_> = catalog
        .types
        .into_iter()
        .zip(networks)
        .zip(parents)
        .map(|((schema, network), parent)| tables::EventTable { schema, parent, inserted: false, network })
        .collect();
    for rule in &rules {
        if let Effect::Insert { event_type } = rule.output.effect {
            types[event_type as usize].inserted = true;
        }
    }
    Tables {
        origin: tables::Origin::default(),
        types,
        rules,
        statements: Vec::new(),
        variables: catalog.settings,
        globals: registers.into_globals(),
        zones: catalog.zones,
        library: catalog.library,
        spaces,
    }
}

impl Emitter<'_> {
    fn emit(mut self) -> (tables::Rule, Notes) {
        let rule = self.rule;
        let output =
            self.output(if let Source::Stream(filter) = &rule.source { Some(filter.event_type) } else { None });
        let body = match &rule.source {
            Source::Stream(filter) => {
                self.start_on(filter);
                Body::Stream
            }
            Source::Pattern { pattern, suppress, discard } => {
                Body::Pattern(self.pattern_body(pattern, *suppress, *discard))
            }
            Source::Recognize(recognize) => Body::Recognize(Box::new(self.recognizer(recognize))),
        };
        let table = tables::Rule {
            name: rule.name.clone(),
            never: rule.never,
            body,
            sites: self.sites,
            nodes: self.nodes,
            env: self.slots.env.shape(),
            output,
        };
        (table, self.notes)
    }

    fn output(&mut self, event_type: Option<u32>) -> Output {
        let rule = self.rule;
        let (mut cells, mut columns) = (Vec::new(), Vec::new());
        for (name, column) in &rule.columns {
            let cell = cells.len() as u32;
            let shape = match column {
                Column::Value(term, ty) => {
                    cells.push(*term);
                    ColumnShape::Value(*ty)
                }
                Column::Event { event_type, present, fields } => {
                    cells.extend([present].into_iter().chain(fields));
                    ColumnShape::Event { event_type: *event_type }
                }
                Column::List { tag, list, fields } => {
                    cells.push(*list);
                    let slots = fields.iter().map(|&field| self.slots.item(*tag, field, self.terms)).collect();
                    ColumnShape::List { event_type: rule.tags[*tag as usize].event_type, slots }
                }
            };
            columns.push(OutputColumn { name: name.clone(), cell, shape });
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
