//! The alphabet: the tests of all rules on one event type that need nothing but the event.

use super::{Operand, table};

/// How many conditions have a bit in an event's class. The others are found through an [`Index`], or tested on demand.
pub const CLASS_BITS: usize = 16;

table! {
    #[derive(Default)]
    pub struct Network {
        /// The fields that some rule reads.
        pub fields: Vec<u32>,
        /// Those of them that only atoms read.
        pub tested_only: Vec<u32>,
        pub atoms: Vec<Atom>,
        /// The first `classed` have a bit each in the class.
        pub conditions: Vec<Condition>,
        pub classed: u32,
        pub indexes: Vec<Index>,
        /// Conditions with listeners that are neither classed nor in an index.
        pub unindexed: Vec<u32>,
        pub probes: Vec<Probe>,
    }

    /// A field isn't null, and its rank lies in one of some ranges. A double ranks by `word::double_rank`.
    #[derive(Eq, Hash)]
    pub struct Atom {
        pub field: u32,
        pub double: bool,
        /// Sorted, apart, and with both ends included.
        pub ranges: Vec<[i64; 2]>,
    }

    #[derive(Default)]
    pub struct Condition {
        pub atoms: Vec<u32>,
        pub test: Option<Operand>,
        /// Sites with no key, whose partial matches wait for such an event.
        pub waits: Vec<SiteRef>,
        /// The rules in which such an event starts something.
        pub starts: Vec<u32>,
    }

    #[derive(Copy)]
    pub struct SiteRef {
        pub rule: u32,
        pub site: u32,
    }

    /// A segment tree over one field's ranks, which finds the conditions that an event can pass.
    pub struct Index {
        pub field: u32,
        pub double: bool,
        /// Where each stretch of ranks starts. The first is `i64::MIN`.
        pub starts: Vec<i64>,
        /// For each stretch, the first of a chain of lists, or [`NO_LIST`].
        pub lists: Vec<u32>,
        pub chain: Vec<IndexList>,
    }

    pub struct IndexList {
        pub conditions: Vec<u32>,
        /// An earlier list, or [`NO_LIST`].
        pub next: u32,
    }

    /// One look-up in the key table, for all the sites that wait under the same key of the event.
    pub struct Probe {
        pub space: u32,
        pub key: Operand,
        /// The class bits that call for it. [`ALWAYS`] is one of them if a site's condition isn't classed.
        pub class: u32,
    }
}

pub const NO_LIST: u32 = u32::MAX;
/// A bit that is set in every class.
pub const ALWAYS: u32 = 1 << CLASS_BITS;
