//! Exit statuses, and the errors that lead to each.

use std::io::ErrorKind;

use console::style;
use followby::ReplayError;
use followby_formats::printable;
use followby_kernel::SetupError;

use super::text::note;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    Violated = 1,
    BadUsage = 2,
    BadInput = 3,
    Limit = 4,
}

impl Status {
    pub fn of_run(is_violated: bool) -> Self {
        if is_violated { Self::Violated } else { Self::Done }
    }
}

/// Ends a command early.
#[derive(Debug)]
pub struct Failure {
    status: Status,
    /// What to print, ready for the terminal.
    text: String,
}

impl Failure {
    fn new(status: Status, message: &str) -> Self {
        Self { status, text: format!("{}: {}\n", style("error").for_stderr().red().bold(), printable(message)) }
    }

    pub fn usage(message: String) -> Self {
        Self::new(Status::BadUsage, &message)
    }

    pub fn bad_input(message: &str) -> Self {
        Self::new(Status::BadInput, message)
    }

    pub fn bad_rules(rendered_diagnostics: String) -> Self {
        Self { status: Status::BadUsage, text: rendered_diagnostics }
    }

    pub fn report(self) -> Status {
        note(&self.text);
        self.status
    }
}

impl From<ReplayError> for Failure {
    fn from(error: ReplayError) -> Self {
        let status = match &error {
            ReplayError::Output(error) if error.kind() == ErrorKind::BrokenPipe => {
                return Self { status: Status::Done, text: String::new() };
            }
            ReplayError::Input(error) if error.is_usage() => Status::BadUsage,
            ReplayError::Setup(SetupError::Memory { .. }) => Status::Limit,
            ReplayError::Setup(_) | ReplayError::Usage(_) | ReplayError::Output(_) => Status::BadUsage,
            ReplayError::Input(_) | ReplayError::Record(_) => Status::BadInput,
            ReplayError::Limit(_) => Status::Limit,
        };
        Self::new(status, &error.to_string())
    }
}
