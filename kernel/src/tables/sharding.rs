//! How the statements may be shared out between engines. The kernel only carries this, for those who run several.

use super::table;

table! {
    /// Statements that must run in one engine. Between them, the groups have each statement once.
    pub struct Group {
        /// In ascending order.
        pub statements: Vec<u32>,
        pub split: Split,
    }

    pub enum Split {
        /// One engine must see every event, for this reason.
        Whole { reason: String },
        /// An event may go to any engine, so long as those with equal keys go to the same.
        Keyed {
            /// In the order of the types. Events of the other types have no key.
            keys: Vec<KeyField>,
            /// Timers give rows for matches that began at different times, so each event must be a step with a number.
            numbers_each_event: bool,
        },
    }

    #[derive(Copy, Eq, Hash, PartialOrd, Ord)]
    pub struct KeyField {
        pub event_type: u32,
        pub field: u32,
    }
}
