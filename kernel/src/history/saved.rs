//! The history in a snapshot: the counters, the nodes with their causes, and the names. All else is worked out again.

use super::graph::{Origin, Roots};
use super::{History, Name};
use crate::machine::{Reader, Restored, Writer, require};

const ORIGINS: [Origin; 3] = [Origin::Unnamed, Origin::Named, Origin::Made];
const DISORDER: &str = "its causes are out of order";

impl History {
    pub fn save(&self, out: &mut Writer) {
        let (graph, counters) = (&self.graph, self.counters());
        let counts = [counters.unknown, counters.late, counters.beyond_horizon, counters.overruled];
        counts.into_iter().chain([graph.inexact_tests, graph.oldest, graph.next]).for_each(|count| out.word(count));
        let mut position = 0;
        for serial in graph.oldest..graph.next {
            let node = &graph.nodes[serial];
            let step = node.position - std::mem::replace(&mut position, node.position);
            let words = [step, node.origin as u64, serial - node.roots.first, node.roots.second.wrapping_add(1)];
            words.into_iter().chain([graph.causes_of(serial).count() as u64]).for_each(|word| out.word(word));
            graph.causes_of(serial).for_each(|cause| out.word(serial - cause));
        }
        out.word(self.names.slots().len() as u64);
        for slot in self.names.slots() {
            out.word(slot.map_or(0, |(_, value)| value));
            slot.into_iter().flat_map(|(name, _)| name.0).for_each(|word| out.word(word));
        }
    }

    /// It is new. `events` have been pushed.
    pub fn restore(&mut self, input: &mut Reader<'_>, events: u64) -> Restored {
        let (graph, counters) = (&mut self.graph, &mut self.counters);
        let counts = [&mut counters.unknown, &mut counters.late, &mut counters.beyond_horizon, &mut counters.overruled];
        for count in counts.into_iter().chain([&mut graph.inexact_tests, &mut graph.oldest]) {
            *count = input.count()?;
        }
        graph.next = graph.oldest;
        require(graph.oldest > 0, DISORDER)?;
        let mut position = 0;
        for serial in graph.oldest..input.count()? {
            position += input.count()?;
            let (origin, root) = (ORIGINS[input.below(ORIGINS.len())? as usize], input.count()?);
            require(position <= events && root < serial, DISORDER)?;
            let roots = Roots { first: serial - root, second: input.word()?.wrapping_sub(1) };
            for _ in 0..input.count()? {
                let distance = input.count()?;
                require((1..serial).contains(&distance), DISORDER)?;
                graph.link(serial - distance);
            }
            graph.add(origin, position);
            graph.nodes[serial].roots = roots;
        }
        for _ in 0..input.count()? {
            match input.word()? {
                0 => self.names.skip(),
                value => _ = self.names.set(Name([input.word()?, input.word()?]), value),
            }
        }
        Ok(())
    }
}
