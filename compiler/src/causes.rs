//! What the checker learns of causes, for the emitter.

use std::collections::HashMap;

use followby_kernel::tables::{CausalOp, OpKind};

use crate::syntax::ast::{CausedBy, Span};
use crate::term::{Kind, LONG, TagId, Term, Terms};

/// How much a program keeps of where its events come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tracking {
    #[default]
    None,
    /// The history, and the members of the rows that are inserted.
    Causes,
    /// Also the members of every row, and an outline of each rule.
    Trace,
}

#[derive(Default)]
pub struct Causality {
    pub tracking: Tracking,
    /// Some test reads the history.
    pub is_needed: bool,
    /// The types, by name, in which one event causes a later one exactly if this clause says so.
    pub closed: HashMap<String, CausedBy>,
    pub links: Vec<Link>,
}

/// One `caused by` clause.
pub struct Link {
    pub space: u64,
    pub is_only: bool,
    pub effect: KeyedEvents,
    pub sources: Vec<KeyedEvents>,
}

pub struct KeyedEvents {
    pub event_type: u32,
    pub tests: Vec<Term>,
    pub key: Vec<Term>,
}

/// Where a test stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stand {
    Filter(Span),
    Where,
    Having,
}

/// A test as it was written, for a trace.
#[derive(Clone)]
pub struct WrittenTest {
    pub stand: Stand,
    pub text: String,
    pub test: Term,
    /// It says which events concern a partial match, as a key does.
    pub is_key: bool,
    pub readings: Vec<(String, Term)>,
    /// The difference of its sides.
    pub gap: Option<Term>,
}

/// The compiler's own tags start with this.
pub const HIDDEN: char = '#';

impl Terms {
    /// Of the current event.
    pub fn causal_reading(&mut self, op: CausalOp) -> Term {
        self.add(Kind::Reading(OpKind::Causal(op)), LONG)
    }

    pub fn serial_of(&mut self, tag: TagId) -> Term {
        let value = self.causal_reading(CausalOp::Serial);
        self.add(Kind::Tagged { tag, value }, LONG)
    }

    pub fn is_serial(&self, term: Term) -> bool {
        *self.kind(term) == Kind::Reading(OpKind::Causal(CausalOp::Serial))
    }

    /// Whether this is the test that the current event has too many roots to be looked up by them.
    pub fn is_many_roots(&self, test: Term) -> bool {
        let is_root = |term| matches!(self.kind(term), Kind::Reading(OpKind::Causal(CausalOp::Root { .. })));
        matches!(*self.kind(test), Kind::Op(OpKind::Is, root, _) if is_root(root))
    }
}
