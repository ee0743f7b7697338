//! What can go wrong in loading an image, in setting up an engine, and in running it.

use std::fmt;

use crate::limits::CASCADE_MAX;
use crate::program::Program;
use crate::simd::Isa;

/// An image could not be loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageError {
    NotAnImage,
    /// A later version of followby wrote it.
    Newer {
        version: u32,
    },
    /// Its tables are in a form that this version doesn't run. The compiler can open it, from the source inside.
    OtherTables,
    Damaged {
        cause: &'static str,
    },
}

impl fmt::Display for ImageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAnImage => f.write_str("this is not an image of compiled rules"),
            Self::Newer { version } => {
                write!(f, "this image has format version {version}, which needs a newer followby")
            }
            Self::OtherTables => f.write_str("another version of followby compiled this image: compile it again"),
            Self::Damaged { cause } => write!(f, "this image is damaged: {cause}"),
        }
    }
}

impl std::error::Error for ImageError {}

/// An engine could not be built.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetupError {
    Layout {
        event_type: String,
        cause: String,
    },
    /// The processor lacks the instruction set.
    Isa(Isa),
    /// The budget can't be had from the system, or is too small for the rules' own text.
    Memory {
        budget_bytes: usize,
    },
}

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Layout { event_type, cause } => write!(f, "the layout of `{event_type}` is wrong: {cause}"),
            Self::Isa(isa) => write!(f, "this processor lacks {isa}: the best that it has is {}", Isa::best()),
            Self::Memory { budget_bytes } => {
                write!(f, "the rules cannot start with a memory limit of {}", Bytes(*budget_bytes))
            }
        }
    }
}

impl std::error::Error for SetupError {}

/// An event could not be handled in full.
///
/// The engine stays whole. A rule that is named as `rule` has been halted and its state freed; the other rules have
/// seen the event, and go on. A batch ends with the event at fault, and [`Counters::events`](crate::Counters) shows
/// which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunError {
    /// The budget ran out. With no `rule`, the event's own text didn't fit, and rules may have missed the event.
    #[non_exhaustive]
    Memory { rule: Option<usize>, largest: Option<usize>, budget_bytes: usize },
    /// One instant brought too many generations of `insert into`.
    #[non_exhaustive]
    Cascade { rule: usize },
    /// One instant brought too many rounds of timers.
    #[non_exhaustive]
    TimerLoop { rule: usize },
    /// A field, or with none the time, can't be read. No rule saw the event.
    #[non_exhaustive]
    Record { field: Option<usize>, cause: &'static str },
    /// The bytes aren't whole records, or aren't just one for `push`. Nothing was done.
    #[non_exhaustive]
    Size { bytes: usize, record_bytes: usize },
    /// The event type is another program's. Nothing was done.
    UnknownType,
}

impl RunError {
    /// Whether a stated limit was reached, rather than the input being bad.
    pub fn is_limit(&self) -> bool {
        matches!(self, Self::Memory { .. } | Self::Cascade { .. } | Self::TimerLoop { .. })
    }

    /// The message, with the rules' names in place of their numbers.
    pub fn describe(&self, program: &Program) -> String {
        self.message(&|rule| {
            program.rules().get(rule).map_or_else(|| rule.to_string(), |info| format!("`{}`", info.name))
        })
    }

    fn message(&self, name: &dyn Fn(usize) -> String) -> String {
        match *self {
            Self::Memory { rule, largest, budget_bytes } => {
                let who = rule.map_or_else(|| "an event's text".to_owned(), |rule| format!("rule {}", name(rule)));
                let hog = largest.filter(|&largest| Some(largest) != rule);
                let hog = hog.map(|largest| format!("; rule {} holds the most", name(largest))).unwrap_or_default();
                format!("{who} reached the memory limit of {}{hog}", Bytes(budget_bytes))
            }
            Self::Cascade { rule } => {
                format!("rule {} reached the limit of {CASCADE_MAX} steps in a cascade of `insert into`", name(rule))
            }
            Self::TimerLoop { rule } => {
                format!("rule {} reached the limit of {CASCADE_MAX} rounds of timers at one instant", name(rule))
            }
            Self::Record { field: Some(field), cause } => format!("field {field} of a record cannot be read: {cause}"),
            Self::Record { field: None, cause } => format!("the time of a record cannot be read: {cause}"),
            Self::Size { bytes, record_bytes } => format!("got {bytes} bytes for records of {record_bytes} bytes"),
            Self::UnknownType => "the event type is not one of this program's".to_owned(),
        }
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(&|rule| rule.to_string()))
    }
}

impl std::error::Error for RunError {}

struct Bytes(usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match [(30, "G"), (20, "M"), (10, "K")]
            .into_iter()
            .find(|(shift, _)| self.0 > 0 && self.0.is_multiple_of(1 << shift))
        {
            Some((shift, unit)) => write!(f, "{}{unit}", self.0 >> shift),
            None => write!(f, "{} bytes", self.0),
        }
    }
}
