//! Packed runs, key by key. Those that have expired are left out.

use std::collections::HashMap;

use super::{Fault, Loader, Restored, Saver, require};
use crate::machine::packed_buckets::{Bucket, Run};
use crate::machine::{Cell, Cx, Machine};
use crate::observer::Observer;
use crate::store::arena::{Addr, NONE};
use crate::store::keys::Keyed;
use crate::tables::{Body, Head, NodeKind, PatternBody, RUN_HEADER_WORDS, Site};
use crate::wiring::{Listener, Wiring};

impl<O: Observer> Machine<O> {
    pub(super) fn packed_buckets(&self, wiring: &Wiring) -> HashMap<u32, Vec<Addr>> {
        let mut buckets: HashMap<u32, Vec<Addr>> = HashMap::new();
        for (site, listener) in (0..).zip(&wiring.listeners) {
            if let Listener::Packed(packed) = listener {
                let only = Some(self.sites[site as usize].bucket)
                    .filter(|&bucket| bucket != NONE && packed.table.key.is_none());
                buckets.insert(site, only.into_iter().collect());
            }
        }
        for mut block in self.keys.slots().iter().copied().filter(|_| !buckets.is_empty()).collect::<Vec<_>>() {
            while block != NONE {
                self.site_of(block).and_then(|site| buckets.get_mut(&site)).into_iter().for_each(|own| own.push(block));
                block = self.arena.at::<Keyed>(block).next;
            }
        }
        buckets
    }
}

impl<O: Observer> Saver<'_, O> {
    pub fn runs(&mut self, cx: &Cx) {
        let Body::Pattern(PatternBody { head: Head::Filter { packed: Some(site), .. }, .. }) = cx.rule.body else {
            return;
        };
        let Site::Packed(table) = cx.site(site) else { return };
        let (arena, clock) = (&self.machine.arena, self.machine.clock);
        for &bucket in self.buckets.get(&(cx.first_site + site)).into_iter().flatten() {
            let Bucket { keyed, len, runs, .. } = *arena.at(bucket);
            let runs = (0..u32::from(len)).map(|index| runs + index * (RUN_HEADER_WORDS + table.env_words));
            for at in runs.filter(|&at| arena.at::<Run>(at).last_moment >= clock) {
                let Run { last_moment, rank, state, waiting } = *arena.at(at);
                self.out.word(true);
                table.key.iter().for_each(|key| self.cell(Cell::of(keyed.key), key.text));
                [last_moment as u64, rank as u64, state.into(), waiting.into()]
                    .into_iter()
                    .for_each(|word| self.out.word(word));
                self.env(cx, at + RUN_HEADER_WORDS, table.env_words);
            }
        }
        self.out.word(false);
    }
}

impl<O: Observer> Loader<'_, O> {
    pub fn runs(&mut self, cx: &Cx) -> Restored {
        let Some(site) = self.wiring.packed_start(cx.id) else { return Ok(()) };
        let NodeKind::Automaton(automaton) = &cx.node(site.table.node).kind else { return Ok(()) };
        while self.input.flag()? {
            let key = site.table.key.as_ref().map(|key| self.cell(key.text)).transpose()?.map_or(0, |cell| cell.word);
            let (last_moment, rank) = (self.input.word()? as i64, self.input.word()? as i64);
            let (state, waiting) = (self.input.below(automaton.moves.len())?, self.input.word()?);
            let is_possible =
                state % automaton.inputs == 0 && waiting & !automaton.states[(state / automaton.inputs) as usize] == 0;
            require(is_possible && last_moment >= self.machine.clock, "a run is in a state that it can't be in")?;
            let bucket = self.machine.bucket_with_room(site, key)?.ok_or(Fault::Damaged("a key has too many runs"))?;
            let at = self.machine.append_run(site, bucket, Run { last_moment, rank, state, waiting: waiting as u32 });
            self.env(cx, at + RUN_HEADER_WORDS, site.table.env_words)?;
        }
        Ok(())
    }
}
