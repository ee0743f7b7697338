//! The 13 relations between intervals of time. Each becomes an `and` of plain comparisons, with one event on each side
//! of every comparison, so that a filter or a join can use it as a key or a threshold.

use followby_kernel::tables::OpKind;

use super::names::Meaning;
use super::schemas::Timestamps;
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Expr, ExprKind, Name, Span};
use crate::term::{BOOL, INT, LONG, Term};

#[derive(Clone, Copy)]
enum Relation {
    After,
    Coincides,
    During,
    Finishes,
    Meets,
    Overlaps,
    Starts,
}

/// Each name, its relation, and whether that holds with the two sides exchanged.
const RELATIONS: [(&str, Relation, bool); 13] = [
    ("after", Relation::After, false),
    ("before", Relation::After, true),
    ("coincides", Relation::Coincides, false),
    ("during", Relation::During, false),
    ("includes", Relation::During, true),
    ("finishes", Relation::Finishes, false),
    ("finishedBy", Relation::Finishes, true),
    ("meets", Relation::Meets, false),
    ("metBy", Relation::Meets, true),
    ("overlaps", Relation::Overlaps, false),
    ("overlappedBy", Relation::Overlaps, true),
    ("starts", Relation::Starts, false),
    ("startedBy", Relation::Starts, true),
];

#[derive(Clone, Copy)]
struct Interval {
    start: Term,
    end: Term,
}

/// A period in milliseconds, rounded each way. Timestamps are whole, so a test with the right one is exact.
#[derive(Clone, Copy)]
struct Tolerance {
    down: Term,
    up: Term,
}

/// A test of two timestamps.
#[derive(Clone, Copy)]
enum Test {
    Less(Term, Term),
    Equal(Term, Term),
    /// The second is at least this long after the first.
    AtLeast(Term, Term, Tolerance),
    AtMost(Term, Term, Tolerance),
}

impl Test {
    fn reads(self, time: Term) -> bool {
        let (Self::Less(x, y) | Self::Equal(x, y) | Self::AtLeast(x, y, _) | Self::AtMost(x, y, _)) = self;
        x == time || y == time
    }
}

pub fn is_relation(name: &Name) -> bool {
    RELATIONS.iter().any(|(known, ..)| known.eq_ignore_ascii_case(&name.text))
}

/// The tests of `a.relation(b, tolerances)`, or else how many tolerances it takes.
fn tests(relation: Relation, a: Interval, b: Interval, tolerances: &[Tolerance]) -> Result<Vec<Test>, &'static str> {
    use Test::{AtLeast, AtMost, Equal, Less};
    let near = |x, y, tolerance: Option<&Tolerance>| match tolerance {
        Some(&most) => vec![AtMost(x, y, most), AtMost(y, x, most)],
        None => vec![Equal(x, y)],
    };
    let apart = |x, y, least, most| vec![AtLeast(x, y, least), AtMost(x, y, most)];
    let inside = vec![Less(b.start, a.start), Less(a.end, b.end)];
    let overlapping = vec![Less(a.start, b.start), Less(b.start, a.end), Less(a.end, b.end)];
    let first = tolerances.first();
    Ok(match (relation, tolerances) {
        (Relation::After, []) => vec![Less(b.end, a.start)],
        (Relation::After, &[least]) => vec![AtLeast(b.end, a.start, least)],
        (Relation::After, &[least, most]) => apart(b.end, a.start, least, most),
        (Relation::Coincides, [] | [_] | [_, _]) => {
            [near(a.start, b.start, first), near(a.end, b.end, tolerances.last())].concat()
        }
        (Relation::During, []) => inside,
        (Relation::During, &[most]) => {
            [inside, vec![AtMost(b.start, a.start, most), AtMost(a.end, b.end, most)]].concat()
        }
        (Relation::During, &[least, most]) => {
            [apart(b.start, a.start, least, most), apart(a.end, b.end, least, most)].concat()
        }
        (Relation::During, &[least, most, end_least, end_most]) => {
            [apart(b.start, a.start, least, most), apart(a.end, b.end, end_least, end_most)].concat()
        }
        (Relation::Finishes, [] | [_]) => [near(a.end, b.end, first), vec![Less(b.start, a.start)]].concat(),
        (Relation::Starts, [] | [_]) => [near(a.start, b.start, first), vec![Less(a.end, b.end)]].concat(),
        (Relation::Meets, [] | [_]) => near(a.end, b.start, first),
        (Relation::Overlaps, []) => overlapping,
        (Relation::Overlaps, &[most]) => [overlapping, vec![AtMost(b.start, a.end, most)]].concat(),
        (Relation::Overlaps, &[least, most]) => [overlapping, apart(b.start, a.end, least, most)].concat(),
        (Relation::During, _) => return Err("none, one, two or four periods"),
        (Relation::After | Relation::Coincides | Relation::Overlaps, _) => return Err("up to two periods"),
        (Relation::Finishes | Relation::Starts | Relation::Meets, _) => return Err("at most one period"),
    })
}

