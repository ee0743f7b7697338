//! What code calls: built-in functions, regular expressions, and users' functions.

use std::fmt;

use super::table;
use crate::functions::{Function, Functions};
use crate::schema::Type;

table! {
    #[derive(Default)]
    pub struct Library {
        pub regexps: Vec<Regexp>,
        /// The users' functions and aggregates that the rules need.
        pub signatures: Vec<Signature>,
        /// The function for each signature. An image is bound to them when it is loaded.
        #[rkyv(with = rkyv::with::Skip)]
        pub functions: Vec<Function>,
    }

    pub struct Signature {
        pub name: String,
        pub parameters: Vec<Type>,
        pub result: Type,
        /// The size of an aggregate's state. A plain function has none.
        pub state_words: Option<u32>,
    }

    /// A DFA over the bytes of a whole text. State 0 can never match, and state 1 is the first.
    pub struct Regexp {
        /// The class of each of the 256 bytes.
        pub classes: Vec<u8>,
        pub class_count: u32,
        /// For each state, the next for each class.
        pub next: Vec<u16>,
        /// For each state, whether a text may end in it.
        pub accepts: Vec<bool>,
    }

    /// A function of text or of objects, as Java has it. It gives null for a null, and where Java throws. Positions
    /// and lengths count UTF-16 units.
    #[derive(Copy, Eq, Hash)]
    pub enum Builtin {
        Length,
        /// From a position to the end.
        Suffix,
        Substring,
        IndexOf,
        LastIndexOf,
        Contains,
        StartsWith,
        EndsWith,
        EqualsIgnoreCase,
        CompareTo,
        CompareToIgnoreCase,
        UpperCase,
        LowerCase,
        Trim,
        Strip,
        Replace,
        Repeat,
        HashCode,
        /// `Integer.parseInt` and its kin.
        Parse(Type),
        /// From the first type to the second, of which at least one is text or an object.
        Cast(Type, Type),
        /// An object's value if it has this type, or is a number that widens to it.
        Unpack(Type),
        /// An array's element, unpacked.
        Element(Type),
        /// A map's entry, unpacked.
        Entry(Type),
        /// Of an array or a map.
        Size,
        /// Whether an array has an element equal to a value of this type, with SQL's nulls.
        Holds(Type),
    }
}

impl Library {
    /// The users' functions, as the compiler takes them.
    pub fn registry(&self) -> Functions {
        Functions(
            self.functions.iter().map(|known| (known.signature.name.to_ascii_lowercase(), known.clone())).collect(),
        )
    }
}

impl Builtin {
    /// Gives `inspect` the types of the parameters, and that of the result.
    #[inline]
    pub fn signature<T>(self, inspect: impl FnOnce(&[Type], Type) -> T) -> T {
        use Type::{Bool, Int, Long, Object, Text};
        match self {
            Self::Length | Self::HashCode => inspect(&[Text], Int),
            Self::Suffix | Self::Repeat => inspect(&[Text, Int], Text),
            Self::Substring => inspect(&[Text, Int, Int], Text),
            Self::IndexOf | Self::LastIndexOf => inspect(&[Text, Text, Int], Int),
            Self::Contains | Self::StartsWith | Self::EndsWith | Self::EqualsIgnoreCase => inspect(&[Text, Text], Bool),
            Self::CompareTo | Self::CompareToIgnoreCase => inspect(&[Text, Text], Int),
            Self::UpperCase | Self::LowerCase | Self::Trim | Self::Strip => inspect(&[Text], Text),
            Self::Replace => inspect(&[Text, Text, Text], Text),
            Self::Parse(to) => inspect(&[Text], to),
            Self::Cast(from, to) => inspect(&[from], to),
            Self::Unpack(to) => inspect(&[Object], to),
            Self::Element(to) => inspect(&[Object, Long], to),
            Self::Entry(to) => inspect(&[Object, Text], to),
            Self::Size => inspect(&[Object], Int),
            Self::Holds(ty) => inspect(&[Object, ty], Bool),
        }
    }
}

impl Regexp {
    pub fn matches(&self, text: &[u8]) -> bool {
        let mut state = 1;
        for &byte in text {
            state = self.next[state * self.class_count as usize + usize::from(self.classes[usize::from(byte)])].into();
            if state == 0 {
                return false;
            }
        }
        self.accepts[state]
    }
}

impl Signature {
    pub(crate) fn fits(&self, other: &Self) -> bool {
        (&self.parameters, self.result, self.state_words) == (&other.parameters, other.result, other.state_words)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<String> = self.parameters.iter().map(Type::to_string).collect();
        let kind = if self.state_words.is_some() { "aggregate" } else { "function" };
        write!(f, "the {kind} `{}({}) -> {}`", self.name, parameters.join(", "), self.result)?;
        self.state_words.map_or(Ok(()), |words| write!(f, " with {} bytes of state", u64::from(words) * 8))
    }
}
