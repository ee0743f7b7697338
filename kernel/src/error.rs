//! What can go wrong in setting up an engine.

/// An engine could not be built.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetupError {
    Layout { event_type: String, cause: String },
}
