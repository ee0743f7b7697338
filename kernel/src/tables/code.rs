//! Expressions, as typed register code.

use super::{Builtin, CausalOp, table};
use crate::limits::FIELDS_MAX;

/// A register. The current event's fields come first, and then the globals.
pub type Reg = u32;

/// Not a multiple of a page, so that the first fields and the first globals don't share cache sets.
pub const FIRST_GLOBAL: Reg = FIELDS_MAX as Reg + 64;

table! {
    /// Where a value comes from. Most need no code.
    #[derive(Eq, Hash)]
    #[repr(u8)]
    pub enum Operand {
        Reg(Reg),
        Slot(u32),
        Code { ops: Box<[Op]>, result: Reg },
    }

    /// `to = kind(a, b)`. Unless its kind says otherwise, an op gives null where `a` or `b` is null, and an op of one
    /// operand names it twice.
    #[derive(Copy, Eq, Hash)]
    pub struct Op {
        pub kind: OpKind,
        pub to: Reg,
        pub a: Reg,
        pub b: Reg,
    }

    #[derive(Copy, Eq, Hash)]
    #[repr(u8)]
    pub enum OpKind {
        /// Reads slot number `a` of the environment.
        Slot,
        Copy,
        NowMillis,
        NowNanos,
        /// A number that no other event has.
        EventId,
        /// Sets `to` to `a` if `b` is true, and else leaves it.
        CopyIf,
        /// Runs the next `b` ops for each element of list `a`, with the element in `to`.
        ForEach,
        /// The length of list `a`.
        ListLen,
        /// Element `b` of list `a`, or null past either end.
        ListItem,
        /// Reads slot number `b` of the element in `a`.
        ItemSlot,

        Add,
        Subtract,
        Multiply,
        /// Null where `b` is zero.
        Remainder,
        Abs,
        Min,
        Max,
        BitAnd,
        BitOr,
        BitXor,
        /// Wraps to 32 bits.
        ToInt,
        SaturatingAdd,
        SaturatingMultiply,
        /// These round down, and are null where `b` is zero.
        FloorDivide,
        FloorModulo,
        /// These are null where they overflow.
        ExactAdd,
        ExactSubtract,
        ExactMultiply,

        AddDouble,
        SubtractDouble,
        MultiplyDouble,
        DivideDouble,
        /// As `DivideDouble`, but NaN where `b` is zero or null.
        Average,
        /// `a`, where `b` isn't null.
        WherePresent,
        RemainderDouble,
        NegateDouble,
        MinDouble,
        MaxDouble,
        Math(MathFunction),
        ToDouble,
        DoubleToInt,
        DoubleToLong,
        /// To the nearest long, halves upward.
        Round,

        Equal,
        NotEqual,
        Less,
        LessOrEqual,
        LessDouble,
        LessOrEqualDouble,
        LessText,
        LessOrEqualText,
        /// Never null: null is null, and nothing else.
        Is,
        /// SQL's three-valued logic.
        And,
        Or,
        Not,
        /// `a`, or `b` where that is null.
        Coalesce,

        Concat,
        /// Whether text `a` matches the `like` pattern `b`, in which this character escapes the next.
        Like { escape: Option<char> },
        /// Folds `b` into the hash `a`.
        Mix,
        /// A word that is the same for equal texts, even after the text itself has been let go.
        TextHash,
        /// Whether text `a` matches this regular expression of the library.
        Regexp(u32),

        /// Works out lookup `b` of the query that is rule `a`.
        Lookup,
        /// Copies `a` to a register that a lookup reads.
        Pass { counted: bool },

        /// Calls a function. The next `b` ops are its arguments.
        Builtin(Builtin),
        /// The same for a user's function, which also takes nulls.
        Function(u32),
        /// List `a` as an array of events of this type. The next `b` ops each name the slot of one field.
        PackList(u32),
        /// Reads the history of events, or adds to it.
        Causal(CausalOp),
        /// Never runs: `a` is an argument or a slot for the op before it.
        Argument,
    }

    #[derive(Copy, Eq, Hash)]
    pub enum MathFunction {
        Abs,
        Signum,
        Floor,
        Ceil,
        Rint,
        Sqrt,
        Exp,
        Log,
        Log10,
        Pow,
        Sin,
        Cos,
        Tan,
        Asin,
        Acos,
        Atan,
        Atan2,
        Sinh,
        Cosh,
        Tanh,
        Cbrt,
        Hypot,
        Log1p,
        Expm1,
        CopySign,
        IeeeRemainder,
        NextUp,
        NextDown,
        Ulp,
    }

    pub struct Typed {
        pub value: Operand,
        /// The value is text or a list, and may be a counted reference.
        pub counted: bool,
    }

    /// Keeps a value of the current event in a slot.
    pub struct Capture {
        pub slot: u32,
        pub value: Operand,
        /// The value is text, and may be a counted reference.
        pub counted: bool,
    }
}

impl OpKind {
    /// Whether it takes only a few instructions and calls nothing, so that the kernel's inner loop runs it.
    #[inline(always)]
    pub(crate) fn is_common(self) -> bool {
        use OpKind::*;
        matches!(
            self,
            Copy | Add
                | Subtract
                | Multiply
                | ToInt
                | AddDouble
                | SubtractDouble
                | MultiplyDouble
                | DivideDouble
                | ToDouble
                | Equal
                | NotEqual
                | Less
                | LessOrEqual
                | LessDouble
                | LessOrEqualDouble
                | Not
                | Mix
                | WherePresent
                | Average
                | And
                | Or
        )
    }

    /// Whether `ops::apply` runs it: it reads only its two operands, and gives null for a null.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        !matches!(
            self,
            Self::Slot
                | Self::Average
                | Self::CopyIf
                | Self::ForEach
                | Self::NowMillis
                | Self::NowNanos
                | Self::EventId
                | Self::ListLen
                | Self::ListItem
                | Self::ItemSlot
                | Self::LessText
                | Self::LessOrEqualText
                | Self::Is
                | Self::And
                | Self::Or
                | Self::Coalesce
                | Self::Concat
                | Self::Like { .. }
                | Self::TextHash
                | Self::Regexp(_)
                | Self::Builtin(_)
                | Self::Function(_)
                | Self::PackList(_)
                | Self::Argument
                | Self::Causal(_)
                | Self::Lookup
                | Self::Pass { .. }
        )
    }
}
