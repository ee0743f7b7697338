//! Causes: those that schemas declare, and what a traced program shows of its rules.
//!
//! In a program that has this table, a row's *members* are one more cell, after all the others, wherever the row is
//! inserted or traced. A table or a named window keeps them as its last column.

use super::{Identity, Operand, Typed, table};
use crate::schema::Type;

/// The type of the input events that no schema declares. They have positions, and may be causes.
pub const OTHER_TYPE: &str = "@other";

table! {
    #[derive(Default)]
    pub struct Causes {
        /// For each event type.
        pub types: Vec<Kinship>,
        /// Rules make events or bundles, which need room beside the input events.
        pub derives: bool,
        /// For each rule of a traced program, and else none.
        pub outlines: Vec<Outline>,
    }

    #[derive(Default)]
    pub struct Kinship {
        /// An event is caused by the latest source of each of these keys.
        pub caused_by: Vec<CausalKey>,
        /// It then becomes the latest source of these.
        pub sources: Vec<CausalKey>,
        /// The causes that come with an event are ignored.
        pub is_closed: bool,
    }

    pub struct CausalKey {
        /// A hash of its declaration, so that it outlasts a swap.
        pub space: u64,
        pub test: Option<Operand>,
        pub parts: Vec<Typed>,
    }

    /// Ties a rule to its text. No sub-pattern of a traced rule shares a node with another.
    #[derive(Default)]
    pub struct Outline {
        /// The filter whose events start it.
        pub start: Option<Part>,
        /// For each node, or each variable of a `match_recognize`.
        pub parts: Vec<Part>,
        /// Where its environments have their events' serials.
        pub tags: Vec<Identity>,
        /// In a query: the serials of the rows that are loaded.
        pub loaded: Vec<Operand>,
        /// The tests of `where`, and of `having`.
        pub clauses: [Vec<Check>; 2],
    }

    pub struct Part {
        /// In the source.
        pub span: [u32; 2],
        /// Of a variable. Its span is that of its definition, which may be empty.
        pub name: Option<String>,
        /// If it is a filter.
        pub event_type: Option<u32>,
        pub checks: Vec<Check>,
    }

    /// One of the tests that must all be true.
    pub struct Check {
        pub text: String,
        pub test: Operand,
        /// An event that fails it is about something else, and is no near miss.
        pub is_key: bool,
        /// Of a comparison of numbers: the difference of its sides, as a double.
        pub gap: Option<Operand>,
        pub readings: Vec<Reading>,
    }

    /// A value that shows why a test failed.
    pub struct Reading {
        pub text: String,
        pub value: Operand,
        pub ty: Type,
    }

    #[derive(Copy, Eq, Hash)]
    pub enum CausalOp {
        /// The current event's serial.
        Serial,
        /// The first or the second root of the current event. Both are null where it has more, and the second where it
        /// has one.
        Root { is_second: bool },
        /// One root of the current event, which all its effects have too.
        AnyRoot,
        /// Whether a chain of causes leads from serial `a` to serial `b`.
        Leads,
        /// One serial for all the events of its arguments, which are the next `b` ops. It skips nulls.
        Bundle,
        /// The same for the elements of list `a`. The next op names the slot of their serials.
        BundleList,
        /// The same for the rows of the group whose aggregates were last loaded.
        BundleGroup,
    }
}
