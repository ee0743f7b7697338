//! The kinds of words, and the one kind that each slot of a rule's environment keeps.
//!
//! A slot's kind follows from what writes it. The elements of a list hold no lists, so references form no cycle.

use std::collections::HashMap;

use super::{Verdict, is_ascending, require};
use crate::tables::{
    Body, Capture, ENV_HEADER_WORDS, EnvShape, Gather, GatherFrom, Head, NodeKind, Rule, Site, is_presence_word,
};

/// Room for every field of every column, and far from overflowing the size of a block.
const ENV_WORDS_MAX: u32 = 1 << 26;

/// What a word may be taken for. Any of them may be null.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    /// Text in the word, or a reference that something keeps counted.
    Text,
    /// A list with the elements of the list in this slot.
    List(u32),
    /// The address of such an element.
    Element(u32),
    /// Any bits, which are never followed. Every other kind may be read as this one.
    Word,
}

impl Kind {
    pub fn text_if(counted: bool) -> Self {
        if counted { Self::Text } else { Self::Word }
    }

    /// The kind of a value that is one or the other.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Null, kind) | (kind, Self::Null) => kind,
            _ if self == other => self,
            _ => Self::Word,
        }
    }

    pub fn must_be_text(self) -> Verdict {
        require(matches!(self, Self::Null | Self::Text), "a value is taken for text that isn't")
    }

    /// The kind of this list's elements.
    pub fn element(self) -> Verdict<Self> {
        match self {
            Self::Null => Ok(Self::Null),
            Self::List(slot) => Ok(Self::Element(slot)),
            _ => Err("a value is taken for a list that isn't"),
        }
    }
}

pub fn verify_shape(shape: &EnvShape) -> Verdict {
    require((ENV_HEADER_WORDS..=ENV_WORDS_MAX).contains(&shape.words), "an environment has an impossible size")?;
    require(is_ascending(&shape.counted), "an environment's counted slots are out of order")?;
    shape.counted.iter().try_for_each(|&slot| is_counted(shape, slot).map(drop))
}

/// Refuses a word that is no slot.
pub fn is_counted(shape: &EnvShape, slot: u32) -> Verdict<bool> {
    let is_slot = (ENV_HEADER_WORDS..shape.words).contains(&slot) && !is_presence_word(slot);
    require(is_slot, "it names a slot that its environment doesn't have")?;
    Ok(shape.counted.binary_search(&slot).is_ok())
}

#[derive(Clone, Copy, PartialEq)]
enum Writer<'t> {
    Capture,
    Gather(&'t EnvShape),
    /// A recognizer, which keeps a count or a deadline there.
    Recognizer,
}

pub struct Env<'t> {
    shape: &'t EnvShape,
    writers: HashMap<u32, Writer<'t>>,
}

impl<'t> Env<'t> {
    pub fn of(rule: &'t Rule) -> Verdict<Self> {
        verify_shape(&rule.env)?;
        let mut env = Self { shape: &rule.env, writers: HashMap::new() };
        let mut gathers: Vec<&Gather> = Vec::new();
        match &rule.body {
            Body::Stream | Body::Query(_) => {}
            Body::Pattern(pattern) => {
                if let Head::Filter { captures, .. } | Head::Partition { captures } = &pattern.head {
                    env.add_captures(captures)?;
                }
            }
            Body::Recognize(recognizer) => {
                for variable in &recognizer.variables {
                    env.add_captures(&variable.captures)?;
                    gathers.extend(&variable.gather);
                }
                let counters = recognizer.positions.iter().filter_map(|position| position.counter);
                let deadlines = [recognizer.window.map(|window| window.slot), recognizer.interval.map(|it| it.slot)];
                for slot in counters.chain(deadlines.into_iter().flatten()) {
                    require(!env.writers.contains_key(&slot), "a count or a deadline shares its slot")?;
                    env.add_writer(slot, Writer::Recognizer, false)?;
                }
            }
        }
        for site in &rule.sites {
            match site {
                Site::Wait(wait) => env.add_captures(&wait.captures)?,
                Site::Packed(packed) => env.add_captures(&packed.captures)?,
                Site::Timer(_) | Site::Partitions => {}
            }
        }
        for node in &rule.nodes {
            if let NodeKind::Repeat { lists, .. } = &node.kind {
                gathers.extend(lists);
            }
        }
        for gather in &gathers {
            verify_shape(&gather.item)?;
            env.add_writer(gather.list, Writer::Gather(&gather.item), true)?;
        }
        gathers.iter().try_for_each(|gather| env.verify_source(gather))?;
        Ok(env)
    }

    fn add_writer(&mut self, slot: u32, writer: Writer<'t>, counted: bool) -> Verdict {
        let agrees = is_counted(self.shape, slot)? == counted && *self.writers.entry(slot).or_insert(writer) == writer;
        require(agrees, "a slot is given values of two kinds")
    }

    fn add_captures(&mut self, captures: &[Capture]) -> Verdict {
        captures.iter().try_for_each(|capture| self.add_writer(capture.slot, Writer::Capture, capture.counted))
    }

    fn verify_source(&self, gather: &Gather) -> Verdict {
        match &gather.from {
            GatherFrom::Event { marker, slots } => {
                require(self.kind(*marker)? == Kind::Word, "a list's marker is a counted slot")?;
                slots.iter().try_for_each(|&[slot, item_slot]| {
                    let kind = self.kind(slot)?;
                    if is_counted(&gather.item, item_slot)? { kind.must_be_text() } else { Ok(()) }
                })
            }
            GatherFrom::List(slot) => {
                let is_alike = *slot != gather.list && self.writers.get(slot) == Some(&Writer::Gather(&gather.item));
                require(is_alike || self.kind(*slot)? == Kind::Null, "a list is filled from one of another form")
            }
        }
    }

    pub fn kind(&self, slot: u32) -> Verdict<Kind> {
        Ok(match self.writers.get(&slot) {
            _ if !is_counted(self.shape, slot)? => Kind::Word,
            Some(Writer::Gather(_)) => Kind::List(slot),
            Some(_) => Kind::Text,
            None => Kind::Null,
        })
    }

    /// Checks slots that are only cleared, or copied to the same slot of another environment.
    pub fn verify_slots(&self, slots: &[u32]) -> Verdict {
        slots.iter().try_for_each(|&slot| self.kind(slot).map(drop))
    }

    /// The kind of one of an element's slots.
    pub fn item_kind(&self, element: Kind, slot: u32) -> Verdict<Kind> {
        match element {
            Kind::Null => Ok(Kind::Null),
            Kind::Element(list) if let Some(Writer::Gather(item)) = self.writers.get(&list) => {
                is_counted(item, slot).map(Kind::text_if)
            }
            _ => Err("a value is taken for a list's element that isn't"),
        }
    }
}
