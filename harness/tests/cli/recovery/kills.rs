//! Kills at random moments lose and repeat no row. `FOLLOWBY_SEED` varies them.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::time::Instant;

use fastrand::Rng;

use super::{SIGKILL, counts, wait_until};
use crate::Folder;

const EVENTS: u64 = 12_000;
const KILLS: usize = 100;

const RULES: &str = "create table Limits(sym string primary key, most double);
    create variable double least = 0;
    @name('rise') select a, b.price as price
        from pattern [every a=Tick(price < 3) -> b=Tick(sym = a.sym, price > a.price) where timer:within(90 msec)];
    @name('quiet') select a.sym as sym from pattern [every a=Tick(price = 7) -> (timer:interval(9 msec) and not Tick(sym = a.sym))];
    @name('bars') select irstream sym, avg(price) as mean, count(*) as n from Tick#time_batch(200 msec) group by sym;
    @never @name('over') select sym, price, price > 98 as is_top from Tick(price > least) t
        where price > (select most from Limits l where l.sym = t.sym);";
const CAUSAL: &str = "create schema Tick(sym string, price double) caused by Tick on sym;
    @name('led') select a.sym as sym, b.price as price from pattern [every a=Tick(price < 4) => b=Tick(price > 80)];";

/// The rules and the inputs, the output, and the exit status.
const RUNS: [(&str, &str, i32); 10] = [
    ("rules.epl a.csv --load Limits=limits.csv --set least=96", "rows.jsonl", 1),
    ("rules.epl a.csv b.jsonl --reorder 3ms --late drop", "rows.csv", 0),
    ("rules.epl a.csv.gz --load Limits=limits.csv --until +1s", "rows.parquet", 1),
    ("rules.epl a.tape b.jsonl --skip quiet", "{rule}.csv", 0),
    ("rules.epl a.parquet --sort", "rows.arrow", 0),
    ("rules.epl a.arrow --from +1s --to +11s", "{rule}.parquet", 0),
    ("rules.image bad.csv", "rows.parquet", 3),
    ("rules.epl bad.csv --on-error skip", "rows.jsonl", 0),
    ("causal.epl a.csv b.jsonl --horizon 500", "rows.jsonl", 0),
    ("surveillance.epl demo.itch", "rows.jsonl", 0),
];
/// They may differ from one attempt to the next.
const FREE_OPTIONS: [&str; 5] = ["", "--threads 1", "--threads 2", "--threads 1 --batch 1", "--threads 1 --isa scalar"];

fn inputs(random: &mut Rng) -> Folder {
    let folder = Folder::new(RULES);
    folder.write("causal.epl", CAUSAL);
    folder.write("limits.csv", "sym,most\nS1,90\na long symbol 2,95\n");
    let mut tick = |at: u64| {
        let sym = if random.bool() { "S" } else { "a long symbol " };
        ((at + random.u64(..6)) * 1_000_000, format!("{sym}{}", random.u8(..5)), random.u8(..100))
    };
    let lines = (0..EVENTS).map(&mut tick).map(|(time, sym, price)| format!("{time},{sym},{price}\n"));
    let csv: String = ["time,sym,price\n".to_owned()].into_iter().chain(lines).collect();
    let line = |(at, (time, sym, price))| {
        let ty = if at % 9 == 0 { "Unread" } else { "Tick" };
        format!("{{\"@type\":\"{ty}\",\"@time\":{time},\"sym\":\"{sym}\",\"price\":{price}}}\n")
    };
    folder.write("b.jsonl", (0..EVENTS).step_by(3).map(tick).enumerate().map(line).collect::<String>());
    folder.write("a.csv", &csv);
    folder.write("bad.csv", format!("{csv}13000000000,S1,dear\n13000000001,S1,1\n"));
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(csv.as_bytes()).unwrap();
    folder.write("a.csv.gz", packer.finish().unwrap());
    for ending in ["tape", "parquet", "arrow"] {
        folder.run(&format!("convert a.csv --rules rules.epl -o a.{ending}"), 0);
    }
    folder.run("compile rules.epl -o rules.image", 0);
    folder.run("demo --keep . --events 20000", 0);
    folder
}

#[test]
fn a_hundred_kills_at_random_moments_lose_and_repeat_no_row() {
    let seed = std::env::var("FOLLOWBY_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = Rng::with_seed(seed);
    let (folder, mut resumed_midway) = (inputs(&mut random), 0);
    let empty = |name: &str| {
        folder.remove(name);
        fs::create_dir(folder.0.path().join(name)).unwrap();
    };
    for (inputs, output, status) in RUNS {
        empty("out");
        let (start, plain) = (Instant::now(), format!("run {inputs} --output out/{output}"));
        let (unbroken, took, expected) = (folder.run(&plain, status), start.elapsed(), folder.files_in("out"));
        assert!(expected.values().map(Vec::len).sum::<usize>() > 200, "{plain}");
        let command = |random: &mut Rng| {
            format!("{plain} --checkpoint state --checkpoint-every 0s {}", random.choice(FREE_OPTIONS).unwrap())
        };
        let mut kills = 0;
        while kills < KILLS / RUNS.len() {
            ["out", "state"].into_iter().for_each(empty);
            for _ in 0..random.usize(2..7).min(KILLS / RUNS.len() - kills) {
                let mut running = folder.start(&command(&mut random));
                // Counting checkpoints spreads the kills over the run, however busy the machine is.
                let (awaited, mut last) = (random.u32(..4), folder.peek("state/checkpoint"));
                for _ in 0..awaited {
                    wait_until(|| {
                        running.has_ended() || std::mem::replace(&mut last, folder.peek("state/checkpoint")) != last
                    });
                }
                std::thread::sleep(took.mul_f64(random.f64() * if awaited == 0 { 0.7 } else { 0.2 }));
                running.child().kill().unwrap();
                if running.child().wait().unwrap().signal() != Some(SIGKILL) {
                    break;
                }
                kills += 1;
                resumed_midway += usize::from(folder.peek("state/checkpoint").windows(8).any(|it| it == b"\"middle\""));
                for (name, bytes) in folder.files_in("out").iter().filter(|(name, _)| !name.starts_with('.')) {
                    assert!(expected[name].starts_with(bytes), "seed {seed}: {plain}: {name} has a wrong row");
                }
            }
            let last = folder.run(&command(&mut random), status);
            assert!(folder.files_in("out") == expected, "seed {seed}: {plain}: the files differ");
            assert_eq!(counts(&last), counts(&unbroken), "seed {seed}: {plain}");
        }
    }
    println!("{resumed_midway} of {KILLS} kills left a checkpoint from the middle of a run");
    assert!(resumed_midway >= KILLS / 10, "seed {seed}: {resumed_midway}");
}
