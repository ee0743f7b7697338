//! Reads the declarations of processes and connectors, and finds which names belong to whom.

use std::collections::{HashMap, HashSet};

use followby_kernel::Schema;

use super::tokens::{Cursor, Tokens, Word, is_at, span};
use crate::diagnostic::{Diagnostic, closest};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Declared {
    Schema,
    /// A stream that only an `insert into` declares.
    Stream,
    Variable,
    /// A table, a named window, an index or a context.
    Other,
}

/// The names that a process declares, or those outside any.
#[derive(Default)]
pub struct Scope<'a> {
    pub names: HashMap<&'a str, Declared>,
    /// Those of fields and aliases.
    fields: HashSet<&'a str>,
}

pub struct Process<'a> {
    pub name: Word<'a>,
    pub takes: Vec<Word<'a>>,
    pub sends: Vec<Word<'a>>,
    /// The types that some connector brings.
    pub connected: HashSet<&'a str>,
    pub scope: Scope<'a>,
    locals: Vec<Word<'a>>,
}

impl Process<'_> {
    pub fn does_take(&self, name: &str) -> bool {
        self.takes.iter().any(|port| port.text == name)
    }

    pub fn does_send(&self, name: &str) -> bool {
        self.sends.iter().any(|port| port.text == name)
    }
}

pub struct Connector<'a> {
    pub from: usize,
    pub to: usize,
    /// Each type, with its filter in brackets.
    pub messages: Vec<(Word<'a>, Tokens<'a>)>,
    pub delay: Tokens<'a>,
}

pub enum Role<'a> {
    Opens(usize),
    Closes,
    Connects(Connector<'a>),
    /// An ordinary statement, and the process that it is in.
    Plain(Option<usize>),
}

#[derive(Default)]
pub struct Model<'a> {
    pub processes: Vec<Process<'a>>,
    pub numbers: HashMap<&'a str, usize>,
    pub shared: Scope<'a>,
    pub statements: Vec<(Tokens<'a>, Role<'a>)>,
}

pub fn opens_process(statement: Tokens<'_>) -> bool {
    let mut cursor = Cursor::at_keyword(statement);
    cursor.eat("create") && cursor.eat("process")
}

