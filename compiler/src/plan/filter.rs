//! Splits a filter by what each test needs: the event alone, a key, a threshold, or a look at every partial match.

use std::collections::{BTreeSet, HashMap};

use followby_kernel::tables::{OpKind, Order};

use crate::rule::Filter;
use crate::term::{Kind, LONG, Reads, TagId, Term, Terms, is_strict};

/// More parts would hardly narrow a key further.
const KEY_PARTS_MAX: usize = 8;

/// The two sides of a test.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sides {
    /// Reads only the event under test.
    pub event: Term,
    /// Reads only earlier tags, so it is known when the wait starts.
    pub earlier: Term,
}

#[derive(Clone, Copy)]
pub enum Role {
    /// It reads no tag.
    Condition,
    Key(Sides),
    /// One of several that are hashed into a key. Hashes can collide, so it is also tested.
    KeyPart(Sides),
    Threshold(Sides, Order),
    Rest,
}

pub struct FilterPlan {
    /// The tests that read no tag.
    pub condition: Vec<Term>,
    pub key: Option<Sides>,
    pub threshold: Option<(Sides, Order)>,
    pub rest: Option<Term>,
}

/// The test's sides, and whether the event's is on the left.
fn sides(terms: &Terms, left: Term, right: Term) -> Option<(Sides, bool)> {
    match (terms.reads(left), terms.reads(right)) {
        (Reads::EVENT, Reads::TAGS) => Some((Sides { event: left, earlier: right }, true)),
        (Reads::TAGS, Reads::EVENT) => Some((Sides { event: right, earlier: left }, false)),
        _ => None,
    }
}

pub fn as_key(terms: &Terms, test: Term) -> Option<Sides> {
    let &Kind::Op(OpKind::Equal, left, right) = terms.kind(test) else { return None };
    sides(terms, left, right).map(|(sides, _)| sides)
}

fn as_threshold(terms: &Terms, test: Term) -> Option<(Sides, Order)> {
    let &Kind::Op(kind, left, right) = terms.kind(test) else { return None };
    let (double, strict) = match kind {
        OpKind::Less => (false, true),
        OpKind::LessOrEqual => (false, false),
        OpKind::LessDouble => (true, true),
        OpKind::LessOrEqualDouble => (true, false),
        _ => return None,
    };
    sides(terms, left, right).map(|(sides, below)| (sides, Order { double, below, strict }))
}

/// Drops repeats, and puts plain fields first, in their order, so that rules share a key however they write it. The
/// order of terms won't do: it depends on the other rules, and a rule's state must not.
fn put_in_order(terms: &Terms, keys: &mut Vec<Sides>) {
    let mut seen = BTreeSet::new();
    keys.retain(|&key| seen.insert(key));
    keys.sort_by_key(|key| if let Kind::Field(field) = *terms.kind(key.event) { field } else { u32::MAX });
}

/// Hashes the parts of a key into one word, which is null if any part is.
fn hash(terms: &mut Terms, parts: impl Iterator<Item = Term>) -> Term {
    let seed = terms.whole(0, LONG);
    parts.fold(seed, |hash, part| {
        let part = if terms.is_counted(part) { terms.unary(OpKind::TextHash, part, LONG) } else { part };
        terms.op(OpKind::Mix, hash, part, LONG)
    })
}

/// If the operands are constants and values of one tag: that tag, and the operands as its event sees them.
fn of_one_tag(terms: &Terms, operands: &[Term]) -> Option<(TagId, Vec<Term>)> {
    let mut only = None;
    let unwrap = |&operand: &Term| match *terms.kind(operand) {
        Kind::Tagged { tag, value } => (*only.get_or_insert(tag) == tag).then_some(value),
        _ => terms.is_constant(operand).then_some(operand),
    };
    let operands = operands.iter().map(unwrap).collect::<Option<_>>()?;
    Some((only?, operands))
}

