//! The flat tables that the compiler writes and the kernel runs. They are not a stable interface: an image embeds its
//! source, so that any later version can open it by compiling again.
//!
//! A [`Rule`] numbers its nodes, sites and slots by itself, so its state depends on no other rule. Only the
//! [`Network`]s and the registers are shared, and they hold no state.
//!
//! The enums of the hot path are `repr(u8)`: a plain tag is quicker to match than one packed into a field.

mod causes;
mod code;
mod library;
mod network;
mod pattern;
mod query;
mod recognize;
mod sharding;
mod statement;
mod store;

pub use causes::*;
pub use code::*;
pub use library::*;
pub use network::*;
pub use pattern::*;
pub use query::*;
pub use recognize::*;
pub use sharding::*;
pub use statement::*;
pub use store::*;

pub use crate::calendar::{ComputedField, Cron, Zone};
use crate::schema::{Schema, Type};

/// Declares table types, which all go into the image.
macro_rules! table {
    ($($item:item)*) => {
        $(#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize, Clone, Debug, PartialEq)] $item)*
    };
}
pub(crate) use table;

table! {
    #[derive(Default)]
    pub struct Tables {
        #[rkyv(with = rkyv::with::Skip)]
        pub origin: Origin,
        pub types: Vec<EventTable>,
        pub rules: Vec<Rule>,
        /// Between them, they have each rule once, in order.
        pub statements: Vec<Statement>,
        pub groups: Vec<Group>,
        pub variables: Vec<Setting>,
        /// The first values of the registers from [`FIRST_GLOBAL`] on: constants, variables and temporaries.
        pub globals: Vec<Global>,
        pub zones: Vec<Zone>,
        pub library: Library,
        /// How many key spaces the probes and waits name.
        pub spaces: u32,
        /// Only a program that reads the history of its events, or is traced, keeps one.
        pub causes: Option<Causes>,
    }

    /// All that the compiler was given.
    #[derive(Default)]
    pub struct Origin {
        pub source: String,
        pub zone: Option<String>,
        pub schemas: Vec<Schema>,
    }

    pub enum Global {
        Null,
        Word(u64),
        LongText(String),
        /// A query loads it. If it is text, it owns a reference.
        Loaded { counted: bool },
    }

    pub struct EventTable {
        pub schema: Schema,
        /// The type that it inherits from: an earlier one, whose fields are its first.
        pub parent: Option<u32>,
        pub inserted: bool,
        pub stored: Option<Stored>,
        pub network: Network,
    }

    /// What keeps the events of a type, by its rule.
    #[derive(Copy)]
    pub enum Stored {
        Table(u32),
        /// Events inserted into it go ahead of others.
        Window(u32),
    }

    pub struct Rule {
        pub name: String,
        pub never: bool,
        pub body: Body,
        pub sites: Vec<Site>,
        pub nodes: Vec<Node>,
        pub env: EnvShape,
        pub output: Output,
    }

    #[repr(u8)]
    pub enum Body {
        /// Each event that passes the filter gives a row, read straight from the event.
        Stream,
        Pattern(PatternBody),
        Recognize(Box<Recognizer>),
        Query(Box<Query>),
    }

    /// The captured values of a partial match.
    ///
    /// A slot is the offset of its word. Each 64th word is no slot, and has a bit for each of the next 63, set where
    /// the slot isn't null. So zeroed memory is all nulls, and the first words of an environment are one as well.
    #[derive(Default)]
    pub struct EnvShape {
        pub words: u32,
        /// The slots of text and lists, which may hold counted references. In ascending order.
        pub counted: Vec<u32>,
    }

    /// What a match turns into.
    pub struct Output {
        /// The `where` clause.
        pub test: Option<Operand>,
        pub cells: Vec<Typed>,
        pub columns: Vec<OutputColumn>,
        /// Whether rows go to the sink.
        pub prints: bool,
        pub effect: Effect,
    }

    pub struct OutputColumn {
        pub name: String,
        pub cell: u32,
        pub shape: ColumnShape,
    }

    pub enum ColumnShape {
        Value(Type),
        /// The column's cell is null where there is no event. The fields' cells follow it.
        Event { event_type: u32 },
        /// The column's cell is a list, whose elements keep the type's fields in these slots.
        List { event_type: u32, slots: Vec<u32> },
    }

    #[repr(u8)]
    pub enum Effect {
        None,
        /// The cells are the fields of a new event.
        Insert { event_type: u32 },
        /// Each cell is stored in one of these registers, before the next cell is worked out.
        Assign { variables: Vec<Reg> },
        /// The cells go to the query of the rule's own statement, or to a table.
        Feed { query: u32, input: Input },
    }
}

/// The word of an environment that says at which step its match began.
pub const BIRTH: u32 = 1;
/// The words of an environment with no slots.
pub const ENV_HEADER_WORDS: u32 = 2;

/// Whether this word of an environment holds presence bits.
pub const fn is_presence_word(offset: u32) -> bool {
    offset.is_multiple_of(64)
}
