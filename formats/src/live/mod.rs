//! What a live network needs beside readers: chunks that wait in queues, messages, and types that change.

mod messages;
mod queued;
mod translate;

pub use self::messages::JsonMessages;
pub use self::translate::Translator;
