//! Writes a model out as EPL.

use std::collections::HashMap;

use super::Expansion;
use super::model::{Connector, Declared, Model, Process, Role, declaration, has_fields, no_port, unknown};
use super::tokens::{Cursor, Tokens, Word, is_at, span};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::Span;
use crate::syntax::is_plain_name;

type Lowered<T = ()> = Result<T, Diagnostic>;

struct Writer<'a> {
    source: &'a str,
    model: &'a Model<'a>,
    out: Expansion,
    /// The source up to here has been dealt with.
    done: usize,
    /// How many delays lead to each stream.
    delays: HashMap<String, usize>,
}

/// `insert into T after period`
struct Delay<'a> {
    /// The tokens of `T`, and those from `after` to the period's end.
    target_at: [usize; 2],
    clause_at: [usize; 2],
    period: Tokens<'a>,
    origin: Span,
    target: String,
    /// Holds the event until it is due.
    waiting: String,
    is_declared: bool,
}

pub fn lower<'a>(source: &'a str, model: &'a Model<'a>) -> Result<Expansion, Vec<Diagnostic>> {
    let mut writer = Writer { source, model, out: Expansion::default(), done: 0, delays: HashMap::new() };
    let errors = model.statements.iter().filter_map(|(tokens, role)| writer.statement(tokens, role).err());
    let errors: Vec<_> = errors.collect();
    writer.copy_up_to(source.len());
    if errors.is_empty() { Ok(writer.out) } else { Err(errors) }
}

fn port(process: &Process<'_>, side: &str, message: &str) -> String {
    if side == "in" && !process.connected.contains(message) {
        return if is_plain_name(message) { message.to_owned() } else { format!("`{message}`") };
    }
    format!("`{}.{side}.{message}`", process.name.text)
}

impl<'a> Writer<'a> {
    fn copy_up_to(&mut self, end: usize) {
        self.out.copy(self.source, Span { start: self.done, end });
        self.done = end;
    }

    /// Leaves out the source up to `end`, but for its line ends.
    fn skip_to(&mut self, end: usize) {
        let skipped = Span { start: std::mem::replace(&mut self.done, end), end };
        self.out.make(&"\n".repeat(skipped.text(self.source).matches('\n').count()), skipped);
    }

    /// Writes all but the last `;`, which is the source's.
    fn statement(&mut self, tokens: Tokens<'a>, role: &Role<'a>) -> Lowered {
        let whole = span(tokens);
        self.copy_up_to(whole.start);
        match role {
            Role::Plain(process) => return self.plain(tokens, process.map(|it| &self.model.processes[it])),
            Role::Opens(process) => self.ports(&self.model.processes[*process]),
            Role::Connects(connector) => self.connector(connector, whole)?,
            Role::Closes => {}
        }
        self.skip_to(whole.end);
        Ok(())
    }

    fn ports(&mut self, process: &Process<'a>) {
        let taken = process.takes.iter().filter(|message| process.connected.contains(message.text));
        let ports =
            taken.map(|it| ("in", "copyfrom", it)).chain(process.sends.iter().map(|it| ("out", "inherits", it)));
        for (index, (side, link, message)) in ports.enumerate() {
            let (gap, name) = (if index > 0 { "; " } else { "" }, port(process, side, message.text));
            self.out.make(&format!("{gap}create schema {name}() {link} `{}`", message.text), message.span);
        }
    }

    fn connector(&mut self, connector: &Connector<'a>, whole: Span) -> Lowered {
        let [from, to] = [connector.from, connector.to].map(|process| &self.model.processes[process]);
        for (index, &(message, filter)) in connector.messages.iter().enumerate() {
            self.out.make(if index > 0 { "; " } else { "" }, whole);
            let streams = [port(from, "out", message.text), port(to, "in", message.text)];
            self.carry(&streams, filter, connector.delay, None, message.span)?;
        }
        Ok(())
    }

