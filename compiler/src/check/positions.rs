//! A row pattern as a position automaton: one state for each occurrence of a variable, with no empty moves.
//!
//! The order of each follow list is the order in which Esper tries them, and it settles ties between matches.

use std::collections::BTreeMap;

use followby_kernel::limits::OPERANDS_MAX;
use followby_kernel::tables::Position;

use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Expr, Quantifier, RowPattern, RowPatternKind, Span};
use crate::term::TagId;

/// Bounds the work of one row, and of building the automaton.
const LINKS_MAX: usize = 1 << 20;

/// A row pattern with its counts and permutations written out.
#[derive(Clone)]
pub struct Piece {
    shape: Shape,
    optional: bool,
    repeated: bool,
    reluctant: bool,
    /// Positions in all.
    size: usize,
}

#[derive(Clone)]
enum Shape {
    Variable(TagId),
    Sequence(Vec<Piece>),
    Alternatives(Vec<Piece>),
}

impl Piece {
    fn new(shape: Shape, span: Span) -> Checked<Self> {
        let size = match &shape {
            Shape::Variable(_) => 1,
            Shape::Sequence(pieces) | Shape::Alternatives(pieces) => pieces.iter().map(|piece| piece.size).sum(),
        };
        within_limit(size, span).map(|()| Self { shape, optional: false, repeated: false, reluctant: false, size })
    }

    /// For each variable, the most rows that it can take along one path, counted up to two.
    pub fn rows(&self) -> BTreeMap<TagId, u32> {
        let merge = |pieces: &[Piece], join: fn(u32, u32) -> u32| {
            let mut all = BTreeMap::new();
            for (variable, rows) in pieces.iter().flat_map(Piece::rows) {
                all.entry(variable).and_modify(|known| *known = join(*known, rows)).or_insert(rows);
            }
            all
        };
        let mut once = match &self.shape {
            Shape::Variable(variable) => BTreeMap::from([(*variable, 1)]),
            Shape::Sequence(pieces) => merge(pieces, u32::saturating_add),
            Shape::Alternatives(pieces) => merge(pieces, u32::max),
        };
        once.values_mut().for_each(|rows| *rows = if self.repeated { 2 } else { (*rows).min(2) });
        once
    }
}

fn within_limit(positions: usize, span: Span) -> Checked<()> {
    if positions <= OPERANDS_MAX {
        return Ok(());
    }
    Err(Diagnostic::error(format!("written out, this pattern has more steps than the limit of {OPERANDS_MAX}"), span))
}

fn permutations(pieces: &[Piece]) -> Vec<Vec<Piece>> {
    if pieces.is_empty() {
        return vec![Vec::new()];
    }
    let starting_with = |first: usize| {
        let rest = permutations(&[&pieces[..first], &pieces[first + 1..]].concat());
        rest.into_iter().map(move |rest| std::iter::once(pieces[first].clone()).chain(rest).collect())
    };
    (0..pieces.len()).flat_map(starting_with).collect()
}

impl Checker<'_> {
    /// Writes a pattern out, and makes each of its variables a tag.
    pub(super) fn piece(&mut self, pattern: &RowPattern, event_type: u32) -> Checked<Piece> {
        let span = pattern.span;
        match &pattern.kind {
            RowPatternKind::Variable(name) => {
                Piece::new(Shape::Variable(self.scope.add_tag(&name.text, event_type)), span)
            }
            RowPatternKind::Sequence(parts) => Piece::new(Shape::Sequence(self.pieces(parts, event_type, true)?), span),
            RowPatternKind::Alternatives(parts) => {
                Piece::new(Shape::Alternatives(self.pieces(parts, event_type, false)?), span)
            }
            RowPatternKind::Permute(parts) => {
                let pieces = self.pieces(parts, event_type, false)?;
                within_limit(
                    (1..=pieces.len()).fold(pieces.iter().map(|piece| piece.size).sum(), usize::saturating_mul),
                    span,
                )?;
                let orders = permutations(&pieces).into_iter().map(|order| Piece::new(Shape::Sequence(order), span));
                Piece::new(Shape::Alternatives(orders.collect::<Checked<_>>()?), span)
            }
            RowPatternKind::Quantified { inner, quantifier, reluctant } => {
                let piece = self.operand(inner, event_type)?;
                let (optional, repeated) = (*quantifier != Quantifier::OneOrMore, *quantifier != Quantifier::ZeroOrOne);
                Ok(Piece { optional, repeated, reluctant: *reluctant, ..piece })
            }
            RowPatternKind::Counted { inner, low, high } => {
                let piece = self.operand(inner, event_type)?;
                let (low, high) = (self.copies(low.as_ref())?.unwrap_or(0), self.copies(high.as_ref())?);
                if high.is_some_and(|high| high < low.max(1)) {
                    return Err(Diagnostic::error(
                        "this upper bound must be at least 1, and no less than the lower",
                        span,
                    ));
                }
                within_limit(high.unwrap_or(low + 1).saturating_mul(piece.size), span)?;
                let extra = Piece { optional: true, repeated: piece.repeated || high.is_none(), ..piece.clone() };
                let extras = std::iter::repeat_n(extra, high.map_or(1, |high| high - low));
                Piece::new(Shape::Sequence(std::iter::repeat_n(piece, low).chain(extras).collect()), span)
            }
        }
    }

    /// What a quantifier or a count applies to. As in Esper, brackets make a group, and a group is never greedy.
    fn operand(&mut self, inner: &RowPattern, event_type: u32) -> Checked<Piece> {
        let piece = self.piece(inner, event_type)?;
        if self.is_bracketed(inner) { Piece::new(Shape::Sequence(vec![piece]), inner.span) } else { Ok(piece) }
    }

    fn is_bracketed(&self, operand: &RowPattern) -> bool {
        let text = operand.span.text(self.source);
        text.starts_with('(') && text.ends_with(')')
    }

    /// In a sequence, the copies that a count makes are spliced in.
    fn pieces(&mut self, parts: &[RowPattern], event_type: u32, splice: bool) -> Checked<Vec<Piece>> {
        let (mut pieces, mut size) = (Vec::new(), 0);
        for part in parts {
            let piece = self.piece(part, event_type)?;
            size += piece.size;
            within_limit(size, part.span)?;
            let is_count = matches!(part.kind, RowPatternKind::Counted { .. }) && !self.is_bracketed(part);
            match piece.shape {
                Shape::Sequence(copies) if splice && is_count => pieces.extend(copies),
                _ => pieces.push(piece),
            }
        }
        Ok(pieces)
    }

    fn copies(&mut self, count: Option<&Expr>) -> Checked<Option<usize>> {
        let Some(count) = count else { return Ok(None) };
        let term = self.whole_number(count, "a count of rows")?;
        let copies = self.terms.word(term).and_then(|copies| usize::try_from(copies as i64).ok());
        copies
            .map(Some)
            .ok_or_else(|| Diagnostic::error("a count of rows must be a constant, and not negative", count.span))
    }
}

