//! Finds the elements that are events, among those that only wrap them.
//!
//! An event is an element that is named as one, or else the outermost that has a time of its own. A root that holds
//! elements with times is no event, whatever it says of itself.

use std::sync::Arc;

use foldhash::HashSet;
use followby_kernel::limits::TEXT_BYTES_MAX;
use quick_xml::events::Event;

use super::tree::{Halt, Node, Tokens, mismatch};
use crate::catalog::{Catalog, ReadOptions};
use crate::error::{Fault, quote};
use crate::jsonl::frame::Frame;
use crate::source::{PADDING, Window};
use crate::text::names::{loose, time_rank};

const WRAPPERS_MAX: usize = 64;
const UNREAD_SHOWN_MAX: usize = 10;

/// An event, written as a JSON object.
pub(super) struct Element {
    pub name: String,
    padded: Vec<u8>,
    line: u64,
}

impl Element {
    pub fn frame(&self) -> Frame<'_> {
        Frame { padded: &self.padded, len: self.padded.len() - PADDING, line: self.line, prefix: &[] }
    }
}

/// What marks an element as an event.
struct Signs {
    /// From `--element`, which overrules all else.
    stated: Vec<String>,
    /// The types' names, in loose form.
    declared: HashSet<String>,
    /// The first step of `--time`.
    time: Option<String>,
}

impl Signs {
    fn names(&self, node: &Node) -> bool {
        if self.stated.is_empty() {
            self.declared.contains(&loose(&node.name))
        } else {
            self.stated.contains(&node.name)
        }
    }

    fn is_time(&self, node: &Node) -> bool {
        match &self.time {
            Some(time) => node.name == *time,
            None => time_rank(&node.name).is_some() && !node.text.trim_ascii().is_empty(),
        }
    }

    fn has_time(&self, node: &Node) -> bool {
        self.stated.is_empty() && node.children.iter().any(|child| self.is_time(child))
    }
}

#[derive(Clone)]
pub(super) struct Events {
    signs: Arc<Signs>,
    wrappers: Vec<String>,
    /// The names of elements that were passed over, as far as they have been shown.
    unread: Vec<String>,
    pub warnings: Vec<String>,
}

enum Step {
    Event(Node),
    Open(Node),
    Close,
    Unread(Node),
    Other,
}

impl Events {
    pub fn new(options: &ReadOptions, catalog: Option<&Catalog>) -> Self {
        let schemas = || catalog.into_iter().flat_map(Catalog::types);
        let declared = schemas().filter(|ty| ty.is_used).map(|ty| loose(&ty.schema.name)).collect();
        let time = options.time_column.as_ref().and_then(|path| path.rsplit(',').next()?.split('.').next());
        let signs = Signs { stated: options.text.elements.clone(), declared, time: time.map(str::to_owned) };
        Self { signs: Arc::new(signs), wrappers: Vec::new(), unread: Vec::new(), warnings: Vec::new() }
    }

    /// Moves to the next event, and gives it with the length of its text. The window stays at its start.
    pub fn next(&mut self, window: &mut Window<'_>) -> Result<Option<(Element, usize)>, Fault> {
        loop {
            let indent = window.len() - window.bytes().trim_ascii_start().len();
            pass(window, indent);
            let (step, len) = match self.step(window.bytes()) {
                Ok(step) => step,
                Err(Halt::Short) if window.len() > TEXT_BYTES_MAX => {
                    let cause = format!("no event ends within the limit of {} MB", TEXT_BYTES_MAX >> 20);
                    return Err(Fault::line(window.line, format!("{cause}; see --time and --element")));
                }
                Err(Halt::Short) if !window.is_last || (window.len() == 0 && self.wrappers.is_empty()) => {
                    return Ok(None);
                }
                Err(Halt::Short) => {
                    let inside = self.wrappers.last().filter(|_| window.len() == 0);
                    let inside = inside.map_or_else(|| quote(window.bytes()), |name| format!("`<{name}>`"));
                    return Err(Fault::line(window.line, format!("the XML is cut short, inside {inside}")));
                }
                Err(Halt::Bad(at, cause)) => {
                    return Err(Fault::line(window.line + lines(&window.bytes()[..at]), cause));
                }
            };
            match step {
                Step::Event(node) => {
                    let mut padded = Vec::with_capacity(len + PADDING);
                    node.write_object(&mut padded);
                    padded.extend_from_slice(&[0; PADDING]);
                    return Ok(Some((Element { name: node.name, padded, line: window.line }, len)));
                }
                Step::Open(node) => {
                    if self.signs.has_time(&node) {
                        let name = &node.name;
                        self.warn(
                            name,
                            format!("`<{name}>` is taken to wrap events; if it is one, give --element {name}"),
                        );
                    }
                    self.wrappers.push(node.name);
                }
                Step::Close => drop(self.wrappers.pop()),
                Step::Unread(Node { name, .. }) if self.signs.stated.is_empty() => {
                    let line = window.line;
                    self.warn(
                        &name,
                        format!("line {line}: `<{name}>` has no time, so it is no event; see --time and --element"),
                    );
                }
                Step::Unread(_) | Step::Other => {}
            }
            pass(window, len);
        }
    }

    fn warn(&mut self, name: &str, warning: String) {
        if self.unread.len() < UNREAD_SHOWN_MAX && !self.unread.iter().any(|known| known == name) {
            self.unread.push(name.to_owned());
            self.warnings.push(warning);
        }
    }

    /// What the bytes start with, and its length.
    fn step(&self, bytes: &[u8]) -> Result<(Step, usize), Halt> {
        let (signs, mut tokens) = (&*self.signs, Tokens::new(bytes));
        let whole = |node: Node| {
            if signs.names(&node) || signs.has_time(&node) { Step::Event(node) } else { Step::Unread(node) }
        };
        let step = match tokens.next()? {
            Event::Empty(start) => whole(tokens.opened(&start)?),
            Event::Start(_) if self.wrappers.len() == WRAPPERS_MAX => {
                return Err(Halt::Bad(0, format!("elements nest deeper than the limit of {WRAPPERS_MAX}")));
            }
            Event::Start(start) => {
                let tag_len = tokens.position();
                let holds_event = |closed: &Node, open: &[Node]| {
                    let is_event = |node: &Node| signs.names(node) || signs.has_time(node);
                    is_event(closed)
                        && !signs.names(&open[0])
                        && (self.wrappers.is_empty() || !signs.has_time(&open[0]))
                };
                match tokens.element(&start, holds_event)? {
                    (node, true) => whole(node),
                    (node, false) => return Ok((Step::Open(node), tag_len)),
                }
            }
            Event::End(end) if self.wrappers.last().is_some_and(|open| open == end.local_name().as_ref()) => {
                Step::Close
            }
            Event::End(end) => {
                return Err(Halt::Bad(0, mismatch(self.wrappers.last().map(String::as_str), end.name().as_ref())));
            }
            _ => Step::Other,
        };
        Ok((step, tokens.position()))
    }
}

fn lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

pub(super) fn pass(window: &mut Window<'_>, len: usize) {
    window.advance(len, lines(&window.bytes()[..len]));
}
