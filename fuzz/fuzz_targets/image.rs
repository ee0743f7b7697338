//! Damaged tables behind a right checksum: whatever loads must run without a panic, and come to an end.
//!
//! The first byte of an input picks one of the `compile` target's seeds. Each three that follow are an offset into the
//! tables of its image, and a byte to put there. So a corpus outlives changes to the image's frame.

#![no_main]

use std::hint::black_box;
use std::sync::LazyLock;

use followby_compiler::compile;
use followby_kernel::{Batch, Engine, ImageError, Memory, Program, Row, Schema, Type};
use libfuzzer_sys::fuzz_target;

const SOURCES: [&str; 7] = [
    include_str!("../seeds/compile/absence.epl"),
    include_str!("../seeds/compile/calendar.epl"),
    include_str!("../seeds/compile/expressions.epl"),
    include_str!("../seeds/compile/network.epl"),
    include_str!("../seeds/compile/recognize.epl"),
    include_str!("../seeds/compile/repeats.epl"),
    include_str!("../seeds/compile/sequence.epl"),
];
const CHECKSUM_AT: usize = 12;
const FORM_AT: usize = 16;
const MEMORY: usize = 32 << 10;

static IMAGES: LazyLock<[Vec<u8>; SOURCES.len()]> =
    LazyLock::new(|| SOURCES.map(|source| compile(source).expect("a seed compiles").program.to_image()));

fuzz_target!(|input: &[u8]| {
    let Some((&choice, changes)) = input.split_first() else { return };
    let choice = usize::from(choice) % SOURCES.len();
    let mut image = IMAGES[choice].clone();
    // Past the form, the source, and the lengths of it, of no zone and of no schemas.
    let tables = &mut image[FORM_AT + 4 + SOURCES[choice].len() + 3 * 8..];
    for &[low, high, byte] in changes.as_chunks().0 {
        tables[usize::from(u16::from_le_bytes([low, high])) % tables.len()] = byte;
    }
    let checksum = crc32fast::hash(&image[FORM_AT..]);
    image[CHECKSUM_AT..FORM_AT].copy_from_slice(&checksum.to_le_bytes());
    match Program::from_image(&image) {
        Ok(program) => run(&program),
        Err(error) => assert!(matches!(error, ImageError::Damaged { .. }) && changes.len() >= 3, "{error}"),
    }
});

/// Goes on past a limit, so that halted rules are freed too.
fn run(program: &Program) {
    let Ok(mut engine) = Engine::builder(program).memory(Memory::Fixed(MEMORY)).build() else { return };
    let mut sink = |row: Row<'_>| _ = black_box(format!("{row:?}"));
    let mut first = 0;
    for count in [1, 17, 2] {
        for event_type in program.event_types() {
            let batch = events(program.schema(event_type), first..first + count);
            if let Err(error) = engine.push_batch(event_type, &batch, &mut sink) {
                assert!(error.is_limit(), "{}", error.describe(program));
            }
            first += count;
        }
    }
}

/// Events come 100 ns apart, so that even a period that is cut to 1 ns has little to do.
fn events(schema: &Schema, positions: std::ops::Range<usize>) -> Batch {
    let mut batch = Batch::new(schema);
    for position in positions {
        let mut record = batch.add(100 * position as i64);
        for (index, field) in schema.fields.iter().enumerate() {
            let choice = (position / 2 + index * position) % 5;
            match field.ty {
                _ if choice == 4 => {}
                Type::Bool => record.set_bool(index, choice < 2),
                Type::Int => record.set_int(index, [1, 0, 500, -1][choice]),
                // One looks like a reference.
                Type::Long => record.set_long(index, [1, 0, -3 << 56 | 12, 500][choice]),
                Type::Double => record.set_double(index, [1.5, 500.0, f64::NAN, -0.0][choice]),
                _ => record.set_text(index, ["x", "", "a long text", "another long text"][choice]).unwrap(),
            }
        }
    }
    batch
}
