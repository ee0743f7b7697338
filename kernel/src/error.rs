//! What can go wrong in loading an image, in setting up an engine, and in running it.

use std::fmt;

use crate::limits::{CASCADE_MAX, SEARCHED_ROWS_MAX, TIMERS_MAX};
use crate::program::{Program, RuleInfo};
use crate::schema::Type;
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
    /// Its rules call a user's function that is missing, or has another signature.
    #[non_exhaustive]
    Function {
        needed: String,
        registered: Option<String>,
    },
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
            Self::Function { needed, registered: None } => {
                write!(f, "this image needs {needed}, which isn't registered")
            }
            Self::Function { needed, registered: Some(other) } => {
                write!(f, "this image needs {needed}, but {other} is registered")
            }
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
    /// The budget can't be had from the system, or is too small for the rules' own text or for the snapshot.
    Memory {
        budget_bytes: usize,
    },
    /// The system refused to lock the memory.
    Lock {
        budget_bytes: usize,
        cause: String,
    },
    Snapshot(SnapshotError),
    /// Rules that are to keep their state share their keys differently in the two programs, as only damage can cause.
    Keys,
}

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Layout { event_type, cause } => write!(f, "the layout of `{event_type}` is wrong: {cause}"),
            Self::Isa(isa) => write!(f, "this processor lacks {isa}: the best that it has is {}", Isa::best()),
            Self::Memory { budget_bytes } => {
                write!(f, "the rules cannot start with a memory limit of {}", Bytes(*budget_bytes))
            }
            Self::Lock { budget_bytes, cause } => {
                write!(f, "cannot lock {} of memory: {cause}; see `ulimit -l`", Bytes(*budget_bytes))
            }
            Self::Snapshot(error) => error.fmt(f),
            Self::Keys => f.write_str("the two programs disagree on the keys of a rule that both have"),
        }
    }
}

impl std::error::Error for SetupError {}

/// A snapshot could not be restored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SnapshotError {
    NotASnapshot,
    /// A later version of followby wrote it.
    Newer {
        version: u32,
    },
    /// The rule is the same, but was compiled to state of another form.
    OtherForm {
        rule: String,
    },
    Damaged {
        cause: &'static str,
    },
}

impl fmt::Display for SnapshotError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotASnapshot => f.write_str("this is not a snapshot"),
            Self::Newer { version } => {
                write!(f, "this snapshot has format version {version}, which needs a newer followby")
            }
            Self::OtherForm { rule } => write!(
                f,
                "this snapshot holds the state of rule `{rule}` in another form; rename the rule to start it afresh"
            ),
            Self::Damaged { cause } => write!(f, "this snapshot is damaged: {cause}"),
        }
    }
}

impl std::error::Error for SnapshotError {}

/// A swap was not made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SwapError {
    /// The update was prepared for another engine, or before another swap.
    Stale,
    /// The budget has no room for the new rules' own text.
    Memory,
}

impl fmt::Display for SwapError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stale => "this update was prepared for another engine, or before another swap: prepare it again",
            Self::Memory => "the memory limit leaves no room for the text in the new rules",
        })
    }
}

impl std::error::Error for SwapError {}

/// A variable was not set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VariableError {
    /// There is no variable of this name, or it is constant.
    Unknown,
    /// The value doesn't fit the variable's type, which is this.
    Type(Type),
    /// The budget has no room for the text.
    Memory,
}

impl fmt::Display for VariableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("there is no such variable, or it is constant"),
            Self::Type(ty) => write!(f, "the value doesn't fit the variable's type, `{ty}`"),
            Self::Memory => f.write_str("the memory limit leaves no room for the text"),
        }
    }
}

impl std::error::Error for VariableError {}

