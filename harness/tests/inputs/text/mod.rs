//! Text files as they are really saved and shipped.

mod packed;
mod skipping;
