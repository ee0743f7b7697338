//! `explain`: each rule's automaton, keys and memory.

use crate::Compiled;

impl Compiled {
    pub fn explain(&self) -> String {
        format!("{:#?}", self.program.tables().rules)
    }

    pub fn explain_svg(&self) -> String {
        String::new()
    }
}
