//! Why a replay stopped early.

use std::{fmt, io};

use followby_formats::InputError;
use followby_kernel::{Program, RunError, SetupError};

#[derive(Debug)]
pub enum ReplayError {
    Input(InputError),
    Setup(SetupError),
    /// An option names what the rules don't have.
    Usage(String),
    /// A stated limit was reached. The text names the rule and the limit.
    Limit(String),
    /// The engine refused a record.
    Record(String),
    Output(io::Error),
}

impl ReplayError {
    pub fn from_run(error: &RunError, program: &Program) -> Self {
        let text = error.describe(program);
        if error.is_limit() { Self::Limit(text) } else { Self::Record(text) }
    }
}

impl From<InputError> for ReplayError {
    fn from(error: InputError) -> Self {
        Self::Input(error)
    }
}

impl fmt::Display for ReplayError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(error) => error.fmt(f),
            Self::Setup(error) => error.fmt(f),
            Self::Usage(text) | Self::Limit(text) | Self::Record(text) => f.write_str(text),
            Self::Output(error) => write!(f, "cannot write the rows: {error}"),
        }
    }
}

impl std::error::Error for ReplayError {}
