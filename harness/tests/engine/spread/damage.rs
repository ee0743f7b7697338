//! Programs to damage, ways to damage their tables, and events for whatever they have become.

use fastrand::Rng;
use followby_kernel::tables::FIRST_GLOBAL;
use followby_kernel::{Batch, Program, Schema, Type, word};

use super::{MILLISECOND, compile};

const SCHEMAS: &str = "create schema A(id long, k string, v int, note string);
    create schema B(k string, price double, open boolean, v int);";

/// What the spread lacks: a second type, lone `not`s, and timers that start again.
pub const BRISK: &[&str] = &[
    "select * from pattern [every (a=A -> (not B(open) and b=B(k = a.k, price > a.v)))]",
    "select * from pattern [every timer:interval(300 nsec) -> (a=A or b=B(price < 3)) -> not A(v = 2) -> c=B]",
    "select * from pattern [every (not A(v = 1) -> (not B(open) and not A(v = 2)) -> b=B)]",
    "select * from pattern [every a=A -> b=B(k = a.k, v > a.v) -> (c=B(k = a.k, v > b.v) or d=B(k = a.k, open))]",
    "select * from pattern @DiscardPartialsOnMatch [every ([2] a=A) -> (b=B and c=A(v > 2) and not B(v = 0))]",
    "select a[0].note || b.k as text, a.countOf(x => a.anyOf(y => y.note < x.note)) as n, a.firstOf(x => x.v > 1).k as k
        from pattern [every (a=A until b=B(v > 2))]",
    "insert into B select note as k, v / 2 as price, k like '%key%' as open, v from A;
     select case when open then k else 'a constant that is long' end as text, current_timestamp as now from B",
    "select * from A match_recognize (partition by k measures X.note as x, Y.note as y
        all matches after match skip to current row pattern (X (Y | Z)) define Y as Y.v > 1, Z as Z.v < 3)",
    "select * from B match_recognize (measures X.v as x pattern (X Y Z) define Y as Y.v > 1, Z as Z.open)",
];

pub fn program(statements: &str) -> Program {
    compile(&format!("{SCHEMAS} {statements};"))
}

/// Each program, with a time between events that moves its timers.
pub fn programs() -> Vec<(Program, i64)> {
    let indexed: String = (0..18).map(|v| format!("select k from A(v between {} and {v});", v / 2)).collect();
    let indexed = indexed + "select a.k as k from pattern [every a=A(v = 1) -> A(note like '%e')]";
    let brisk = BRISK.iter().copied().chain([indexed.as_str()]).map(|statements| (program(statements), 100));
    // Damage may make a period one nanosecond, so where idle periods give rows, little time must pass.
    let paced = |case: super::Case| match case.text.contains("output") || case.text.contains("FORCE_UPDATE") {
        true => (compile(&case.program.source().replace(" msec", "0 nsec")), 20),
        false => (case.program, 2 * MILLISECOND),
    };
    super::cases("").into_iter().map(paced).chain(brisk).collect()
}

/// Changes a byte, a small whole number or a word, or copies one number over another.
pub fn damage(tables: &mut [u8], random: &mut Rng) {
    let numbers = tables.as_chunks_mut::<4>().0;
    // Most of the tables' bytes are padding and empty lists, so most changes go where there is a number.
    let pick = |random: &mut Rng| {
        let place = |_| random.usize(..numbers.len() - 1);
        let places: [usize; 3] = std::array::from_fn(place);
        places.into_iter().find(|&at| (1..1 << 16).contains(&u32::from_le_bytes(numbers[at]))).unwrap_or(places[0])
    };
    let (at, other) = (pick(random), pick(random));
    let number = u32::from_le_bytes(numbers[at]);
    match random.u32(..10) {
        0 => numbers[at][random.usize(..4)] = random.u8(..),
        1 => numbers[at][random.usize(..4)] ^= 1 << random.u32(..8),
        2 | 3 => numbers[at] = number.wrapping_add_signed([-2, -1, 1, 2][random.usize(..4)]).to_le_bytes(),
        4 | 5 => numbers[at] = random.u32(..8).to_le_bytes(),
        6 => numbers[at] = [63, 64, FIRST_GLOBAL, 1 << 31, u32::MAX][random.usize(..5)].to_le_bytes(),
        7 => {
            let words = [0, u64::MAX, i64::MAX as u64, 1 << 63, word::held_text(9), word::held_list(9, 2)];
            numbers[at & !1..][..2].as_flattened_mut().copy_from_slice(&words[random.usize(..6)].to_le_bytes());
        }
        8 => numbers[at] = numbers[other],
        _ => numbers.swap(at, other),
    }
}

pub fn events(schema: &Schema, times: impl Iterator<Item = i64>, random: &mut Rng) -> Batch {
    let mut batch = Batch::new(schema);
    let is_plain = random.bool();
    for time in times {
        let mut record = batch.add(time);
        for (index, field) in schema.fields.iter().enumerate() {
            let texts = ["k", "note", "a key that is long", "a long note", &"note".repeat(40)];
            match field.ty {
                _ if !is_plain && random.u32(..8) == 0 => {}
                Type::Bool => record.set_bool(index, random.bool()),
                Type::Int => record.set_int(index, random.i32(0..10)),
                // Some look like references.
                Type::Long => record.set_long(index, [1, 7, word::held_text(12) as i64][random.usize(..3)]),
                Type::Double => record.set_double(index, random.f64() * 10.0),
                _ => record.set_text(index, texts[random.usize(..if is_plain { 2 } else { 5 })]).unwrap(),
            }
        }
    }
    batch
}
