//! Reads one XML element into a tree, which can be written as JSON.
//!
//! Only the five predefined entities and character references are known. Nothing that a document declares is
//! expanded, and nothing that it names is fetched.

use quick_xml::errors::{Error, IllFormedError, SyntaxError};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::error::quote;
use crate::jsonl::scalar::XML_TEXT;

const DEPTH_MAX: usize = 64;

/// An element or an attribute. Names have lost their namespace prefixes.
#[derive(Debug, Default)]
pub(super) struct Node {
    pub name: String,
    pub text: String,
    /// The attributes, and then the elements.
    pub children: Vec<Node>,
    is_attribute: bool,
}

pub(super) enum Halt {
    /// The bytes at hand end first.
    Short,
    /// At this many bytes from their start.
    Bad(usize, String),
}

/// The markup in some bytes, which may start and end anywhere in a document.
pub(super) struct Tokens<'a> {
    reader: Reader<&'a [u8]>,
    len: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut reader = Reader::from_reader(bytes);
        (reader.config_mut().allow_unmatched_ends, reader.config_mut().check_end_names) = (true, false);
        Self { reader, len: bytes.len() }
    }

    pub fn position(&self) -> usize {
        self.reader.buffer_position() as usize
    }

    pub fn next(&mut self) -> Result<Event<'a>, Halt> {
        let start = self.position();
        match self.reader.read_event() {
            Ok(Event::Eof) => Err(Halt::Short),
            Err(Error::Syntax(SyntaxError::InvalidBangMarkup)) if self.len - start > "<![CDATA[".len() => {
                Err(Halt::Bad(start, "bad XML: `<!` starts no comment, CDATA or DOCTYPE".to_owned()))
            }
            // All other faults of syntax are over markup that is never closed.
            Err(Error::Syntax(_)) => Err(Halt::Short),
            // Text may go on, even in the middle of a character.
            Ok(Event::Text(_)) | Err(Error::Encoding(_) | Error::IllFormed(IllFormedError::UnclosedReference))
                if self.position() >= self.len =>
            {
                Err(Halt::Short)
            }
            Ok(event) => Ok(event),
            Err(Error::Encoding(_)) => {
                Err(Halt::Bad(start, "this is not UTF-8; name the encoding with --encoding".to_owned()))
            }
            Err(error) => Err(Halt::Bad(start, format!("bad XML: {error}"))),
        }
    }

    /// Reads on to the end of the element that `start` opens, or until `stops` says so of an element that has ended
    /// inside it. It is told of that element and its parents. The flag says whether the end was reached.
    pub fn element(
        &mut self,
        start: &BytesStart<'_>,
        mut stops: impl FnMut(&Node, &[Node]) -> bool,
    ) -> Result<(Node, bool), Halt> {
        let mut open = vec![self.opened(start)?];
        loop {
            let at = self.position();
            let (depth, event) = (open.len(), self.next()?);
            let top = open.last_mut().expect("an element is open");
            let closed = match event {
                Event::Start(_) if depth == DEPTH_MAX => {
                    return Err(Halt::Bad(at, format!("elements nest deeper than the limit of {DEPTH_MAX}")));
                }
                Event::Start(start) => {
                    open.push(self.opened(&start)?);
                    continue;
                }
                Event::Empty(start) => self.opened(&start)?,
                Event::End(end) if end.local_name().as_ref() == top.name => open.pop().expect("an element is open"),
                Event::End(end) => return Err(Halt::Bad(at, mismatch(Some(&top.name), end.name().as_ref()))),
                other => {
                    match other {
                        Event::Text(text) => top.text += &text.xml10_content(),
                        Event::CData(text) => top.text += &text.xml10_content(),
                        Event::GeneralRef(entity) => {
                            resolve(&entity, &mut top.text).map_err(|cause| Halt::Bad(at, cause))?
                        }
                        _ => {}
                    }
                    continue;
                }
            };
            if open.is_empty() {
                return Ok((closed, true));
            }
            if stops(&closed, &open) {
                return Ok((open.swap_remove(0), false));
            }
            open.last_mut().expect("an element is open").children.push(closed);
        }
    }

    /// The element with its attributes.
    pub fn opened(&self, start: &BytesStart<'_>) -> Result<Node, Halt> {
        let bad = |error: Error| Halt::Bad(self.position(), format!("bad XML in <{}>: {error}", start.name().as_ref()));
        let mut node = Node { name: start.local_name().as_ref().to_owned(), ..Node::default() };
        for attribute in start.attributes() {
            let attribute = attribute.map_err(|error| bad(error.into()))?;
            if attribute.key.as_namespace_binding().is_none() && !attribute.key.as_ref().starts_with("xsi:") {
                let text = attribute.normalized_value(XmlVersion::Explicit1_0).map_err(bad)?.into_owned();
                let name = attribute.key.local_name().as_ref().to_owned();
                node.children.push(Node { name, text, children: Vec::new(), is_attribute: true });
            }
        }
        Ok(node)
    }
}

pub(super) fn mismatch(open: Option<&str>, found: &str) -> String {
    match open {
        Some(open) => format!("bad XML: expected `</{open}>`, but found `</{found}>`"),
        None => format!("bad XML: `</{found}>` closes nothing"),
    }
}

fn resolve(entity: &BytesRef<'_>, out: &mut String) -> Result<(), String> {
    match entity.resolve_char_ref().map_err(|error| format!("bad XML: {error}"))? {
        Some(c) => out.push(c),
        None => out.push_str(resolve_xml_entity(entity).ok_or_else(|| {
            format!(
                "the entity {} is not one of XML's own five, and no other is expanded",
                quote(format!("&{};", &**entity))
            )
        })?),
    }
    Ok(())
}

impl Node {
    fn own_text(&self) -> &str {
        if self.is_attribute { &self.text } else { self.text.trim_ascii() }
    }

    /// An object, in which the children that share a name make an array.
    pub fn write_object(&self, out: &mut Vec<u8>) {
        let mut order: Vec<&Node> = self.children.iter().collect();
        let mut firsts = foldhash::HashMap::default();
        self.children.iter().enumerate().for_each(|(index, child)| _ = firsts.entry(&child.name).or_insert(index));
        if firsts.len() < order.len() {
            order.sort_by_key(|child| firsts[&child.name]);
        }
        out.push(b'{');
        for namesakes in order.chunk_by(|a, b| a.name == b.name) {
            write_text(&namesakes[0].name, out);
            out.extend_from_slice(if namesakes.len() > 1 { b":[" } else { b":" });
            for child in namesakes {
                child.write_value(out);
                out.push(b',');
            }
            if namesakes.len() > 1 {
                out.pop();
                out.extend_from_slice(b"],");
            }
        }
        if !self.own_text().is_empty() {
            write_text(XML_TEXT, out);
            out.push(b':');
            write_text(self.own_text(), out);
        }
        out.pop_if(|last| *last == b',');
        out.push(b'}');
    }

    fn write_value(&self, out: &mut Vec<u8>) {
        match self.own_text() {
            _ if !self.children.is_empty() => self.write_object(out),
            "" if !self.is_attribute => out.extend_from_slice(b"null"),
            text => write_text(text, out),
        }
    }
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any text");
}
