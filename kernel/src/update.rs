//! A change of program, worked out away from the engine's thread.

use std::collections::HashMap;
use std::sync::Arc;

use crate::builder::EngineBuilder;
use crate::error::SetupError;
use crate::layout::Layout;
use crate::machine::{Fittings, Lineage};
use crate::program::Program;
use crate::tables::{Body, Reg, Rule, Setting};
use crate::wiring::Wiring;

/// What becomes of the state of each rule, in a swap or a restore.
///
/// A rule keeps its state if its text is the same but for spacing and comments, and so are the declarations that it
/// names and the statements that insert into the streams that it reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// The rules that go on where they were, by their positions in the new program.
    pub kept: Vec<usize>,
    /// The rules that had the same name before, and start with no state.
    pub reset: Vec<usize>,
    pub added: Vec<usize>,
    /// The names of the rules that are gone.
    pub removed: Vec<String>,
}

impl Changes {
    /// `sources` has, for each new rule, the earlier one whose state it takes.
    pub(crate) fn new(earlier_names: &[&str], program: &Program, sources: &[Option<usize>]) -> Self {
        let mut is_left = vec![true; earlier_names.len()];
        sources.iter().flatten().for_each(|&source| is_left[source] = false);
        let by_name: HashMap<&str, usize> = earlier_names.iter().copied().zip(0..).collect();
        let mut changes = Self::default();
        for (index, (rule, source)) in program.rules().iter().zip(sources).enumerate() {
            match (source, by_name.get(rule.name.as_str())) {
                (Some(_), _) => changes.kept.push(index),
                (None, Some(&namesake)) if std::mem::take(&mut is_left[namesake]) => changes.reset.push(index),
                (None, _) => changes.added.push(index),
            }
        }
        let left = earlier_names.iter().zip(is_left).filter(|(_, is_left)| *is_left);
        Self { removed: left.map(|(name, _)| (*name).to_owned()).collect(), ..changes }
    }
}

/// For each later key, the position of an equal earlier one. Twins pair off in order.
pub(crate) fn pair_off<K: std::hash::Hash + Eq>(
    earlier: impl DoubleEndedIterator<Item = K> + ExactSizeIterator,
    later: impl Iterator<Item = K>,
) -> Vec<Option<usize>> {
    let mut waiting: HashMap<K, Vec<usize>> = HashMap::new();
    earlier.enumerate().rev().for_each(|(index, key)| waiting.entry(key).or_default().push(index));
    later.map(|key| waiting.get_mut(&key)?.pop()).collect()
}

/// A query's indexes hold the rows of the stores that it reads, so it keeps its state only if they keep theirs.
fn drop_orphans(base: &Wiring, program: &Program, sources: &mut [Option<usize>]) {
    let tables = program.tables();
    let owners = |rule: &Rule| if let Body::Query(query) = &rule.body { query.owners().collect() } else { Vec::new() };
    let mut earlier_ids = HashMap::new();
    for ((_, parts), source) in tables.parts().zip(sources) {
        let Some(earlier) = source.map(|source| base.main_rule(source)) else { continue };
        let kept_owners =
            owners(&tables.rules[parts.end as usize - 1]).into_iter().map(|owner| earlier_ids.get(&owner).copied());
        if kept_owners.eq(owners(&earlier.rule).into_iter().map(Some)) {
            earlier_ids.insert(parts.end - 1, earlier.id);
        } else {
            *source = None;
        }
    }
}

/// A program that is ready to be swapped in.
///
/// After the swap it holds the old program's tables, so drop it away from the engine's thread.
pub struct Update {
    /// The wiring that it follows.
    pub(crate) base: Arc<Wiring>,
    pub(crate) next: Arc<Wiring>,
    pub(crate) fittings: Fittings,
    /// The old and the new register of each variable that keeps its value.
    pub(crate) variables: Vec<[Reg; 2]>,
    /// The statements of `base` whose state is not carried over.
    pub(crate) ended: Vec<usize>,
    /// The history, if just one of the two programs keeps one.
    pub(crate) lineage: Option<Box<Lineage>>,
    changes: Changes,
}

impl Update {
    pub(crate) fn new(base: Arc<Wiring>, builder: EngineBuilder) -> Result<Self, SetupError> {
        let program = &builder.program;
        let layouts = program.event_types().zip(builder.layouts.iter().cloned());
        let layouts = layouts.map(|(ty, given)| given.map_or_else(|| base.layout_for(program, ty), |it| Ok(Some(it))));
        let layouts: Vec<Option<Layout>> = layouts.collect::<Result<_, _>>()?;
        let mut sources = pair_off(base.program.identities().iter(), program.identities().iter());
        drop_orphans(&base, program, &mut sources);
        let next = Arc::new(Wiring::new(program, layouts, base.isa, Some((&base, &sources)))?);

        let [old, new] = [&base, &next].map(|wiring| &wiring.tables().variables);
        let identity = |variable: &Setting| (variable.fingerprint, variable.ty);
        let variables = pair_off(old.iter().map(identity), new.iter().map(identity)).into_iter().zip(new);
        let variables = variables.filter_map(|(source, variable)| Some([old[source?].reg, variable.reg])).collect();

        let names: Vec<&str> = base.program.rules().iter().map(|rule| rule.name.as_str()).collect();
        let changes = Changes::new(&names, program, &sources);
        let mut is_ended = vec![true; names.len()];
        sources.iter().flatten().for_each(|&source| is_ended[source] = false);
        let ended = (0..names.len()).filter(|&statement| is_ended[statement]).collect();
        let lineage = if base.program.tracks_causes() { None } else { builder.lineage(true)?.0 };
        Ok(Self { fittings: Fittings::new(&next), base, next, variables, ended, lineage, changes })
    }

    pub fn changes(&self) -> &Changes {
        &self.changes
    }

    /// The program that it brings.
    pub fn program(&self) -> &Program {
        &self.next.program
    }
}

impl std::fmt::Debug for Update {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Update").field("changes", &self.changes).finish_non_exhaustive()
    }
}