/// Moves the work that reads just one tag to when that tag is bound, so that it is done once, and only its result kept.
fn hoist(terms: &mut Terms, term: Term, done: &mut HashMap<Term, Term>) -> Term {
    if !terms.reads(term).tags {
        return term;
    }
    if let Some(&hoisted) = done.get(&term) {
        return hoisted;
    }
    let ty = terms.ty(term);
    let hoisted = match terms.kind(term).clone() {
        Kind::Op(kind, a, b) => {
            let [a, b] = [a, b].map(|operand| hoist(terms, operand, done));
            match of_one_tag(terms, &[a, b]).filter(|_| is_strict(kind)) {
                Some((tag, operands)) => {
                    let value = terms.op(kind, operands[0], operands[1], ty);
                    terms.add(Kind::Tagged { tag, value }, ty)
                }
                None => terms.op(kind, a, b, ty),
            }
        }
        Kind::Call(kind, arguments) => {
            let arguments: Vec<Term> = arguments.into_iter().map(|argument| hoist(terms, argument, done)).collect();
            // A user's function may give a value for nulls, where an unbound tag's slot would be null.
            match of_one_tag(terms, &arguments).filter(|_| matches!(kind, OpKind::Builtin(_))) {
                Some((tag, arguments)) => {
                    let value = terms.add(Kind::Call(kind, arguments), ty);
                    terms.add(Kind::Tagged { tag, value }, ty)
                }
                None => terms.add(Kind::Call(kind, arguments), ty),
            }
        }
        Kind::Chain(kind, parts) => {
            let parts = parts.into_iter().map(|part| hoist(terms, part, done)).collect();
            terms.chain(kind, parts, ty)
        }
        _ => term,
    };
    done.insert(term, hoisted);
    hoisted
}

/// What becomes of each of the filter's tests.
pub fn roles(terms: &Terms, filter: &Filter) -> Vec<Role> {
    let mut keys: Vec<Sides> = filter.tests.iter().filter_map(|&test| as_key(terms, test)).collect();
    put_in_order(terms, &mut keys);
    keys.truncate(KEY_PARTS_MAX);
    let mut has_threshold = false;
    let role = |&test: &Term| match (as_key(terms, test), as_threshold(terms, test)) {
        _ if !terms.reads(test).tags => Role::Condition,
        (Some(key), _) if keys == [key] => Role::Key(key),
        (Some(key), _) if keys.contains(&key) => Role::KeyPart(key),
        (_, Some((sides, order))) if !std::mem::replace(&mut has_threshold, true) => Role::Threshold(sides, order),
        _ => Role::Rest,
    };
    filter.tests.iter().map(role).collect()
}

pub fn plan(terms: &mut Terms, filter: &Filter) -> FilterPlan {
    let (mut condition, mut rest, mut parts) = (Vec::new(), Vec::new(), Vec::new());
    let (mut key, mut threshold) = (None, None);
    for (&test, role) in filter.tests.iter().zip(roles(terms, filter)) {
        match role {
            Role::Condition => condition.push(test),
            Role::Key(sides) => key = Some(sides),
            Role::KeyPart(sides) => {
                parts.push(sides);
                rest.push(test);
            }
            Role::Threshold(sides, order) => threshold = Some((sides, order)),
            Role::Rest => rest.push(test),
        }
    }
    if !parts.is_empty() {
        put_in_order(terms, &mut parts);
        key = Some(Sides {
            event: hash(terms, parts.iter().map(|part| part.event)),
            earlier: hash(terms, parts.iter().map(|part| part.earlier)),
        });
    }
    let rest = terms.all(rest);
    let mut done = HashMap::new();
    let mut hoisted = |term: Term| hoist(terms, term, &mut done);
    FilterPlan {
        condition,
        key: key.map(|key| Sides { earlier: hoisted(key.earlier), ..key }),
        threshold: threshold.map(|(sides, order)| (Sides { earlier: hoisted(sides.earlier), ..sides }, order)),
        rest: rest.map(hoisted),
    }
}