/// Where a piece starts and ends.
#[derive(Default)]
struct Ends {
    first: Vec<u32>,
    last: Vec<u32>,
    can_be_empty: bool,
}

#[derive(Default)]
struct Builder {
    positions: Vec<Position>,
    links: usize,
}

/// The positions, and the first ones.
pub fn automaton(piece: &Piece, span: Span) -> Checked<(Vec<Position>, Vec<u32>)> {
    let mut builder = Builder::default();
    let ends = builder.add(piece);
    if builder.links > LINKS_MAX {
        return Err(Diagnostic::error(
            format!("this pattern's automaton has more moves than the limit of {LINKS_MAX}"),
            span,
        ));
    }
    ends.last.iter().for_each(|&last| builder.positions[last as usize].last = true);
    Ok((builder.positions, ends.first))
}

impl Builder {
    fn link(&mut self, from: &[u32], to: &[u32], skip_known: bool) {
        self.links += from.len() * to.len();
        for &from in from.iter().filter(|_| self.links <= LINKS_MAX) {
            let follow = &mut self.positions[from as usize].follow;
            let mut known = if skip_known { follow.clone() } else { Vec::new() };
            known.sort_unstable();
            follow.extend(to.iter().filter(|position| known.binary_search(position).is_err()));
        }
    }

    fn add(&mut self, piece: &Piece) -> Ends {
        let mut ends = Ends::default();
        match &piece.shape {
            Shape::Variable(variable) => {
                ends.first.push(self.positions.len() as u32);
                ends.last.clone_from(&ends.first);
                let counter = (piece.optional && !piece.reluctant).then_some(0);
                self.positions.push(Position { variable: *variable, follow: Vec::new(), last: false, counter });
            }
            Shape::Alternatives(pieces) => {
                for part in pieces.iter().map(|piece| self.add(piece)) {
                    ends.first.extend(part.first);
                    ends.last.extend(part.last);
                    ends.can_be_empty |= part.can_be_empty;
                }
            }
            Shape::Sequence(pieces) => {
                let parts: Vec<Ends> = pieces.iter().map(|piece| self.add(piece)).collect();
                for next in (1..parts.len()).rev() {
                    for before in reachable(parts[..next].iter().rev()) {
                        self.link(&before.last, &parts[next].first, false);
                    }
                }
                ends.first = reachable(parts.iter()).flat_map(|part| part.first.iter().copied()).collect();
                ends.last = reachable(parts.iter().rev()).flat_map(|part| part.last.iter().copied()).collect();
                ends.can_be_empty = parts.iter().all(|part| part.can_be_empty);
            }
        }
        if piece.repeated {
            self.link(&ends.last, &ends.first, true);
        }
        Ends { can_be_empty: ends.can_be_empty || piece.optional, ..ends }
    }
}

/// The parts up to and including the first that can't be empty.
fn reachable<'e>(parts: impl Iterator<Item = &'e Ends>) -> impl Iterator<Item = &'e Ends> {
    let mut open = true;
    parts.take_while(move |part| std::mem::replace(&mut open, part.can_be_empty))
}
