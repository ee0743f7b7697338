//! Runs each small example as examples/README.md says to, and compares its rows with those beside it.

#[path = "examples/settlement.rs"]
mod settlement;

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn the_examples_give_their_rows_and_no_warning() {
    for name in ["temperature", "feed-monitor", "rising-stocks", "two-exchanges"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(name);
        let mut command = Command::new(env!("CARGO_BIN_EXE_followby"));
        let done = command.args(["run", "rules.epl", "events.csv"]).current_dir(&folder).output().unwrap();
        let [rows, messages] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(done.status.success() && !messages.contains("warning"), "{name}: {messages}");
        assert_eq!(rows, fs::read_to_string(folder.join("rows.jsonl")).unwrap(), "{name}");
    }
}
