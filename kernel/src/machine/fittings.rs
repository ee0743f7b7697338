//! The parts of a machine whose sizes follow from its program. A swap has them made on another thread.

use super::{Cell, Located, RuleState, SiteState};
use crate::store::agenda::Agenda;
use crate::tables::{Body, FIRST_GLOBAL, Global};
use crate::wiring::Wiring;

pub(crate) struct Fittings {
    /// Long text is yet to be put in them.
    pub(super) regs: Vec<Cell>,
    pub(super) agenda: Agenda,
    pub(super) rules: Vec<RuleState>,
    pub(super) sites: Vec<SiteState>,
    pub(super) located: Vec<Located>,
    pub(super) passed: Vec<u32>,
    pub(super) row: Vec<Cell>,
    pub(super) reached: Vec<(u64, u64)>,
    pub(super) remains: Vec<u32>,
    pub(super) overdrawn: Vec<u32>,
}

impl Fittings {
    pub fn new(wiring: &Wiring) -> Self {
        let tables = wiring.tables();
        let mut sites = vec![SiteState::default(); wiring.listeners.len()];
        for cx in &wiring.rules {
            for (local, site) in (0..).zip(cx.sites()) {
                sites[site as usize] = SiteState { rule: cx.id, local, ..SiteState::default() };
            }
        }
        let first_value = |global: &Global| if let Global::Word(word) = global { Cell::of(*word) } else { Cell::NULL };
        let fields = std::iter::repeat_n(Cell::NULL, FIRST_GLOBAL as usize);
        let of_sliders = [Cell::NULL; super::query::FRAME_CELLS];
        let conditions = tables.types.iter().map(|ty| ty.network.conditions.len()).max().unwrap_or(0);
        let clauses = tables
            .rules
            .iter()
            .flat_map(|rule| if let Body::Query(query) = &rule.body { &query.merge[..] } else { &[] });
        let of_actions = clauses.flat_map(|clause| &clause.actions).map(|action| action.cells.len());
        let cells = tables.rules.iter().map(|rule| rule.output.cells.len()).chain(of_actions).max().unwrap_or(0);
        let positions = tables.rules.iter().map(|rule| match &rule.body {
            Body::Recognize(recognizer) => recognizer.positions.len(),
            _ => 0,
        });
        Self {
            regs: fields.chain(tables.globals.iter().map(first_value)).chain(of_sliders).collect(),
            agenda: Agenda::new(sites.len()),
            rules: vec![RuleState::default(); wiring.rules.len()],
            sites,
            located: vec![Located { key: 0, step: u64::MAX }; wiring.spaces as usize],
            passed: Vec::with_capacity(conditions),
            row: vec![Cell::NULL; cells],
            reached: vec![(0, 0); positions.max().unwrap_or(0)],
            remains: Vec::with_capacity(wiring.rules.len()),
            overdrawn: Vec::with_capacity(wiring.rules.len()),
        }
    }
}