    /// The statement that copies events from one stream to another.
    fn carry(
        &mut self,
        [from, to]: &[String; 2],
        filter: Tokens<'a>,
        period: Tokens<'a>,
        process: Option<&Process<'a>>,
        origin: Span,
    ) -> Lowered {
        let opening = if period.is_empty() { "" } else { "pattern [every message=" };
        self.out.make(&format!("insert into {to} select message.* from {opening}{from}"), origin);
        self.moved(filter, process)?;
        self.out.make(if period.is_empty() { " as message" } else { " -> timer:interval(" }, origin);
        self.moved(period, process)?;
        self.out.make(if period.is_empty() { "" } else { ")]" }, origin);
        Ok(())
    }

    /// Writes tokens away from their place, on one line.
    fn moved(&mut self, tokens: Tokens<'a>, process: Option<&Process<'a>>) -> Lowered {
        let mut at = 0;
        while let Some(piece) = tokens.get(at) {
            if at > 0 && tokens[at - 1].span.end < piece.span.start {
                self.out.make(" ", piece.span);
            }
            at = self.token(tokens, at, process)?;
        }
        Ok(())
    }

    fn plain(&mut self, tokens: Tokens<'a>, process: Option<&Process<'a>>) -> Lowered {
        let delays = process.map_or(Ok(Vec::new()), |process| self.delays(tokens, process))?;
        for Delay { target, waiting, origin, .. } in delays.iter().filter(|delay| delay.is_declared) {
            self.out.make(&format!("create schema {waiting}() copyfrom {target}; "), *origin);
        }
        let (mut at, mut coming) = (0, delays.iter().peekable());
        while let Some(piece) = tokens.get(at) {
            self.copy_up_to(piece.span.start);
            if let Some(delay) = coming.next_if(|delay| delay.clause_at[0] == at) {
                at = delay.clause_at[1];
                self.skip_to(tokens[at - 1].span.end);
                continue;
            }
            at = match coming.peek().filter(|delay| delay.target_at[0] == at) {
                Some(delay) => {
                    self.out.make(&delay.waiting, piece.span);
                    delay.target_at[1]
                }
                None => self.token(tokens, at, process)?,
            };
            self.done = tokens[at - 1].span.end;
        }
        for Delay { period, origin, target, waiting, .. } in delays {
            self.out.make("; ", origin);
            self.carry(&[waiting, target], &[], period, process, origin)?;
        }
        Ok(())
    }

