//! Checkpoints that version 1 wrote, which every later version must go on from. See docs/compatibility.md.

use std::fs;
use std::path::{Path, PathBuf};

use super::{SIGTERM, counts, wait_until};
use crate::Folder;

/// Each golden folder, the output of its run, and the file that grows.
const RUNS: [(&str, &str, &str); 2] =
    [("text", "rows.csv", "rows.csv"), ("journal", "rows.parquet", "state/rows-0.journal")];
const FINISHED: &str = "finished";
/// The rules and the inputs are here, so that they stay the same bytes on every system.
const RULES: &str = "create schema Fill(sym string, qty int) caused by Tick on sym;
    create table Limits(sym string primary key, most int);
    create variable int least = 0;
    @name('totals') select irstream sym, sum(price) as total, count(*) as n from Tick#length(5) group by sym;
    @never @name('over') select t, f.qty as qty, f.qty > 30 as is_large from pattern [
        every t=Tick => every f=Fill(qty > least, qty > (select most from Limits l where l.sym = f.sym))];";
const OPTIONS: &str =
    "ticks.csv fills.jsonl --type Tick --reorder 2ms --load Limits=limits.csv --set least=5 --horizon 100";

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/version-1/checkpoints").join(name)
}

fn inputs() -> Folder {
    let folder = Folder::new(RULES);
    folder.write("ticks.csv", super::ticks(40, true).replace("S3", "a long symbol"));
    let fill = |at: u64| {
        let (ty, time) = (if at % 4 == 3 { "Unread" } else { "Fill" }, (at ^ 1) * 1_500_000 + at / 12 * (1 << 55));
        format!("{{\"@type\":\"{ty}\",\"@time\":{time},\"sym\":\"S{}\",\"qty\":{}}}\n", at % 3, at * 4)
    };
    folder.write("fills.jsonl", (0..20).map(fill).collect::<String>());
    folder.write("limits.csv", "sym,most\nS0,10\nS1,20\n");
    folder
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::copy(from, to).unwrap();
}

fn install(folder: &Folder, name: &str, growing: &str) {
    for file in ["state/checkpoint", growing] {
        copy(&golden(name).join(file), &folder.0.path().join(file));
    }
}

#[test]
fn checkpoints_of_version_1_go_on_to_the_right_file() {
    for (name, output, growing) in RUNS {
        let (folder, run) = (inputs(), format!("run rules.epl {OPTIONS} -o {output}"));
        let (unbroken, expected) = (folder.run(&run, 1), folder.read(output));
        folder.remove(output);
        install(&folder, name, growing);
        let resumed = folder.run(&format!("{run} --checkpoint state"), 1);
        assert_eq!(counts(resumed.says("going on after 32 events")), counts(&unbroken));
        assert!(folder.read(output) == expected, "{name}");
        assert!(name != "text" || expected == fs::read(golden(FINISHED).join(output)).unwrap());
    }
}

#[test]
fn a_finished_one_is_known_and_a_later_version_is_refused_by_name() {
    let (folder, run) = (inputs(), format!("run rules.epl {OPTIONS} -o rows.csv --checkpoint state"));
    install(&folder, FINISHED, "rows.csv");
    folder.run(&run, 1).says("already finished").says("60 events");
    let mut later = folder.read("state/checkpoint");
    later[8] = 200;
    folder.write("state/checkpoint", later);
    folder.run(&run, 2).says("this checkpoint has format version 200, which needs a newer followby");
}

#[test]
#[ignore = "it writes to the source tree"]
fn write_the_golden_files_that_are_missing() {
    let keep = |folder: &Folder, name: &str, growing: &str| {
        for file in ["state/checkpoint", growing].into_iter().filter(|file| !golden(name).join(file).exists()) {
            copy(&folder.0.path().join(file), &golden(name).join(file));
        }
    };
    for (name, output, growing) in RUNS {
        let (folder, run) = (inputs(), format!("run rules.epl {OPTIONS} -o {output} --checkpoint state"));
        let running = folder.start_into_gap(&run);
        wait_until(|| folder.peek("state/checkpoint").windows(12).any(|bytes| bytes == b"\"events\":32,"));
        running.end_by(SIGTERM);
        keep(&folder, name, growing);
        if name == "text" {
            folder.run(&run, 1);
            keep(&folder, FINISHED, growing);
        }
    }
}
