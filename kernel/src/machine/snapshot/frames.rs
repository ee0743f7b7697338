//! A pattern's frames: each with its environment, its waits and timers, its node's own state, and its children.

use super::{Fault, Loader, Restored, Saver, require};
use crate::machine::conjunction::{Counts, Memory, memory_of};
use crate::machine::frames::{Frame, env_of};
use crate::machine::{Cell, Cx, bits};
use crate::observer::Observer;
use crate::store::agenda::NEVER;
use crate::store::arena::{Addr, NONE};
use crate::store::heap::Entry;
use crate::tables::{AndOperand, Due, Head, Node, NodeKind, PatternBody, Site, TIMER_WORDS, Typed};

/// The sites at which a frame may be waiting.
fn sites_of(node: &Node, state: u32) -> Vec<u32> {
    match &node.kind {
        NodeKind::Automaton(automaton) => {
            bits(automaton.states[state as usize]).map(|input| automaton.first_site + input).collect()
        }
        NodeKind::Guard { timer, .. } => vec![*timer],
        _ => Vec::new(),
    }
}

/// Which of a frame's own words are counters, and which other plain numbers.
fn numbers_of(node: &Node) -> [std::ops::Range<u32>; 2] {
    match &node.kind {
        NodeKind::Sequence { limits } => [0..limits.len() as u32, 0..0],
        NodeKind::Or => [0..1, 0..0],
        NodeKind::Guard { .. } => [TIMER_WORDS..TIMER_WORDS + 1, 0..0],
        NodeKind::Repeat { .. } => [0..1, 1..3],
        _ => [0..0, 0..0],
    }
}

/// The parts of the keys that the children of this node keep.
fn key_parts(node: Option<&Node>) -> &[Typed] {
    if let Some(NodeKind::Every { distinct: Some(distinct) }) = node.map(|node| &node.kind) {
        &distinct.keys
    } else {
        &[]
    }
}

impl<O: Observer> Saver<'_, O> {
    pub fn pattern(&mut self, cx: &Cx) {
        self.frames(cx, None, self.machine.rules[cx.id as usize].roots);
        self.runs(cx);
    }

    fn frames(&mut self, cx: &Cx, parent: Option<&Node>, newest: Addr) {
        let siblings = std::iter::successors(Some(newest), |&frame| Some(self.machine.frame(frame).next));
        let siblings: Vec<Addr> = siblings.take_while(|&frame| frame != NONE).collect();
        self.out.word(siblings.len() as u64);
        siblings.into_iter().rev().for_each(|frame| self.frame(cx, parent, frame));
    }

    fn frame(&mut self, cx: &Cx, parent: Option<&Node>, frame: Addr) {
        let machine = self.machine;
        let Frame { node, state, child, serial, .. } = *machine.frame(frame);
        [node.into(), state.into(), serial].into_iter().for_each(|word: u64| self.out.word(word));
        let node = cx.node(node);
        self.env(cx, env_of(frame), cx.rule.env.words);
        sites_of(node, state).into_iter().for_each(|site| self.site(cx.site(site), frame));
        // A sequence doesn't count the start of its first step, so that counter goes below zero.
        numbers_of(node)
            .into_iter()
            .flatten()
            .for_each(|at| self.out.word(machine.arena.get(cx.own(frame) + at).wrapping_add(1)));
        if node.keeps_keys {
            let keys = machine.keys_of(node, frame);
            self.out.word(keys.as_ref().map_or(0, |keys| keys.len() as u64 + 1));
            for (expires, cells) in keys.into_iter().flatten() {
                self.out.word(expires as u64);
                cells.into_iter().zip(key_parts(parent)).for_each(|(cell, part)| self.cell(cell, part.counted));
            }
        }
        self.frames(cx, Some(node), child);
        if let NodeKind::And { operands } = &node.kind {
            for memory in (0..operands.len()).map(|position| memory_of(cx, frame, position)) {
                self.out.word(machine.arena.at::<Memory>(memory).has_matched);
                self.out.word(machine.matches_in(memory).count() as u64);
                machine.matches_in(memory).for_each(|env| self.env(cx, env, cx.rule.env.words));
            }
        }
    }

    fn site(&mut self, site: &Site, frame: Addr) {
        match site {
            Site::Wait(wait) => {
                let rank = self.machine.rank_in_heap(frame + wait.offset);
                self.out.time(rank);
                if let (Some(_), Some(key)) = (rank, &wait.key) {
                    self.cell(Cell::of(self.machine.key_in_heap(frame + wait.offset)), key.text);
                }
            }
            Site::Timer(timer) => self.out.time(self.machine.deadline(&timer.due, frame + timer.offset)),
            Site::Packed(_) | Site::Partitions => {}
        }
    }
}

