//! `push IMAGE TAPE single|routed|batch PASSES [native]`: times the Rust API on a tape of `embedding.py`. `push.c` is
//! its twin.

use std::hint::black_box;
use std::time::Instant;

use followby_kernel::ByteOrder::Big;
use followby_kernel::{Encoding, Engine, EventType, Layout, Memory, Place, Program, Router, Row, Value};

const BATCH_RECORDS: usize = 4096;

fn wire_layout() -> Layout {
    let text = |offset, width| Place::new(offset, Encoding::PaddedText { width, pad: b' ' });
    let whole = |offset, width, signed| Place::new(offset, Encoding::Integer { width, signed, order: Big });
    let price = Place::new(24, Encoding::Decimal { width: 4, signed: false, order: Big, decimals: 4 });
    let places = [text(8, 8), text(6, 1), whole(16, 8, false), price, whole(28, 4, false), whole(7, 1, true)];
    Layout::new(32, whole(0, 6, false), places)
}

/// Gives the sum of the rows' first columns.
#[inline(never)]
fn timed_pass(engine: &mut Engine, ty: EventType, router: &mut Router, tape: &[u8], size: usize, mode: &str) -> i64 {
    let mut sum = 0;
    let mut sink = |row: Row<'_>| sum += if let Value::Long(oid) = row.get(0) { oid } else { 0 };
    if mode == "single" {
        for record in tape.chunks_exact(size) {
            engine.push(ty, record, &mut sink).unwrap();
        }
    } else if mode == "routed" {
        for message in tape.chunks_exact(size) {
            router.push(engine, message, &mut sink).unwrap();
        }
    } else {
        for records in tape.chunks(size * BATCH_RECORDS) {
            engine.push_batch(ty, records, &mut sink).unwrap();
        }
    }
    sum
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [image, tape, mode, passes, native @ ..] = &arguments[..] else { panic!("benches/embedding.py runs this") };
    let program = Program::from_image(&std::fs::read(image).unwrap()).unwrap();
    let (tape, ty) = (std::fs::read(tape).unwrap(), program.event_type("Tick").unwrap());
    let layout = if native.is_empty() { wire_layout() } else { Layout::native(program.schema(ty)) };
    let mut router = (b'A'..=b'Z').fold(Router::new(layout.fields[1].offset, 1, Big), |it, kind| it.route(kind, ty));
    let (mut best, mut sum) = (f64::MAX, 0);
    for _ in 0..passes.parse().unwrap() {
        let builder = Engine::builder(&program).layout(ty, layout.clone());
        let mut engine = builder.memory(Memory::Fixed(32 << 20)).build().unwrap();
        let start = Instant::now();
        sum = black_box(timed_pass(&mut engine, ty, &mut router, &tape, layout.size, mode));
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{sum} {best}");
}
