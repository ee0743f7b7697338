//! A program bound to layouts and an instruction set: what an engine works out once, at start-up.

use std::sync::Arc;

use crate::error::SetupError;
use crate::layout::Layout;
use crate::machine::PackedSite;
use crate::port::Port;
use crate::program::Program;
use crate::simd::Isa;
use crate::tables::{Body, Condition, Effect, Head, PatternBody, Rule, Site, Tables, Wait};

pub(crate) struct Wiring {
    pub program: Program,
    pub ports: Vec<Port>,
    rules: Vec<Arc<Cx>>,
    /// For each site of the machine.
    pub listeners: Vec<Listener>,
    /// Rules must act strictly in their order, since one sets a variable that a later one may read.
    pub sets_variables: bool,
}

/// The rule that a routine works for.
pub(crate) struct Cx {
    pub rule: Rule,
    pub id: u32,
    /// Where the rule's sites start among the machine's.
    pub first_site: u32,
    pub has_plain_rows: bool,
    pub program: Program,
}

/// What a site does with an event, with all that it needs at hand.
pub(crate) enum Listener {
    Packed(Arc<PackedSite>),
    Wait { cx: Arc<Cx>, site: u32, wait: Box<Wait> },
    Nothing,
}

/// A rule in which an event starts something.
pub(crate) struct Starter {
    pub cx: Arc<Cx>,
    pub packed: Option<Arc<PackedSite>>,
}

/// The rules that one condition wakes.
pub(crate) struct Wakes {
    /// The sites with no key.
    pub sites: Box<[u32]>,
    pub starters: Box<[Starter]>,
}

impl Wiring {
    pub fn new(program: &Program, layouts: &[Option<Layout>], isa: Isa) -> Result<Self, SetupError> {
        let tables = program.tables();
        let sets_variables = tables.rules.iter().any(|rule| matches!(rule.output.effect, Effect::Assign { .. }));
        let (mut rules, mut listeners) = (Vec::new(), Vec::new());
        for (id, rule) in (0..).zip(&tables.rules) {
            let cx = Arc::new(Cx {
                rule: rule.clone(),
                id,
                first_site: listeners.len() as u32,
                has_plain_rows: rule.has_plain_rows(),
                program: program.clone(),
            });
            listeners.extend((0..).zip(&rule.sites).map(|(site, table)| match table {
                Site::Packed(packed) => Listener::Packed(Arc::new(PackedSite::new(&cx, site, packed))),
                Site::Wait(wait) => Listener::Wait { cx: cx.clone(), site, wait: Box::new(wait.clone()) },
                _ => Listener::Nothing,
            }));
            rules.push(cx);
        }
        let mut wiring = Self { program: program.clone(), ports: Vec::new(), rules, listeners, sets_variables };
        for (table, layout) in tables.types.iter().zip(layouts) {
            let layout = layout.clone().unwrap_or_else(|| Layout::native(&table.schema));
            layout.check(&table.schema)?;
            wiring.ports.push(Port::new(table, &layout, isa, &wiring));
        }
        Ok(wiring)
    }

    pub fn wakes(&self, condition: &Condition) -> Wakes {
        Wakes {
            sites: condition.waits.iter().map(|wait| self.cx(wait.rule).first_site + wait.site).collect(),
            starters: condition
                .starts
                .iter()
                .map(|&rule| Starter {
                    cx: self.rules[rule as usize].clone(),
                    packed: self.packed_start(rule).cloned(),
                })
                .collect(),
        }
    }

    /// How many rules wait under keys of this space.
    pub fn rules_keyed_in(&self, space: u32) -> usize {
        let is_in_space = |site: &Site| matches!(site, Site::Wait(Wait { key: Some(key), .. }) if key.space == space);
        self.rules.iter().filter(|cx| cx.rule.sites.iter().any(is_in_space)).count()
    }

    /// The site where the rule's runs start, if they are packed.
    #[inline]
    pub fn packed_start(&self, rule: u32) -> Option<&Arc<PackedSite>> {
        let cx = self.cx(rule);
        let Body::Pattern(PatternBody { head: Head::Filter { packed: Some(site), .. }, .. }) = cx.rule.body else {
            return None;
        };
        if let Listener::Packed(site) = &self.listeners[(cx.first_site + site) as usize] { Some(site) } else { None }
    }

    #[inline(always)]
    pub fn tables(&self) -> &Tables {
        self.program.tables()
    }

    #[inline(always)]
    pub fn cx(&self, id: u32) -> &Cx {
        &self.rules[id as usize]
    }
}
