//! What CSV, JSON Lines and XML share.

/// What the user says of a text file, where its content alone can't.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TextOptions {
    /// The column, key or attribute that names each event's type, in place of `@type`.
    pub type_field: Option<String>,
}