impl<'a> Model<'a> {
    pub fn read(statements: &[Tokens<'a>], offered: &'a [Schema]) -> Result<Self, Diagnostic> {
        let (mut model, mut open) = (Self::default(), None);
        for schema in offered {
            model.shared.names.insert(&schema.name, Declared::Schema);
            model.shared.fields.extend(schema.fields.iter().map(|field| field.name.as_str()));
        }
        for &tokens in statements {
            let role = model.statement(tokens, open)?;
            match role {
                Role::Opens(process) => open = Some(process),
                Role::Closes => open = None,
                _ => {}
            }
            model.statements.push((tokens, role));
        }
        open.map_or(Ok(()), |process| Err(model.unended(process)))?;
        model.processes.iter().try_for_each(|process| model.check(process))?;
        Ok(model)
    }

    fn statement(&mut self, tokens: Tokens<'a>, open: Option<usize>) -> Result<Role<'a>, Diagnostic> {
        let start = Cursor::at_keyword(tokens).at;
        let starts = |first, second| is_at(tokens, start, first) && is_at(tokens, start + 1, second);
        let (opens, closes) = (starts("create", "process"), starts("end", "process"));
        if !opens && !closes && !starts("create", "connector") {
            self.declare(tokens, open);
            return Ok(Role::Plain(open));
        }
        let mut cursor = Cursor::new(tokens, start + 2);
        match open {
            _ if start > 0 => {
                Err(Diagnostic::error("a process or a connector takes no annotation", span(&tokens[..start])))
            }
            Some(_) if closes => cursor.finish("`;`").map(|()| Role::Closes),
            Some(process) => Err(self.unended(process)),
            None if closes => Err(Diagnostic::error("there is no process to end", span(tokens))),
            None if opens => self.process(&mut cursor).map(Role::Opens),
            None => self.connector(&mut cursor).map(Role::Connects),
        }
    }

    fn unended(&self, process: usize) -> Diagnostic {
        let name = self.processes[process].name;
        Diagnostic::error(format!("the process `{}` has no end", name.text), name.span)
            .help("write `end process;` after its last statement")
    }

    /// `name [in (types)] [out (types)]`
    fn process(&mut self, cursor: &mut Cursor<'a>) -> Result<usize, Diagnostic> {
        let name = cursor.name("the name of the process")?;
        if name.text.contains('.') {
            return Err(Diagnostic::error("the name of a process can't hold a dot", name.span));
        }
        if self.numbers.insert(name.text, self.processes.len()).is_some() {
            return Err(Diagnostic::error(format!("two processes are named `{}`", name.text), name.span));
        }
        let mut ports = |side| if cursor.eat(side) { cursor.list(|it| it.name("an event type")) } else { Ok(vec![]) };
        let (takes, sends) = (ports("in")?, ports("out")?);
        cursor.finish("`in (types)`, `out (types)` or `;`")?;
        for side in [&takes, &sends] {
            let mut seen = HashSet::new();
            for port in side {
                if self.shared.names.get(port.text) != Some(&Declared::Schema) {
                    let schemas = self.shared.names.iter().filter(|(_, kind)| **kind == Declared::Schema);
                    let error = unknown("event type", *port, schemas.map(|(name, _)| *name));
                    return Err(error.help("a message needs a `create schema`, before the process and outside any"));
                }
                if !seen.insert(port.text) {
                    return Err(Diagnostic::error(format!("`{}` comes twice", port.text), port.span));
                }
            }
        }
        let (connected, scope, locals) = Default::default();
        self.processes.push(Process { name, takes, sends, connected, scope, locals });
        Ok(self.processes.len() - 1)
    }

    /// `from P to Q (types) [after period]`
    fn connector(&mut self, cursor: &mut Cursor<'a>) -> Result<Connector<'a>, Diagnostic> {
        let mut end = |word| {
            cursor.expect(word)?;
            let name = cursor.name("a process")?;
            self.numbers.get(name.text).copied().ok_or_else(|| unknown("process", name, self.numbers.keys().copied()))
        };
        let (from, to) = (end("from")?, end("to")?);
        let messages = cursor.list(|it| Ok((it.name("an event type")?, it.brackets())))?;
        let mut delay: Tokens<'a> = &[];
        if cursor.eat("after") {
            delay = Some(cursor.until(";")).filter(|it| !it.is_empty()).ok_or_else(|| cursor.expected("a period"))?;
        }
        cursor.finish("`after` or `;`")?;
        for &(message, _) in &messages {
            if !self.processes[from].does_send(message.text) {
                return Err(no_port(&self.processes[from], "out", message));
            }
            if !self.processes[to].does_take(message.text) {
                return Err(no_port(&self.processes[to], "in", message));
            }
            self.processes[to].connected.insert(message.text);
        }
        Ok(Connector { from, to, messages, delay })
    }

    /// Notes the names that an ordinary statement brings in.
    fn declare(&mut self, tokens: Tokens<'a>, open: Option<usize>) {
        let word = |at: usize| tokens.get(at).and_then(|piece| Some(Word { text: piece.name?, span: piece.span }));
        let after = |keyword: &'static str| {
            (1..tokens.len()).filter(move |&at| is_at(tokens, at - 1, keyword)).filter_map(word)
        };
        let (mut declared, mut fields) = (Vec::new(), Vec::new());
        if let Some((at, kind)) = declaration(tokens) {
            declared.extend(word(at).map(|name| (name, kind)));
            fields.extend((at..tokens.len()).filter(|&at| has_fields(tokens) && is_field(tokens, at)).filter_map(word));
        } else {
            let is_known = |name: &Word<'_>| self.shared.names.contains_key(name.text);
            let is_plain = |at: &usize| is_at(tokens, at - 1, "into") && !is_at(tokens, at + 1, ".");
            let streams = (1..tokens.len()).filter(is_plain).filter_map(word).filter(|name| !is_known(name));
            declared.extend(streams.map(|name| (name, Declared::Stream)));
            fields.extend(after("as"));
        }
        let scope = match open {
            Some(process) => {
                self.processes[process].locals.extend(declared.iter().map(|(name, _)| *name));
                &mut self.processes[process].scope
            }
            None => &mut self.shared,
        };
        declared.into_iter().for_each(|(name, kind)| _ = scope.names.entry(name.text).or_insert(kind));
        scope.fields.extend(fields.iter().map(|field| field.text));
    }

    /// A process's names are found by their spelling, so none may have a second meaning there.
    fn check(&self, process: &Process<'a>) -> Result<(), Diagnostic> {
        let owner = process.name.text;
        for &Word { text, span } in &process.locals {
            let other = if process.does_take(text) || process.does_send(text) {
                "one of its messages"
            } else if process.scope.fields.contains(text) || self.shared.fields.contains(text) {
                "a field or an alias"
            } else {
                continue;
            };
            let error = Diagnostic::error(format!("`{owner}` declares `{text}`, which also names {other}"), span);
            return Err(error.help("give this one another name"));
        }
        let is_echo = |port: &&Word<'_>| process.does_send(port.text) && !process.connected.contains(port.text);
        process.takes.iter().find(is_echo).map_or(Ok(()), |port| {
            let message = format!("no connector brings `{}` to `{owner}`, so it would hear its own", port.text);
            Err(Diagnostic::error(message, port.span).help("with no connector, a process takes every event of a type"))
        })
    }
}

/// Where a `create` has its name, and what it declares.
pub fn declaration(tokens: Tokens<'_>) -> Option<(usize, Declared)> {
    let mut cursor = Cursor::at_keyword(tokens);
    cursor.eat("create").then_some(())?;
    let kind_at = |word| (cursor.at..cursor.at + 2).find(|&at| is_at(tokens, at, word));
    if ["window", "table", "context", "index"].iter().any(|word| is_at(tokens, cursor.at, word)) {
        Some((cursor.at + 1, Declared::Other))
    } else if let Some(at) = kind_at("schema") {
        Some((at + 1, Declared::Schema))
    } else {
        kind_at("variable")?;
        cursor.until("=");
        Some((cursor.at - 1, Declared::Variable))
    }
}

/// Whether the statement declares a schema, a table or a named window. It may name types, but reads none.
pub fn has_fields(tokens: Tokens<'_>) -> bool {
    declaration(tokens).is_some_and(|(at, _)| ["schema", "table", "window"].iter().any(|it| is_at(tokens, at - 1, it)))
}

/// Whether this is the name in `(name type` or `, name type`.
fn is_field(tokens: Tokens<'_>, at: usize) -> bool {
    (is_at(tokens, at - 1, "(") || is_at(tokens, at - 1, ",")) && tokens.get(at + 1).is_some_and(|it| it.name.is_some())
}

pub fn no_port(process: &Process<'_>, side: &str, message: Word<'_>) -> Diagnostic {
    let verb = if side == "in" { "take" } else { "send" };
    Diagnostic::error(format!("`{}` does not {verb} `{}`", process.name.text, message.text), message.span)
        .help(format!("list it in the `{side} (...)` of the process"))
}

pub fn unknown<'a>(what: &str, name: Word<'_>, known: impl Iterator<Item = &'a str>) -> Diagnostic {
    let mut known: Vec<&str> = known.collect();
    known.sort_unstable();
    let error = Diagnostic::error(format!("there is no {what} `{}`", name.text), name.span);
    match closest(name.text, known).filter(|&intended| intended != name.text) {
        Some(intended) => error.label(format!("did you mean `{intended}`?")),
        None => error,
    }
}