/// An event could not be handled in full.
///
/// The engine stays whole. A rule that is named as `rule` has been halted and its state freed; the other rules have
/// seen the event, and go on. A batch ends with the event at fault, and [`Counters::events`](crate::Counters) shows
/// which. If a rule halts as a swap or a switch starts it, the error comes with the next event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunError {
    /// The budget ran out. With no `rule`, the event's own text didn't fit, and rules may have missed the event.
    #[non_exhaustive]
    Memory { rule: Option<usize>, largest: Option<usize>, budget_bytes: usize },
    /// The rule passed its own cap, and its policy is to stop, or can't bring it back.
    #[non_exhaustive]
    Cap { rule: usize, cap_bytes: usize },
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
    /// The program has no such event type, or for `load` no such table. Nothing was done.
    UnknownType,
    /// The clock moved so far that the rule's timers would fire too many times on the way.
    #[non_exhaustive]
    ClockJump { rule: usize },
    /// Joins and subqueries looked at too many rows for one event.
    #[non_exhaustive]
    Search { rule: usize },
    /// Between shards, the rows that wait to be merged passed the budget, with one of this rule's. No rule has halted,
    /// but that row is lost, and so are the later ones of any rule from the same engine and block.
    #[non_exhaustive]
    Backlog { rule: usize, budget_bytes: usize },
}

impl RunError {
    #[doc(hidden)]
    pub fn size(bytes: usize, record_bytes: usize) -> Self {
        Self::Size { bytes, record_bytes }
    }

    #[doc(hidden)]
    pub fn backlog(rule: usize, budget_bytes: usize) -> Self {
        Self::Backlog { rule, budget_bytes }
    }

    /// Whether a stated limit was reached, rather than the input being bad.
    pub fn is_limit(&self) -> bool {
        !matches!(self, Self::Record { .. } | Self::Size { .. } | Self::UnknownType)
    }

    /// The message, with the rules' names in place of their numbers.
    pub fn describe(&self, program: &Program) -> String {
        self.display(program).to_string()
    }

    /// As `describe`, with no allocation.
    pub fn display(&self, program: &Program) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write(f, program.rules()))
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, rules: &[RuleInfo]) -> fmt::Result {
        let name = |rule: usize| {
            fmt::from_fn(move |f| match rules.get(rule) {
                Some(info) => write!(f, "`{}`", info.name),
                None => write!(f, "{rule}"),
            })
        };
        match *self {
            Self::Memory { rule, largest, budget_bytes } => {
                match rule {
                    Some(rule) => write!(f, "rule {}", name(rule))?,
                    None => f.write_str("an event's text")?,
                }
                write!(f, " reached the memory limit of {}", Bytes(budget_bytes))?;
                let hog = largest.filter(|&largest| Some(largest) != rule);
                hog.map_or(Ok(()), |hog| write!(f, "; rule {} holds the most", name(hog)))
            }
            Self::Cap { rule, cap_bytes } => {
                write!(f, "rule {} reached its own memory limit of {}", name(rule), Bytes(cap_bytes))
            }
            Self::Cascade { rule } => {
                write!(f, "rule {} reached the limit of {CASCADE_MAX} steps in a cascade of `insert into`", name(rule))
            }
            Self::TimerLoop { rule } => {
                write!(f, "rule {} reached the limit of {CASCADE_MAX} rounds of timers at one instant", name(rule))
            }
            Self::ClockJump { rule } => {
                let rule = name(rule);
                write!(f, "rule {rule} would pass the limit of {TIMERS_MAX} timers in one move of the clock")
            }
            Self::Search { rule } => {
                let rule = name(rule);
                write!(f, "rule {rule} reached the limit of {SEARCHED_ROWS_MAX} rows searched for one event")
            }
            Self::Backlog { rule, budget_bytes } => {
                let (rule, budget) = (name(rule), Bytes(budget_bytes));
                write!(
                    f,
                    "at a row of rule {rule}, the rows that wait to be merged reached the memory limit of {budget}"
                )
            }
            Self::Record { field: Some(field), cause } => {
                write!(f, "field {field} of a record cannot be read: {cause}")
            }
            Self::Record { field: None, cause } => write!(f, "the time of a record cannot be read: {cause}"),
            Self::Size { bytes, record_bytes } => write!(f, "got {bytes} bytes for records of {record_bytes} bytes"),
            Self::UnknownType => f.write_str("the event type is not one of this program's"),
        }
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, &[])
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
