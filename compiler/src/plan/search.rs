//! Splits the tests of a search for rows by what an index can do for them.

use std::collections::BTreeSet;

use followby_kernel::limits::KEY_PARTS_MAX;
use followby_kernel::tables::OpKind;

use crate::query::Query;
use crate::term::{BOOL, Kind, LONG, Term, Terms};

/// A value of the rows that are searched, and one that is known before the search.
#[derive(Clone, Copy)]
pub struct Key {
    pub own: Term,
    pub sought: Term,
    pub test: Term,
}

/// Both ends are included, so the tests that they came from still apply.
#[derive(Clone, Copy)]
pub struct Range {
    pub own: Term,
    pub double: bool,
    pub ends: [Option<Term>; 2],
}

pub struct SearchPlan {
    pub keys: Vec<Key>,
    pub range: Option<Range>,
    pub rest: Vec<Term>,
}

impl Query {
    pub fn views_read(&self, terms: &Terms, term: Term) -> BTreeSet<u32> {
        let tags = terms.walk([term], |_| true).into_iter().filter_map(|part| terms.kind(part).tag());
        tags.filter_map(|tag| self.view_of_tag.get(&tag).copied()).collect()
    }

    /// Whether the term always has the same value for a row of the view.
    pub fn is_of_row(&self, terms: &Terms, term: Term, view: u32) -> bool {
        let is_of_another = |kind: &Kind| kind.tag().is_some_and(|tag| self.view_of_tag.get(&tag) != Some(&view));
        !terms.reads(term).volatile && !terms.contains(term, is_of_another)
    }

    /// The two operands as the row's and the other, and whether the row's is the first.
    fn sides(&self, terms: &Terms, view: u32, [a, b]: [Term; 2]) -> Option<(Term, Term, bool)> {
        let is_own = |term| terms.reads(term).tags && self.is_of_row(terms, term, view);
        let fits = |&(own, other, _): &_| is_own(own) && !self.views_read(terms, other).contains(&view);
        [(a, b, true), (b, a, false)].into_iter().find(fits)
    }

    pub fn plan_search(&self, terms: &mut Terms, view: u32, tests: &[Term]) -> SearchPlan {
        let (mut keys, mut ranges, mut rest) = (Vec::new(), Vec::<Range>::new(), Vec::new());
        for &test in tests {
            let compared = match *terms.kind(test) {
                Kind::Op(kind, a, b) => self.sides(terms, view, [a, b]).map(|sides| (kind, sides)),
                _ => None,
            };
            match compared {
                Some((OpKind::Equal, (own, sought, _))) if keys.len() < KEY_PARTS_MAX => {
                    keys.push(Key { own, sought, test });
                    continue;
                }
                Some((kind, (own, end, is_high))) if let Some(double) = compares_doubles(kind) => {
                    let (own, end) = unshifted(terms, own, end, is_high);
                    let at = ranges.iter().position(|range| range.own == own).unwrap_or(ranges.len());
                    ranges.resize(ranges.len().max(at + 1), Range { own, double, ends: [None; 2] });
                    ranges[at].ends[usize::from(is_high)].get_or_insert(end);
                }
                _ => {}
            }
            rest.push(test);
        }
        let range = ranges.into_iter().min_by_key(|range| range.ends.iter().filter(|end| end.is_none()).count());
        SearchPlan { keys, range, rest }
    }
}

/// Of an op that is an order.
fn compares_doubles(kind: OpKind) -> Option<bool> {
    match kind {
        OpKind::Less | OpKind::LessOrEqual => Some(false),
        OpKind::LessDouble | OpKind::LessOrEqualDouble => Some(true),
        _ => None,
    }
}

/// Moves a tolerance from the row's side to the other, so that both ends of an interval relation bound one value.
fn unshifted(terms: &mut Terms, own: Term, end: Term, is_high: bool) -> (Term, Term) {
    let Kind::Op(OpKind::SaturatingAdd, base, shift) = *terms.kind(own) else { return (own, end) };
    let Some(back) = terms.word(shift).and_then(|shift| (shift as i64).checked_neg()) else { return (own, end) };
    let (back, open) = (terms.whole(back, LONG), terms.whole(if is_high { i64::MAX } else { i64::MIN }, LONG));
    let (moved, is_open) = (terms.op(OpKind::SaturatingAdd, end, back, LONG), terms.op(OpKind::Equal, end, open, BOOL));
    (base, terms.choose(is_open, open, moved))
}
