//! The causal graphs of the settlement example's scenarios, as `simulate` prints them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

/// The status, the output and the messages.
fn followby(arguments: &[&str]) -> (i32, String, String) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/settlement");
    let done = Command::new(env!("CARGO_BIN_EXE_followby")).args(arguments).current_dir(folder).output().unwrap();
    let [output, messages] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!messages.contains("warning"), "{messages}");
    (done.status.code().unwrap(), output, messages)
}

/// The same, with a file that holds `text` in place of `FILE`. Its name suits a report too.
fn followby_on(text: &str, arguments: &[&str]) -> (i32, String, String) {
    let file = tempfile::NamedTempFile::with_suffix(".html").unwrap();
    std::fs::write(&file, text).unwrap();
    followby(
        &arguments.iter().map(|&it| if it == "FILE" { file.path().to_str().unwrap() } else { it }).collect::<Vec<_>>(),
    )
}

fn lines(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Such as `Bank MT514 growth`. Arrivals and the processes' own events have none.
fn label(event: &Value) -> Option<String> {
    let name = Some(event["@type"].as_str()?.replace(".out.", " ")).filter(|name| !name.contains('.'))?;
    let detail = ["action", "account", "party", "status"].iter().find_map(|field| event[field].as_str());
    Some(detail.map_or_else(|| name.clone(), |detail| format!("{name} {detail}")))
}

/// Asserts the whole order of causes between the labelled events: each, in order of time, with the latest that cause it.
#[track_caller]
fn assert_graph([model, scenario]: [&str; 2], status: i32, expected: &[&str]) -> BTreeMap<String, Value> {
    let (given, output, messages) = followby(&["simulate", model, scenario]);
    assert_eq!(given, status, "{messages}");
    let (mut histories, mut labels) = (BTreeMap::<u64, BTreeSet<u64>>::new(), BTreeMap::new());
    let (mut graph, mut events) = (Vec::new(), BTreeMap::new());
    for event in lines(&output) {
        let causes = event["@causes"].as_array().unwrap().iter().map(|cause| cause.as_u64().unwrap());
        let history = causes.flat_map(|cause| histories[&cause].iter().copied().chain([cause]));
        let history: BTreeSet<u64> = history.filter(|cause| labels.contains_key(cause)).collect();
        let latest = history.iter().filter(|cause| history.iter().all(|other| !histories[other].contains(cause)));
        let latest: Vec<String> = latest.map(|cause| String::clone(&labels[cause])).collect();
        let id = event["@id"].as_u64().unwrap();
        histories.insert(id, history);
        if let Some(label) = label(&event) {
            graph.push(if latest.is_empty() { label.clone() } else { format!("{label} <- {}", latest.join(", ")) });
            labels.insert(id, label.clone());
            events.insert(label, event);
        }
    }
    assert_eq!(graph, expected);
    events
}

const EXECUTION: [&str; 4] =
    ["NewOrder", "Bank MT502 NEW <- NewOrder", "Watchdog <- Bank MT502 NEW", "Broker MT513 <- Bank MT502 NEW"];
const ADVICE: [&str; 1] = ["ETC MT513 <- Broker MT513"];
const CANCELLATION: [&str; 2] = ["CancelOrder <- NewOrder", "Bank MT502 CANCEL <- Bank MT502 NEW, CancelOrder"];
/// The bank's two are independent, and the ETC's second depends on its first.
const ALLOCATIONS: [&str; 6] = [
    "Bank MT514 pension <- ETC MT513",
    "ETC MT514 pension <- Bank MT514 pension",
    "Broker MT515 pension <- ETC MT514 pension",
    "ETC MT515 pension <- Broker MT515 pension",
    "Bank MT514 growth <- ETC MT513",
    "ETC MT514 growth <- ETC MT514 pension, Bank MT514 growth",
];
const SETTLEMENT: [&str; 7] = [
    "Broker MT515 growth <- ETC MT514 growth",
    "ETC MT515 growth <- Broker MT515 growth",
    "Bank MT517 <- ETC MT515 pension, ETC MT515 growth",
    "ETC MT517 <- Bank MT517",
    "ETC MT528 Bank <- Bank MT517",
    "ETC MT528 Broker <- Bank MT517",
    "Done <- Watchdog, ETC MT528 Bank",
];
const TIME_OUT: [&str; 2] = ["TimeOut <- Watchdog", "Inconsistent <- TimeOut"];

fn minutes_after_nine(event: &Value) -> i64 {
    (event["@time"].as_i64().unwrap() / 1_000_000_000 - 1_709_542_800) / 60
}

#[test]
fn a_trade_settles() {
    assert_graph(["model.epl", "success.jsonl"], 0, &[&EXECUTION[..], &ADVICE, &ALLOCATIONS, &SETTLEMENT].concat());
}

#[test]
fn an_unanswered_allocation_times_the_trade_out() {
    let events =
        assert_graph(["model.epl", "timeout.jsonl"], 1, &[&EXECUTION[..], &ADVICE, &ALLOCATIONS, &TIME_OUT].concat());
    assert_eq!(minutes_after_nine(&events["TimeOut"]) - minutes_after_nine(&events["NewOrder"]), 72 * 60);
}

#[test]
fn the_root_cause_of_the_time_out_is_the_order() {
    let (_, output, _) = followby(&["run", "model.epl", "timeout.jsonl", "--provenance", "--only", "overdue"]);
    assert_eq!(lines(&output).iter().map(|row| &row["@roots"]).collect::<Vec<_>>(), [&json!(["order"])]);
}

#[test]
fn why_names_the_allocation_that_got_no_answer() {
    let miss = |rule| {
        let (_, output, _) = followby(&["why", "model.epl", "timeout.jsonl", "--rule", rule]);
        output.split_once("Nearest miss").unwrap_or_else(|| panic!("{output}")).1.to_owned()
    };
    let (unanswered, ignored) = (miss("answered"), miss("confirm"));
    let is_named = |line: &str| line.contains("Bank.out.MT514") && line.contains(r#"account="growth" qty=400"#);
    assert!(unanswered.lines().any(is_named) && !unanswered.contains("pension"), "{unanswered}");
    assert!(ignored.contains("qty was 400"), "{ignored}");
}

#[test]
fn a_cancellation_races_the_advice() {
    let events =
        assert_graph(["model.epl", "race.jsonl"], 1, &[&EXECUTION[..], &CANCELLATION, &ADVICE, &TIME_OUT].concat());
    assert_eq!(["Broker MT513", "Bank MT502 CANCEL", "ETC MT513"].map(|it| minutes_after_nine(&events[it])), [3, 4, 5]);
    let races = |scenario| followby(&["run", "model.epl", scenario, "--only", "crossed"]).1.lines().count();
    assert_eq!(["race.jsonl", "success.jsonl"].map(races), [1, 0]);
}

#[test]
fn the_refinement_mends_the_race() {
    let answer = ["Broker MT509 TOO LATE <- Broker MT513, Bank MT502 CANCEL"];
    let allocations = ALLOCATIONS.map(|line| line.replace("<- ETC MT513", "<- Broker MT509 TOO LATE, ETC MT513"));
    let allocations = allocations.each_ref().map(String::as_str);
    let expected = [&EXECUTION[..], &CANCELLATION, &answer, &ADVICE, &allocations, &SETTLEMENT].concat();
    assert_graph(["refined.epl", "race.jsonl"], 0, &expected);
    assert_graph(["refined.epl", "success.jsonl"], 0, &[&EXECUTION[..], &ADVICE, &ALLOCATIONS, &SETTLEMENT].concat());
}

#[test]
fn after_the_refinement_every_trade_ends_whenever_it_is_cancelled() {
    // All are ordered at once, and each is cancelled half a minute after the one before.
    let event = |ty, half_minutes: i64, trade: i64| {
        format!(
            "{}\n",
            json!({ "@type": ty, "@time": half_minutes * 30_000_000_000, "trade": trade.to_string(), "qty": 5000 })
        )
    };
    let orders = (0..16).map(|trade| event("NewOrder", 0, trade));
    let scenario: String = orders.chain((0..16).map(|trade| event("CancelOrder", trade, trade))).collect();
    let count = |model, ty| {
        let output = followby_on(&scenario, &["simulate", model, "FILE"]).1;
        lines(&output).iter().filter(|event| event["@type"] == ty).count()
    };
    // The broker executes before it hears of the third, and the bank hears of that before the eleventh.
    assert_eq!([count("model.epl", "Done"), count("model.epl", "TimeOut")], [8, 8]);
    assert_eq!([count("refined.epl", "Done"), count("refined.epl", "TimeOut")], [16, 0]);
}

#[test]
fn allocations_must_sum_to_the_trade() {
    for (percent, expected) in [(30, vec![4500]), (40, vec![]), (50, vec![5500])] {
        let setting = format!("Bank.growthPercent={percent}");
        let (status, output, _) =
            followby(&["run", "model.epl", "success.jsonl", "--only", "misallocated", "--set", &setting]);
        assert_eq!(lines(&output).iter().map(|row| row["allocated"].as_i64().unwrap()).collect::<Vec<_>>(), expected);
        assert_eq!(status, i32::from(percent != 40));
    }
}

#[test]
fn the_clock_runs_on_for_as_long_as_it_is_told() {
    let scenario = r#"{"@type":"NewOrder","@time":0,"trade":"T","qty":1000}"#;
    let status = |options: &[&str]| followby_on(scenario, &[&["simulate", "model.epl", "FILE"], options].concat()).0;
    assert_eq!(
        [status(&[]), status(&["--until", "+3d"]), status(&["--until", "+71h"]), status(&["--until", "soon"])],
        [1, 1, 0, 2]
    );
}

#[test]
fn a_simulation_is_an_input_for_other_rules() {
    let history = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&history, followby(&["simulate", "model.epl", "success.jsonl"]).1).unwrap();
    let rules = "create schema `Bank.out.MT514`(account string); create schema `ETC.out.MT514`(account string);
        @name('bank') select b.account as account from pattern [every `Bank.out.MT514` => b=`Bank.out.MT514`];
        @name('etc') select b.account as account from pattern [every `ETC.out.MT514` => b=`ETC.out.MT514`];";
    let rows = lines(&followby_on(rules, &["run", "FILE", history.path().to_str().unwrap()]).1);
    assert_eq!(rows.iter().map(|row| [&row["@rule"], &row["account"]]).collect::<Vec<_>>(), [["etc", "growth"]]);
}

#[test]
fn a_report_changes_no_row_and_overwrites_no_input() {
    let plain = followby(&["run", "model.epl", "race.jsonl"]);
    let reported = followby_on("", &["run", "model.epl", "race.jsonl", "--report", "FILE"]);
    assert_eq!((plain.0, plain.1), (reported.0, reported.1));
    let refusals = [
        (&["run", "model.epl", "FILE", "--report", "FILE"][..], "would overwrite"),
        (&["run", "model.epl", "race.jsonl", "--report", "no/such/folder.html"], "cannot write it"),
        (&["run", "model.epl", "race.jsonl", "--report", "no/such/ticks.csv"], "must end in .html"),
        (&["run", "model.epl", "race.jsonl", "--report", "FILE", "--process", "desk"], "has a field `desk`"),
    ];
    for (arguments, message) in refusals {
        let (status, output, messages) = followby_on("", arguments);
        assert!(status == 2 && output.is_empty() && messages.contains(message), "{messages}");
    }
}
