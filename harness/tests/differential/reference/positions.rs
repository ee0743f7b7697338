//! Turns a row pattern into positions: one for each place where a variable stands, with the positions that may follow.
//!
//! The order of `first` and of each `follow` decides the order of runs, and through it which match is preferred.

use crate::syntax::{Quantifier, RowPattern, Tag};

pub struct Position {
    pub tag: Tag,
    /// The variable has a greedy `*` or `?` of its own, so a match that spends more rows here is preferred.
    pub is_greedy: bool,
    pub follow: Vec<usize>,
}

#[derive(Default)]
pub struct Ends {
    pub first: Vec<usize>,
    pub last: Vec<usize>,
    can_be_empty: bool,
}

/// Adds the pattern's positions.
pub fn build(pattern: &RowPattern, positions: &mut Vec<Position>) -> Ends {
    match pattern {
        RowPattern::Variable { tag, quantifier, reluctant } => {
            let here = vec![positions.len()];
            let follow = if quantifier.repeats() { here.clone() } else { Vec::new() };
            positions.push(Position { tag: *tag, is_greedy: quantifier.is_optional() && !reluctant, follow });
            Ends { first: here.clone(), last: here, can_be_empty: quantifier.is_optional() }
        }
        RowPattern::Group(inner, quantifier) => {
            let ends = build(inner, positions);
            for &from in ends.last.iter().filter(|_| quantifier.repeats()) {
                for to in &ends.first {
                    if !positions[from].follow.contains(to) {
                        positions[from].follow.push(*to);
                    }
                }
            }
            Ends { can_be_empty: ends.can_be_empty || quantifier.is_optional(), ..ends }
        }
        RowPattern::Alternatives(items) => items.iter().fold(Ends::default(), |mut all, item| {
            let ends = build(item, positions);
            all.first.extend(ends.first);
            all.last.extend(ends.last);
            all.can_be_empty |= ends.can_be_empty;
            all
        }),
        RowPattern::Permute(items) => {
            let bracketed: Vec<RowPattern> =
                items.iter().map(|item| RowPattern::Sequence(vec![item.clone()])).collect();
            build(
                &RowPattern::Alternatives(orders(&bracketed).into_iter().map(RowPattern::Sequence).collect()),
                positions,
            )
        }
        RowPattern::Counted { .. } => sequence(std::slice::from_ref(pattern), positions),
        RowPattern::Sequence(items) => sequence(items, positions),
    }
}

fn sequence(items: &[RowPattern], positions: &mut Vec<Position>) -> Ends {
    let parts: Vec<Ends> = items.iter().flat_map(written_out).map(|item| build(&item, positions)).collect();
    for next in (1..parts.len()).rev() {
        for from in reachable(parts[..next].iter().rev()).flat_map(|part| &part.last) {
            positions[*from].follow.extend(&parts[next].first);
        }
    }
    Ends {
        first: reachable(parts.iter()).flat_map(|part| part.first.clone()).collect(),
        last: reachable(parts.iter().rev()).flat_map(|part| part.last.clone()).collect(),
        can_be_empty: parts.iter().all(|part| part.can_be_empty),
    }
}

/// The parts up to and including the first that cannot be empty.
fn reachable<'a>(parts: impl Iterator<Item = &'a Ends>) -> impl Iterator<Item = &'a Ends> {
    parts.scan(true, |open, part| std::mem::replace(open, part.can_be_empty).then_some(part))
}

/// `A{1,3}` is `A A? A?`, and `A{2,}` is `A A A*`.
fn written_out(item: &RowPattern) -> Vec<RowPattern> {
    let RowPattern::Counted { inner, low, high } = item else { return vec![item.clone()] };
    let mut optional = (**inner).clone();
    let (RowPattern::Variable { quantifier, .. } | RowPattern::Group(_, quantifier)) = &mut optional else {
        unreachable!("only variables and groups are counted")
    };
    *quantifier = if high.is_none() || quantifier.repeats() { Quantifier::ZeroOrMore } else { Quantifier::ZeroOrOne };
    [vec![(**inner).clone(); *low], vec![optional; high.map_or(1, |high| high - low)]].concat()
}

/// Every order of the items, lexicographically.
fn orders(items: &[RowPattern]) -> Vec<Vec<RowPattern>> {
    if items.is_empty() {
        return vec![Vec::new()];
    }
    let starting_with = |index: usize| {
        let mut rest = items.to_vec();
        let first = rest.remove(index);
        orders(&rest).into_iter().map(move |order| [vec![first.clone()], order].concat())
    };
    (0..items.len()).flat_map(starting_with).collect()
}