impl<O: Observer> Loader<'_, O> {
    pub fn pattern(&mut self, cx: &Cx, pattern: &PatternBody) -> Restored {
        let head = if let Head::Node(node) = pattern.head { Some(node) } else { None };
        self.frames(cx, NONE, &head.into_iter().chain(pattern.tail).collect::<Vec<_>>())?;
        self.runs(cx)
    }

    fn frames(&mut self, cx: &Cx, parent: Addr, nodes: &[u32]) -> Restored {
        (0..self.input.count()?).try_for_each(|_| self.frame(cx, parent, nodes))
    }

    fn frame(&mut self, cx: &Cx, parent: Addr, nodes: &[u32]) -> Restored {
        let id = self.input.below(cx.rule.nodes.len())?;
        require(nodes.contains(&id), "a frame is out of its place")?;
        let node = cx.node(id);
        let state = self.input.below(if let NodeKind::Automaton(automaton) = &node.kind {
            automaton.states.len()
        } else {
            1
        })?;
        let (serial, latest) = (self.input.count()?, self.machine.serial);
        let frame = self.machine.new_frame(cx, id, parent, NONE)?;
        let header = self.machine.arena.at_mut::<Frame>(frame);
        (header.state, header.serial, self.machine.serial) = (state, serial, latest);
        self.env(cx, env_of(frame), cx.rule.env.words)?;
        sites_of(node, state).into_iter().try_for_each(|site| self.site(cx, site, frame))?;
        let [counters, others] = numbers_of(node);
        for at in counters.clone().chain(others) {
            let word = if counters.contains(&at) { self.input.count()? } else { self.input.word()? };
            self.machine.arena.set(cx.own(frame) + at, word.wrapping_sub(1));
        }
        if node.keeps_keys {
            self.keys(cx, node, key_parts((parent != NONE).then(|| cx.node(self.machine.frame(parent).node))), frame)?;
        }
        self.frames(cx, frame, &node.children)?;
        if let NodeKind::And { operands } = &node.kind { self.memories(cx, operands, frame) } else { Ok(()) }
    }

    fn site(&mut self, cx: &Cx, local: u32, frame: Addr) -> Restored {
        let (site, clock) = (cx.first_site + local, self.machine.clock);
        let Some(rank) = self.input.time()? else { return Ok(()) };
        match cx.site(local) {
            Site::Wait(wait) => {
                let key = wait.key.as_ref().map(|key| self.cell(key.text)).transpose()?.map_or(0, |cell| cell.word);
                self.machine.join_heap(
                    site,
                    wait.key.as_ref(),
                    key,
                    Entry { rank, frame, link: frame + wait.offset },
                )?;
            }
            Site::Timer(_) if rank < clock || rank == NEVER => {
                return Err(Fault::Damaged("a timer is out of its range"));
            }
            Site::Timer(timer) if let Due::After(period) = timer.due => {
                require(rank <= clock.saturating_add(period), "a timer is out of its range")?;
                self.timers.push((site, rank, frame + timer.offset));
            }
            Site::Timer(timer) => {
                self.machine.join_heap(site, None, 0, Entry { rank, frame, link: frame + timer.offset })?;
                self.machine.agenda.bring_forward(site, rank);
            }
            Site::Packed(_) | Site::Partitions => {}
        }
        Ok(())
    }

    fn keys(&mut self, cx: &Cx, node: &Node, parts: &[Typed], frame: Addr) -> Restored {
        let Some(count) = self.input.count()?.checked_sub(1) else { return Ok(()) };
        let set = self.machine.set_of(cx, node, frame)?;
        for _ in 0..count {
            let expires = self.input.word()? as i64;
            let cells =
                parts.iter().map(|part| Ok((self.cell(part.counted)?, part.counted))).collect::<Restored<Vec<_>>>()?;
            self.machine.restore_key(cx, set, expires, &cells)?;
        }
        Ok(())
    }

    /// An `and`'s counts follow from its children and its memories.
    fn memories(&mut self, cx: &Cx, operands: &[AndOperand], frame: Addr) -> Restored {
        const MUDDLED: &str = "the operands of an `and` are muddled";
        let (mut is_running, mut child) = (vec![false; operands.len()], self.machine.frame(frame).child);
        while child != NONE {
            let position = cx.node(self.machine.frame(child).node).position as usize;
            require(!std::mem::replace(&mut is_running[position], true), MUDDLED)?;
            child = self.machine.frame(child).next;
        }
        let running =
            operands.iter().zip(&is_running).filter(|&(operand, &runs)| runs && !operand.negated).count() as u32;
        let mut unmatched = 0;
        for (position, operand) in operands.iter().enumerate() {
            let (memory, has_matched, count) =
                (memory_of(cx, frame, position), self.input.flag()?, self.input.count()?);
            // Only the last operand to run may leave its matches unremembered.
            require(count > 0 || !has_matched || running == u32::from(is_running[position]), MUDDLED)?;
            unmatched += u32::from(!has_matched && !operand.negated);
            self.machine.arena.at_mut::<Memory>(memory).has_matched = has_matched.into();
            for _ in 0..count {
                let env = self.machine.remember(cx, memory)?;
                self.env(cx, env, cx.rule.env.words)?;
            }
        }
        *self.machine.arena.at_mut(cx.own(frame)) = Counts { running, unmatched };
        Ok(())
    }
}
