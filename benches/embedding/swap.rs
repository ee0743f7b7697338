//! Times a swap that adds a rule in front of one with more and more partial matches, and a snapshot of them.

use std::time::{Duration, Instant};

use followby_kernel::{Engine, Layout, Memory, Row};

const SCHEMA: &str = "create schema Order(oid long);";
const KEPT: &str = "@name('kept') select a.oid from pattern [every a=Order -> Order(oid = a.oid)];";
const ADDED: &str = "@name('added') select a.oid from pattern [every a=Order(oid < 0) -> Order(oid = a.oid)];";
const SWAPS: usize = 101;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let before = followby_compiler::compile(&format!("{SCHEMA}{KEPT}"))?.program;
    let after = followby_compiler::compile(&format!("{SCHEMA}{ADDED}{KEPT}"))?.program;
    let order = before.event_type("Order").ok_or("there is no `Order`")?;
    assert_eq!(Layout::native(before.schema(order)).size, size_of::<[i64; 3]>());
    println!("| Partial matches | First swap | Median of {SWAPS} | Snapshot |\n|--:|--:|--:|--:|");
    for count in [1_000, 100_000, 1_000_000] {
        let mut engine = Engine::builder(&before).memory(Memory::Fixed(512 << 20)).build()?;
        // Each is the time, `oid`, and its presence bit.
        let records: Vec<[i64; 3]> = (0..count).map(|oid| [oid, oid, 1]).collect();
        engine.push_batch(order, bytemuck::cast_slice(&records), &mut |_: Row<'_>| {})?;
        let mut pauses: Vec<Duration> = Vec::new();
        for program in [&after, &before].into_iter().cycle().take(SWAPS) {
            let mut update = engine.remote().prepare(Engine::builder(program))?;
            let start = Instant::now();
            engine.swap(&mut update)?;
            pauses.push(start.elapsed());
        }
        let start = Instant::now();
        let snapshot_bytes = engine.snapshot().len();
        let snapshot_time = start.elapsed();
        let mut rows = 0;
        engine.push_batch(order, bytemuck::cast_slice(&records), &mut |_: Row<'_>| rows += 1)?;
        assert_eq!(rows, count, "every partial match outlives the swaps");
        let (first, median) = (pauses[0], *pauses.select_nth_unstable(SWAPS / 2).1);
        println!("| {count} | {first:.1?} | {median:.1?} | {snapshot_time:.1?}, {} kB |", snapshot_bytes / 1000);
    }
    Ok(())
}
