//! The shape of a statement's state: all that the words of its frames, runs and partitions depend on.
//!
//! State passes from one set of tables to another only if their shapes agree. The kernel works the shape out itself, so
//! a wrong fingerprint in an image can't make it misread state. Snapshots store the hash of what the state
//! means, so that one is a format. It leaves out where the words lie, which any version may change.

mod query;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::tables::{
    Body, Due, ENV_HEADER_WORDS, EnvShape, Gather, Head, NodeKind, Recognizer, Rule, Site, Statement, WaitKey,
};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    /// All that a snapshot depends on.
    pub meaning: u64,
    /// What a swap depends on too, since it leaves the state where it lies.
    places: u64,
}

fn mix(hash: u64, word: u64) -> u64 {
    xxh3_64_with_seed(&word.to_le_bytes(), hash)
}

/// The slots that come before this word of an environment, which has a word of presence bits in each 64.
fn slots_before(word: u32) -> u32 {
    word.wrapping_sub(ENV_HEADER_WORDS + word.saturating_sub(1) / u64::BITS)
}

impl Shape {
    pub fn of(statement: &Statement, first_id: u32, rules: &[Rule]) -> Self {
        let mut shape = Self::default();
        shape.list(statement.cap.iter().flat_map(|cap| [cap.bytes, cap.policy as u64]));
        (first_id..).zip(rules).for_each(|(id, rule)| shape.rule(id, rule));
        shape
    }

    pub fn list<T: Into<u64>>(&mut self, words: impl IntoIterator<Item = T>) {
        let mut count = 0;
        for word in words {
            (self.meaning, count) = (mix(self.meaning, word.into()), count + 1);
        }
        self.meaning = mix(self.meaning, count);
    }

    fn place(&mut self, words: u32) {
        self.places = mix(self.places, words.into());
    }

    fn slots(&mut self, words: impl IntoIterator<Item = u32>) {
        let mut places = self.places;
        self.list(words.into_iter().inspect(|&word| places = mix(places, word.into())).map(slots_before));
        self.places = places;
    }

    fn env(&mut self, env: &EnvShape) {
        self.slots([env.words].iter().chain(&env.counted).copied());
    }

    fn gather(&mut self, gather: &Gather) {
        self.slots([gather.list]);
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
            self.place(node.frame_words);
            self.list([node.keeps_keys.into()].iter().chain(&node.children).copied());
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
                self.list([0, wait.node]);
                self.place(wait.offset);
                self.slots(wait.captures.iter().map(|it| it.slot));
                self.key(wait.key.as_ref());
            }
            Site::Timer(timer) => {
                self.list([1, timer.node]);
                self.place(timer.offset);
                self.list(if let Due::After(period) = timer.due { Some(period as u64) } else { None });
            }
            Site::Packed(packed) => {
                self.list([2, packed.node]);
                self.slots([packed.env_words]);
                self.key(packed.key.as_ref());
            }
            Site::Partitions => self.list([3u8]),
        }
    }

    fn recognizer(&mut self, recognizer: &Recognizer) {
        self.list([2, recognizer.positions.len() as u32]);
        self.slots(recognizer.keys.iter().map(|key| key.slot));
        self.env(&recognizer.memory);
        recognizer.variables.iter().flat_map(|variable| &variable.gather).for_each(|gather| self.gather(gather));
        self.list(recognizer.window.iter().map(|window| window.timed));
        self.slots(recognizer.window.iter().map(|window| window.slot));
        self.slots(recognizer.interval.map(|interval| interval.slot));
        self.list(recognizer.dfa.as_ref().map(|dfa| dfa.environments));
        recognizer.dfa.iter().flat_map(|dfa| &dfa.states).for_each(|state| self.list(state.runs.iter().copied()));
    }
}
