//! Sliders: the commonest queries, laid out flat. One has a stream, a length or time window, and aggregates of its
//! columns by at most one key. It keeps the same state as any query, so either routine may take any step.

use std::sync::Arc;

use super::recipe::{Extent, Recipe};
use crate::account::Account;
use crate::machine::{Cell, Cx, RuleState};
use crate::store::keys::mix;
use crate::tables::{Condition, Network};
use crate::wiring::Wiring;

/// So many of the latest recipes are tried for one to share. One that many sliders use stays in the cache.
const RECIPES_COMPARED: usize = 16;

#[derive(Clone)]
pub(crate) struct Slider {
    pub(super) recipe: Arc<Recipe>,
    /// The query's. These save a look at its `Cx`.
    pub(super) id: u32,
    pub(super) account: Arc<Account>,
    pub(super) cx: Arc<Cx>,
}

impl Slider {
    pub fn is_timed(&self) -> bool {
        matches!(self.recipe.extent, Extent::Time(..))
    }

    /// Each of the wiring's sliders, after its feeder. A statement with a cap is none.
    pub fn all(wiring: &Wiring) -> Vec<(Arc<Cx>, Self)> {
        let mut recipes: Vec<Arc<Recipe>> = Vec::new();
        let pairs = wiring.rules.windows(2).filter(|pair| pair[1].parts == (pair[0].id..pair[1].id + 1));
        let slider = |pair: &[Arc<Cx>]| {
            let cx = Some(pair[1].clone()).filter(|cx| !cx.is_retired && cx.account.cap.is_none())?;
            let recipe = Recipe::of(wiring.tables(), &pair[0], &cx)?;
            let known = recipes.iter().rev().take(RECIPES_COMPARED).find(|known| ***known == recipe).cloned();
            let recipe = known.unwrap_or_else(|| {
                recipes.push(Arc::new(recipe));
                recipes[recipes.len() - 1].clone()
            });
            Some((pair[0].clone(), Self { recipe, id: cx.id, account: cx.account.clone(), cx }))
        };
        pairs.filter_map(slider).collect()
    }
}

/// The way from an event to its sliders, in a port that has no other rules.
pub(crate) enum Sliders {
    /// For each class bit.
    ByClass(Box<[Box<[Slider]>]>),
    /// Each has its own value of one field. The table is open-addressed, and at most half full.
    ByValue { field: u32, slots: Box<[(u64, Option<Slider>)]> },
}

impl Sliders {
    pub fn new(network: &Network, wiring: &Wiring) -> Option<Self> {
        let of_condition = |condition: &Condition| {
            let sliders = condition.starts.iter().map(|&rule| wiring.slider(wiring.cx(rule).first_site).cloned());
            sliders.collect::<Option<Box<[_]>>>().filter(|_| condition.waits.is_empty() && condition.test.is_none())
        };
        let all = network.conditions.iter().map(of_condition).collect::<Option<Box<[_]>>>()?;
        (network.probes.is_empty() && !all.is_empty()).then_some(())?;
        if network.classed as usize == all.len() {
            return Some(Self::ByClass(all));
        }
        let field = network.atoms.first()?.field;
        let mut slots: Box<[_]> = vec![(0, None); (2 * all.len()).next_power_of_two()].into();
        for (condition, sliders) in network.conditions.iter().zip(all) {
            let (&[atom], [slider]) = (&condition.atoms[..], &sliders[..]) else { return None };
            let atom = Some(&network.atoms[atom as usize]).filter(|atom| atom.field == field && !atom.double)?;
            let &[[low, high]] = &atom.ranges[..] else { return None };
            let slot = &mut slots[Self::slot(&slots, low as u64)];
            (low == high && slot.1.is_none()).then(|| *slot = (low as u64, Some(slider.clone())))?;
        }
        Some(Self::ByValue { field, slots })
    }

    /// The slot that has the value, or else the free one where it would go.
    #[inline(always)]
    fn slot(slots: &[(u64, Option<Slider>)], value: u64) -> usize {
        let mut slot = mix(0, value) as usize & (slots.len() - 1);
        while slots[slot].1.is_some() && slots[slot].0 != value {
            slot = (slot + 1) & (slots.len() - 1);
        }
        slot
    }

    #[inline(always)]
    pub(super) fn find(slots: &[(u64, Option<Slider>)], value: u64) -> &[Slider] {
        slots[Self::slot(slots, value)].1.as_slice()
    }

    /// The offset of the state of a value's slider among the rules', and the address of its account.
    pub fn places_of(&self, value: u64) -> [u64; 2] {
        let Self::ByValue { slots, .. } = self else { return [0; 2] };
        let places = |it: &Slider| [it.id as usize * size_of::<RuleState>(), Arc::as_ptr(&it.account).addr()];
        Self::find(slots, value).first().map_or([0; 2], places).map(|place| place as u64)
    }

    /// Those that the event wakes, in the order of their rules, unless that order would take a sort.
    #[inline(always)]
    pub(super) fn woken(&self, regs: &[Cell], class: u32) -> Option<&[Slider]> {
        match self {
            Self::ByClass(_) if class == 0 => Some(&[]),
            Self::ByClass(all) => {
                all.get(class.trailing_zeros() as usize).filter(|_| class.is_power_of_two()).map(|it| &**it)
            }
            Self::ByValue { field, slots } => match regs[*field as usize] {
                Cell { word, present: true } => Some(Self::find(slots, word)),
                _ => Some(&[]),
            },
        }
    }
}
