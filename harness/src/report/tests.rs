//! What the report keeps of runs that are larger than it. The page itself is tested in a browser.

use std::io::{self, Write};

use followby_formats::{Input, ReadOptions};
use followby_kernel::Sink;
use serde_json::{Value, json};

use super::*;
use crate::{EngineOptions, Output, Progress, Replay};

struct Silence;

impl Sink for Silence {
    fn row(&mut self, _: Row<'_>) {}
}

impl Output for Silence {
    fn warning(&mut self, text: &str) {
        panic!("{text}");
    }

    fn pause(&mut self, _: Progress) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The page's data, for ticks whose `n` counts from 0, seen through a window of a few hundred.
fn data(rules: &str, ticks: u64) -> Value {
    let program = followby_compiler::compile(&format!("create schema Tick(n long); {rules}")).unwrap().program;
    let program = followby_compiler::traced(&program).unwrap();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let lines = (0..ticks).map(|n| format!("{}\n", json!({ "@type": "Tick", "@time": n, "n": n })));
    file.write_all(lines.collect::<String>().as_bytes()).unwrap();
    let replay = Replay::open(&program, vec![Input::open(file.path()).unwrap()], &ReadOptions::default()).unwrap();
    let mut report = Report { window_bytes_max: 100_000, ..Report::new(&program, &vec![true; program.rules().len()]) };
    let (outcome, funnels) = replay.witness(&EngineOptions::default(), &mut Silence, &mut report);
    assert!(outcome.is_ok() && report.window.bytes() <= report.window_bytes_max);
    let clock = &|nanos: i64| nanos.to_string();
    let about =
        About { title: "", inputs: &[], warnings: &[], error: None, funnels: &funnels, process_field: None, clock };
    data::write(&mut report, &about)
}

/// Each kept row of the rule: its value, those of its members, and whether it has more.
fn rows(data: &Value, rule: &str) -> Vec<(u64, Vec<u64>, bool)> {
    let at = |list: &str, place: &Value| &data[list][place.as_u64().unwrap() as usize];
    let value = |node: &Value| node["values"][0].as_str().unwrap().parse().unwrap();
    let members = |node: &Value| node["causes"].as_array().unwrap().iter().map(|it| value(at("nodes", it))).collect();
    let nodes = data["nodes"].as_array().unwrap().iter().filter(|node| at("kinds", &node["kind"])["name"] == rule);
    nodes.map(|node| (value(node), members(node), node["hasMoreCauses"] == true)).collect()
}

#[test]
fn rows_are_sampled_evenly_and_keep_their_members_after_the_window_has_moved_on() {
    let data = data(
        "@name('pair') select a.n as n from pattern [every a=Tick(n % 2 = 0) -> Tick];
         @name('rare') select n from Tick(n in (7, 4321));
         @name('far') select b.n as n from pattern [Tick -> b=Tick(n = 9000)];",
        10_000,
    );
    let pairs: Vec<_> = (0..10_000).step_by(8).map(|n| (n, vec![n, n + 1], false)).collect();
    assert_eq!(rows(&data, "pair"), pairs);
    assert_eq!(rows(&data, "rare"), [(7, vec![7], false), (4321, vec![4321], false)]);
    assert_eq!(data["totals"]["rows"], 5003);
    assert!(data["leftOut"][0].as_str().unwrap().contains("1,253 of the 5,003 rows"), "{}", data["leftOut"]);
    // The window had forgotten its first member, but another row had kept it.
    assert_eq!(rows(&data, "far"), [(9000, vec![0, 9000], false)]);
}

#[test]
fn a_node_says_when_it_has_members_that_are_not_shown() {
    let data = data(
        "@name('far') select b.n as n from pattern [Tick -> b=Tick(n = 900)];
         @name('many') select sum(n) as n from Tick(n < 100)#length_batch(100);",
        1000,
    );
    assert_eq!(rows(&data, "far"), [(900, vec![900], true)]);
    assert_eq!(rows(&data, "many"), [(4950, (76..100).collect(), true)]);
}

#[test]
fn past_the_limit_on_rules_a_violation_is_still_shown() {
    let rules: String = (0..400).map(|n| format!("@name('r{n}') select n from Tick(n = {n});")).collect();
    let data = data(&format!("{rules} @name('bad') @never select n from Tick(n = 400);"), 401);
    assert_eq!(rows(&data, "bad"), [(400, vec![400], false)]);
    assert!(data["leftOut"].to_string().contains("The rows of 100 rules"), "{}", data["leftOut"]);
}
