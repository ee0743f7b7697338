//! Turns a test of one field against constants into the ranges of ranks for which it is true.

use followby_kernel::tables::{Atom, OpKind};
use followby_kernel::{ops, word};

use crate::term::{BOOL, DOUBLE, Kind, Term, Terms};

/// Sorted, apart, and with both ends included.
type Ranges = Vec<[i64; 2]>;

const ALL: [i64; 2] = [i64::MIN, i64::MAX];
/// Terms are shared, so a walk that doesn't remember them needs a bound.
const DEPTH_MAX: u32 = 6;

/// A test of one field. It is never null for a field that isn't.
struct FieldTest {
    field: u32,
    double: bool,
    true_for: Ranges,
    for_null: Option<bool>,
}

fn complement(ranges: &[[i64; 2]]) -> Ranges {
    let starts = std::iter::once(Some(i64::MIN)).chain(ranges.iter().map(|range| range[1].checked_add(1)));
    let ends = ranges.iter().map(|range| range[0].checked_sub(1)).chain([Some(i64::MAX)]);
    starts.zip(ends).filter_map(|(start, end)| Some([start?, end?])).collect()
}

fn union(mut ranges: Ranges) -> Ranges {
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let touches = next[0] <= kept[1].saturating_add(1);
        if touches {
            kept[1] = kept[1].max(next[1]);
        }
        touches
    });
    ranges
}

pub fn intersection(all: Vec<Ranges>) -> Ranges {
    match <[Ranges; 1]>::try_from(all) {
        Ok([only]) => only,
        Err(all) => complement(&union(all.iter().flat_map(|ranges| complement(ranges)).collect())),
    }
}

/// The part of `domain` where a test holds that changes at most once across it.
fn where_true([low, high]: [i64; 2], holds: impl Fn(i64) -> bool) -> Ranges {
    let at_low = holds(low);
    if at_low == holds(high) {
        return if at_low { vec![[low, high]] } else { Vec::new() };
    }
    let (mut same, mut changed) = (low, high);
    while same.abs_diff(changed) > 1 {
        let middle = same.midpoint(changed);
        *if holds(middle) == at_low { &mut same } else { &mut changed } = middle;
    }
    vec![if at_low { [low, same] } else { [changed, high] }]
}

fn comparison(terms: &Terms, kind: OpKind, left: Term, right: Term) -> Option<FieldTest> {
    let on_left = terms.word(right).is_some();
    let (subject, constant) = if on_left { (left, terms.word(right)?) } else { (right, terms.word(left)?) };
    let (field, converted) = match terms.kind(subject) {
        Kind::Op(OpKind::ToDouble, whole, _) => (*whole, true),
        _ => (subject, false),
    };
    let (&Kind::Field(index), double) = (terms.kind(field), terms.ty(field) == DOUBLE) else { return None };
    let rank = |bits: u64| if double { word::double_rank(bits) } else { bits as i64 };
    let domain = if double { [f64::NEG_INFINITY, f64::INFINITY].map(|end| rank(end.to_bits())) } else { ALL };
    let compare = |kind: OpKind, on_left: bool| {
        where_true(domain, |at| {
            // Ranking a rank gives the bits back.
            let value = if converted { (at as f64).to_bits() } else { rank(at as u64) as u64 };
            (if on_left { ops::apply(kind, value, constant) } else { ops::apply(kind, constant, value) }) == Some(1)
        })
    };
    let equal = || match f64::from_bits(constant) {
        number if double && number.is_nan() => complement(&[domain]),
        _ if converted && constant == (-0.0f64).to_bits() => Vec::new(),
        _ if converted => intersection([true, false].map(|on_left| compare(OpKind::LessOrEqualDouble, on_left)).into()),
        _ => vec![[rank(constant); 2]],
    };
    let true_for = match kind {
        OpKind::Less | OpKind::LessOrEqual | OpKind::LessDouble | OpKind::LessOrEqualDouble => compare(kind, on_left),
        OpKind::Equal | OpKind::Is => equal(),
        OpKind::NotEqual => complement(&equal()),
        _ => return None,
    };
    Some(FieldTest { field: index, double, true_for, for_null: (kind == OpKind::Is).then_some(false) })
}

fn negation(test: FieldTest) -> FieldTest {
    FieldTest { true_for: complement(&test.true_for), for_null: test.for_null.map(|holds| !holds), ..test }
}

fn disjunction(mut tests: impl Iterator<Item = Option<FieldTest>>) -> Option<FieldTest> {
    let mut any = tests.next()??;
    for test in tests {
        let test = test.filter(|test| test.field == any.field)?;
        any.true_for.extend(test.true_for);
        any.for_null = match (any.for_null, test.for_null) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (a, b) => a.and(b),
        };
    }
    Some(FieldTest { true_for: union(any.true_for), ..any })
}

fn field_test(terms: &Terms, test: Term, depth: u32) -> Option<FieldTest> {
    let inner = |&term: &Term| (depth < DEPTH_MAX).then(|| field_test(terms, term, depth + 1)).flatten();
    match terms.kind(test) {
        &Kind::Field(field) if terms.ty(test) == BOOL => {
            Some(FieldTest { field, double: false, true_for: vec![[1, 1]], for_null: None })
        }
        Kind::Op(OpKind::Not, test, _) => inner(test).map(negation),
        Kind::Op(OpKind::Coalesce, test, otherwise) if terms.word(*otherwise) == Some(0) => {
            inner(test).map(|test| FieldTest { for_null: test.for_null.or(Some(false)), ..test })
        }
        Kind::Op(OpKind::Is, value, null) if terms.is_null(*null) => {
            let &Kind::Field(field) = terms.kind(*value) else { return None };
            Some(FieldTest { field, double: terms.ty(*value) == DOUBLE, true_for: Vec::new(), for_null: Some(true) })
        }
        Kind::Op(kind, left, right) => comparison(terms, *kind, *left, *right),
        Kind::Chain(OpKind::Or, tests) => disjunction(tests.iter().map(inner)),
        Kind::Chain(OpKind::And, tests) => {
            disjunction(tests.iter().map(|test| inner(test).map(negation))).map(negation)
        }
        _ => None,
    }
}

/// The atom that is true exactly where this test is, if there is one.
pub fn atom(terms: &Terms, test: Term) -> Option<Atom> {
    let FieldTest { field, double, true_for, for_null } = field_test(terms, test, 0)?;
    (for_null != Some(true)).then_some(Atom { field, double, ranges: true_for })
}
