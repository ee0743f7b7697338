//! The shape of a statement's state: all that the words of its frames, runs and partitions depend on.
//!
//! State passes from one set of tables to another only if their shapes agree. The kernel works the shape out itself, so
//! a wrong fingerprint in an image can't make it misread state. Snapshots store shapes, so this hash is a format.

mod query;

use crate::store::keys::mix;
use crate::tables::{Body, Due, EnvShape, Gather, Head, NodeKind, Recognizer, Rule, Site, Statement, WaitKey};

pub(crate) struct Shape(u64);

impl Shape {
    pub fn of(statement: &Statement, first_id: u32, rules: &[Rule]) -> u64 {
        let mut shape = Self(0);
        shape.list(statement.cap.iter().flat_map(|cap| [cap.bytes, cap.policy as u64]));
        (first_id..).zip(rules).for_each(|(id, rule)| shape.rule(id, rule));
        shape.0
    }

    pub fn list<T: Into<u64>>(&mut self, words: impl IntoIterator<Item = T>) {
        let mut count = 0;
        for word in words {
            (self.0, count) = (mix(self.0, word.into()), count + 1);
        }
        self.0 = mix(self.0, count);
    }

    fn env(&mut self, env: &EnvShape) {
        self.list([env.words].iter().chain(&env.counted).copied());
    }

    fn gather(&mut self, gather: &Gather) {
        self.list([gather.list]);
        self.env(&gather.item);
    }

    fn key(&mut self, key: Option<&WaitKey>) {
        self.list(key.map(|key| key.text));
    }

    fn rule(&mut self, id: u32, rule: &Rule) {
        self.env(&rule.env);
        match &rule.body {
            Body::Stream => self.list([0u8]),
            Body::Pattern(pattern) => {
                let head = if let Head::Node(node) = pattern.head { Some(node) } else { None };
                [Some(if matches!(pattern.head, Head::Partition { .. }) { 4 } else { 1 }), head, pattern.tail]
                    .into_iter()
                    .for_each(|node| self.list(node));
            }
            Body::Recognize(recognizer) => self.recognizer(recognizer),
            Body::Query(query) => self.query(query, id),
        }
        for node in &rule.nodes {
            self.list([node.frame_words, node.keeps_keys.into()].iter().chain(&node.children).copied());
            self.node(&node.kind);
        }
        rule.sites.iter().for_each(|site| self.site(site));
    }

    fn node(&mut self, kind: &NodeKind) {
        match kind {
            NodeKind::Automaton(automaton) => {
                self.list([0, automaton.first_site, automaton.inputs]);
                self.list(automaton.states.iter().copied());
            }
            NodeKind::Sequence { limits } => self.list([1, limits.len() as u32]),
            NodeKind::Or => self.list([2u8]),
            NodeKind::And { operands } => self.list([3].into_iter().chain(operands.iter().map(|it| it.negated as u8))),
            NodeKind::Not => self.list([4u8]),
            NodeKind::Every { distinct } => {
                let keys = distinct.iter().flat_map(|distinct| &distinct.keys);
                self.list([5].into_iter().chain(keys.map(|key| key.counted as u8)));
            }
            NodeKind::Guard { timer, .. } => self.list([6, *timer]),
            NodeKind::Hold => self.list([9u8]),
            NodeKind::While { .. } => self.list([7u8]),
            NodeKind::Repeat { lists, .. } => {
                self.list([8u8]);
                lists.iter().for_each(|gather| self.gather(gather));
            }
        }
    }

    fn site(&mut self, site: &Site) {
        match site {
            Site::Wait(wait) => {
                self.list([0, wait.node, wait.offset].into_iter().chain(wait.captures.iter().map(|it| it.slot)));
                self.key(wait.key.as_ref());
            }
            Site::Timer(timer) => {
                self.list([1, timer.node, timer.offset]);
                self.list(if let Due::After(period) = timer.due { Some(period as u64) } else { None });
            }
            Site::Packed(packed) => {
                self.list([2, packed.node, packed.env_words]);
                self.key(packed.key.as_ref());
            }
            Site::Partitions => self.list([3u8]),
        }
    }

    fn recognizer(&mut self, recognizer: &Recognizer) {
        self.list([2, recognizer.positions.len() as u32].into_iter().chain(recognizer.keys.iter().map(|key| key.slot)));
        self.env(&recognizer.memory);
        recognizer.variables.iter().flat_map(|variable| &variable.gather).for_each(|gather| self.gather(gather));
        self.list(recognizer.window.iter().flat_map(|window| [window.slot, window.timed.into()]));
        self.list(recognizer.interval.map(|interval| interval.slot));
        self.list(recognizer.dfa.as_ref().map(|dfa| dfa.environments));
        recognizer.dfa.iter().flat_map(|dfa| &dfa.states).for_each(|state| self.list(state.runs.iter().copied()));
    }
}