    fn delays(&mut self, tokens: Tokens<'a>, process: &Process<'a>) -> Lowered<Vec<Delay<'a>>> {
        let mut delays = Vec::new();
        for start in (1..tokens.len()).filter(|&at| is_at(tokens, at - 1, "into")) {
            let (end, target) = self.resolve(tokens, start, Some(process))?;
            let mut cursor = Cursor::new(tokens, end);
            cursor.brackets();
            let (clause, Some(name)) = (cursor.at, tokens[end - 1].name) else { continue };
            if !cursor.eat("after") {
                continue;
            }
            let period = cursor.until("select");
            if period.is_empty() {
                return Err(cursor.expected("a period"));
            }
            let waiting = format!("{}.due.{name}", process.name.text);
            let count = self.delays.entry(waiting.clone()).and_modify(|count| *count += 1).or_insert(1);
            delays.push(Delay {
                target_at: [start, end],
                clause_at: [clause, cursor.at],
                period,
                origin: span(&tokens[start..cursor.at]),
                target: target.unwrap_or_else(|| format!("`{name}`")),
                waiting: if *count == 1 { format!("`{waiting}`") } else { format!("`{waiting}#{count}`") },
                is_declared: process.scope.names.get(name) != Some(&Declared::Stream),
            });
        }
        Ok(delays)
    }

    /// Writes the token, or the dotted name that it starts, and gives the place of the next.
    fn token(&mut self, tokens: Tokens<'a>, at: usize, process: Option<&Process<'a>>) -> Lowered<usize> {
        let (end, name) = self.resolve(tokens, at, process)?;
        match name {
            Some(name) => self.out.make(&name, span(&tokens[at..end])),
            None => self.out.copy(self.source, tokens[at].span),
        }
        Ok(end)
    }

    /// Where a name ends, and what it is called in EPL if that differs.
    fn resolve(
        &self,
        tokens: Tokens<'a>,
        at: usize,
        process: Option<&Process<'a>>,
    ) -> Lowered<(usize, Option<String>)> {
        let follows = |word| at > 0 && is_at(tokens, at - 1, word);
        let unchanged = Ok((at + 1, None));
        let Some(name) = tokens[at].name.filter(|_| ![".", "@", "#"].into_iter().any(follows)) else {
            return unchanged;
        };
        let word = Word { text: name, span: tokens[at].span };
        if let Some(&owner) = self.model.numbers.get(name).filter(|_| is_at(tokens, at + 1, ".")) {
            let owner = &self.model.processes[owner];
            if process.is_some_and(|process| process.name.text != owner.name.text) {
                let error =
                    Diagnostic::error(format!("only `{name}`, and rules outside any process, see this"), word.span);
                return Err(error.help("processes talk through messages"));
            }
            return member(owner, tokens, at + 2, follows("into")).map(|(end, name)| (end, Some(name)));
        }
        let Some(process) = process else { return unchanged };
        let names_a_port = |at: usize| {
            tokens.get(at).and_then(|it| it.name).is_some_and(|it| process.does_take(it) || process.does_send(it))
        };
        let is_side = side(tokens, at).is_some() && names_a_port(at + 2);
        let is_own = match process.scope.names.get(name) {
            // It may be spelt as a function, a unit or a word of a clause is.
            Some(Declared::Variable) => {
                let is_unit = at > 0 && tokens[at - 1].text.starts_with(|it: char| it.is_ascii_digit());
                !is_unit && !is_at(tokens, at + 1, "(") || declaration(tokens).is_some_and(|(name, _)| name == at)
            }
            Some(_) => true,
            None if has_fields(tokens) || follows("as") || is_at(tokens, at + 1, "by") => false,
            None => is_side || matches!(self.model.shared.names.get(name), Some(Declared::Schema | Declared::Stream)),
        };
        if !is_own {
            return unchanged;
        }
        if !is_side && !process.scope.names.contains_key(name) && !names_a_port(at) {
            return Err(no_port(process, if follows("into") { "out" } else { "in" }, word));
        }
        member(process, tokens, at, follows("into")).map(|(end, name)| (end, Some(name)))
    }
}

/// The `in` of `in.T`, or the `out` of `out.T`.
fn side(tokens: Tokens<'_>, at: usize) -> Option<&'static str> {
    ["in", "out"].into_iter().find(|side| is_at(tokens, at, side) && is_at(tokens, at + 1, "."))
}

/// Reads `in.T`, `out.T`, or a bare name: what the process declares, else takes, else sends.
fn member<'a>(process: &Process<'a>, tokens: Tokens<'a>, at: usize, is_written: bool) -> Lowered<(usize, String)> {
    let side = side(tokens, at);
    let mut cursor = Cursor::new(tokens, at + if side.is_some() { 2 } else { 0 });
    let name = cursor.name("a name")?;
    if side.is_none() && process.scope.names.contains_key(name.text) {
        return Ok((cursor.at, format!("`{}.{}`", process.name.text, name.text)));
    }
    let (takes, sends) = (process.does_take(name.text), process.does_send(name.text));
    match side.unwrap_or(if takes && !is_written { "in" } else { "out" }) {
        _ if !takes && !sends => {
            let ports = process.takes.iter().chain(&process.sends).map(|port| port.text);
            let what = format!("message or declaration of `{}` named", process.name.text);
            Err(unknown(&what, name, ports.chain(process.scope.names.keys().copied())))
        }
        "in" if !takes => Err(no_port(process, "in", name)),
        "out" if !sends => Err(no_port(process, "out", name)),
        side => Ok((cursor.at, port(process, side, name.text))),
    }
}
