//! Statements: the units that users name, and that own state.

use super::{Reg, table};
use crate::schema::Type;

table! {
    /// One or more consecutive rules. The last gives the statement's rows, and the others feed it.
    pub struct Statement {
        pub rules: u32,
        /// Of its text, the declarations that it uses, and the statements upstream. State goes with it.
        pub fingerprint: u64,
        pub cap: Option<Cap>,
        /// The streams, variables and tables that it reads and writes, each by a number of its own.
        pub reads: Vec<u32>,
        pub writes: Vec<u32>,
    }

    #[derive(Copy, Eq)]
    pub struct Cap {
        pub bytes: u64,
        pub policy: Policy,
    }

    /// A variable that isn't constant.
    pub struct Setting {
        pub name: String,
        pub ty: Type,
        pub reg: Reg,
        /// Of its declaration.
        pub fingerprint: u64,
    }

    /// What a rule does when its state is past its cap.
    #[derive(Copy, Eq)]
    #[non_exhaustive]
    pub enum Policy {
        /// It halts, and the call returns an error.
        Stop,
        DropOldest,
        RefuseNewest,
    }
}

impl super::Tables {
    /// Each statement, with the numbers of its rules.
    pub fn parts(&self) -> impl Iterator<Item = (&Statement, std::ops::Range<u32>)> {
        self.statements.iter().scan(0, |end, statement| {
            *end += statement.rules;
            Some((statement, *end - statement.rules..*end))
        })
    }
}