impl Checker<'_> {
    /// `base.name(args)`, where `base` means `subject`.
    pub(super) fn relation(
        &mut self,
        (subject, base): (Meaning, &Expr),
        name: &Name,
        args: &[Expr],
        span: Span,
    ) -> Checked<Term> {
        let found = RELATIONS.into_iter().find(|(known, ..)| known.eq_ignore_ascii_case(&name.text));
        let (Some((_, relation, exchanged)), [other, periods @ ..]) = (found, args) else {
            return Err(Diagnostic::error(format!("`{}` takes an event or a time to compare with", name.text), span));
        };
        let (own, object) = (self.interval(subject, base)?, self.base(other)?);
        let other = self.interval(object, other)?;
        let mut tolerances = periods.iter().map(|period| self.tolerance(period)).collect::<Checked<Vec<_>>>()?;
        if let (Relation::After, &[first, second]) = (relation, &tolerances[..]) {
            tolerances = [OpKind::Min, OpKind::Max]
                .map(|op| Tolerance {
                    down: self.terms.op(op, first.down, second.down, LONG),
                    up: self.terms.op(op, first.up, second.up, LONG),
                })
                .into();
        }
        let (a, b) = if exchanged { (other, own) } else { (own, other) };
        let mut tests = tests(relation, a, b, &tolerances).map_err(|takes| {
            Diagnostic::error(format!("`{}` takes an event or a time, and then {takes}", name.text), span)
        })?;
        // As in Esper, nothing holds of an event that lacks a timestamp, even one that the relation doesn't compare.
        for time in [a.start, a.end, b.start, b.end] {
            if !tests.iter().any(|test| test.reads(time)) {
                tests.push(Test::Equal(time, time));
            }
        }
        let tests = tests.into_iter().map(|test| self.lower(test)).collect();
        Ok(self.terms.chain(OpKind::And, tests, BOOL))
    }

    fn lower(&mut self, test: Test) -> Term {
        let terms = &mut *self.terms;
        match test {
            Test::Less(x, y) => terms.op(OpKind::Less, x, y, BOOL),
            Test::Equal(x, y) => terms.op(OpKind::Equal, x, y, BOOL),
            Test::AtLeast(x, y, least) => {
                let earliest = terms.op(OpKind::SaturatingAdd, x, least.up, LONG);
                terms.op(OpKind::LessOrEqual, earliest, y, BOOL)
            }
            Test::AtMost(x, y, most) => {
                let latest = terms.op(OpKind::SaturatingAdd, x, most.down, LONG);
                terms.op(OpKind::LessOrEqual, y, latest, BOOL)
            }
        }
    }

    fn interval(&mut self, meaning: Meaning, expr: &Expr) -> Checked<Interval> {
        match meaning {
            Meaning::Value(time) if self.terms.ty(time) == LONG => Ok(Interval { start: time, end: time }),
            Meaning::Event(event) => {
                let Some(Timestamps { start, end }) = self.catalog.timestamps(event.event_type) else {
                    let message = format!("`{}` has no timestamps", self.catalog.schema(event.event_type).name);
                    return Err(Diagnostic::error(message, expr.span)
                        .help("end its `create schema` with `starttimestamp field endtimestamp field`"));
                };
                Ok(Interval { start: self.field(event, start), end: self.field(event, end) })
            }
            _ => Err(Diagnostic::error(
                "an event with timestamps is needed here, or a `long` of milliseconds",
                expr.span,
            )),
        }
    }

    /// A plain number counts milliseconds.
    fn tolerance(&mut self, expr: &Expr) -> Checked<Tolerance> {
        if !matches!(expr.kind, ExprKind::Period(_)) {
            let millis =
                self.typed(expr, &[LONG, INT], "a period is needed here, or a whole number of milliseconds")?;
            let millis = self.terms.widen(millis, LONG);
            return Ok(Tolerance { down: millis, up: millis });
        }
        let nanos = self.period(expr)?;
        let [milli, nearly] = [1_000_000, 999_999].map(|nanos| self.terms.whole(nanos, LONG));
        let raised = self.terms.op(OpKind::SaturatingAdd, nanos, nearly, LONG);
        let [down, up] = [nanos, raised].map(|nanos| self.terms.op(OpKind::FloorDivide, nanos, milli, LONG));
        Ok(Tolerance { down, up })
    }
}
