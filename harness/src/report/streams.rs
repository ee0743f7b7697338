//! What a stream's name says of its place in a model: `Bank.out.MT502` is what the process `Bank` sends.

use std::collections::HashSet;

use followby_kernel::Program;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is a process's own, or no process's.
    Plain,
    Sent,
    /// A connector brought it.
    Arrival,
    /// It waits out a delay, and is then sent.
    Delayed,
}

#[derive(Clone, Copy, Debug)]
pub struct Stream<'a> {
    pub process: Option<&'a str>,
    /// As the model calls it.
    pub name: &'a str,
    pub role: Role,
}

/// The processes of a program. Plain rules have none.
pub struct Processes(HashSet<String>);

impl Processes {
    pub fn of(program: &Program) -> Self {
        let owner = |ty| {
            let (process, rest) = program.schema(ty).name.split_once('.')?;
            ["in.", "out.", "due."].iter().any(|side| rest.starts_with(side)).then(|| process.to_owned())
        };
        Self(program.event_types().filter_map(owner).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn stream<'a>(&self, type_name: &'a str) -> Stream<'a> {
        let Some((process, rest)) = type_name.split_once('.').filter(|(process, _)| self.0.contains(*process)) else {
            return Stream { process: None, name: type_name, role: Role::Plain };
        };
        let (name, role) = match rest.split_once('.') {
            Some(("in", name)) => (name, Role::Arrival),
            Some(("due", name)) => (name.split_once('#').map_or(name, |(name, _)| name), Role::Delayed),
            Some(("out", name)) => (name, Role::Sent),
            _ => (rest, Role::Plain),
        };
        Stream { process: Some(process), name, role }
    }
}
