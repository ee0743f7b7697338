//! `why` and `--provenance`, on the example that the manual shows.

use super::{Folder, SCHEMA};

const MANUAL: &str = include_str!("../../../docs/causality.md");

fn example() -> Folder {
    let folder = Folder::new("");
    folder.write("rules.epl", include_str!("../../../examples/causes/rules.epl"));
    folder.write("events.csv", include_str!("../../../examples/causes/events.csv"));
    folder
}

#[test]
fn the_manual_shows_what_the_commands_print() {
    let (folder, mut count) = (example(), 0);
    for block in MANUAL.split("```text\n$ followby ").skip(1) {
        let (command, shown) = block.split_once("```").unwrap().0.split_once('\n').unwrap();
        assert_eq!(folder.run(command, 0).out, shown, "{command}");
        count += 1;
    }
    assert_eq!(count, 3);
}

#[test]
fn a_question_narrows_to_a_key_an_event_or_a_span() {
    let folder = example();
    let ask = |options: &str| folder.run(&format!("why rules.epl events.csv {options}"), 0).out;
    let by_key = ask("--rule slipped --key sym=SUN --key oid=4");
    assert!(
        by_key.contains("1 ruled out by `not Cancel`") && !by_key.contains("ran out") && !by_key.contains("o3"),
        "{by_key}"
    );
    let by_event = ask("--rule filled --event f4");
    assert!(
        by_event.starts_with("filled fired once") && by_event.contains("Order o2") && !by_event.contains("Order o1"),
        "{by_event}"
    );
    assert!(ask("--rule heavy --through 09:30:06").starts_with("heavy did not fire"));
    assert!(ask("--rule heavy --through 09:30:06").contains("`sum(qty) > 250`: sum(qty) was 100"));
    assert!(ask("--rule heavy --since 09:30:06.8").starts_with("heavy fired once"));
    folder.run("why rules.epl events.csv --event f9", 0).says("no input event fits the question");
}

#[test]
fn a_bad_question_is_refused_by_name() {
    let folder = example();
    folder.run("why rules.epl events.csv --rule heavier", 2).says("--rule: there is no rule `heavier`");
    folder.run("why rules.epl events.csv --key symbol=IBM", 2).says("--key: there is no field `symbol`");
    folder.run("why rules.epl events.csv --since noon", 2).says("--since: `noon` is no time");
    folder.run("why rules.epl events.csv --since 2s --through 1s", 2).says("--since is later than --through");
}

#[test]
fn a_silent_rule_is_traced_to_the_statement_that_fed_it_nothing() {
    let folder = Folder::new("insert into Dear select * from Tick(price > 100); @name('dear') select * from Dear;");
    let out = folder.run("why rules.epl ticks.csv -n 1", 0).out;
    assert!(out.contains("inserted no Dear for dear") && out.contains("`price > 100`: price was 71.0"), "{out}");
}

#[test]
fn each_way_to_lose_a_partial_match_is_named() {
    let folder = Folder::new("");
    let losses = [
        ("every a=Tick -> Tick(price > 99) where timer:within(2 nsec)", "2 ran out of `timer:within(2 nsec)`"),
        ("every a=Tick -> (Tick(price > 99) or Tick(sym = a.sym))", "2 overtaken by `Tick(sym = a.sym)`"),
        ("every (Tick(price > 99) until Tick(sym = 'SUN'))", "2 closed by `until Tick(sym = 'SUN')`"),
        ("(every a=Tick) while (a.price > 3)", "1 failed `while (a.price > 3)`"),
        ("every-distinct(a.sym) a=Tick", "2 repeated a key of `every-distinct(a.sym) a=Tick`"),
        ("every a=Tick -[1]> Tick(price > 99)", "3 past the limit of `every a=Tick -[1]> Tick(price > 99)`"),
        ("every (a=Tick || b=Tick)", "4 not independent, in `a=Tick || b=Tick`"),
    ];
    for (pattern, loss) in losses {
        folder.write("rules.epl", format!("{SCHEMA}select 1 from pattern [{pattern}];"));
        let out = folder.run("why rules.epl ticks.csv", 0).out;
        assert!(out.contains(loss), "{out}");
    }
}

#[test]
fn a_row_pattern_has_a_step_for_each_variable() {
    let folder = Folder::new(
        "select * from Tick match_recognize (partition by sym measures A.price as p pattern (A B) define B as B.price > A.price + 1);",
    );
    let out = folder.run("why rules.epl ticks.csv -n 1", 0).out;
    let words = out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("B as B.price > A.price + 1 2 0") && words.contains("had Tick 1"), "{out}");
    assert!(words.contains("B.price was 71.0, A.price + 1 was 71.0"), "{out}");
}

#[test]
fn causes_that_cannot_be_followed_are_warned_of() {
    let folder = Folder::new("select b.sym as sym from pattern [every a=Tick => b=Tick where timer:within(1 sec)];");
    let line =
        |id: &str, causes: &str| format!(r#"{{"@time":1,"@id":"{id}","@causes":[{causes}],"sym":"{id}"}}"#) + "\n";
    let lines = [line("a", r#""b", "x""#), line("b", ""), line("c", ""), line("d", ""), line("e", r#""a""#)];
    folder.write("events.jsonl", lines.concat());
    let done = folder.run("run rules.epl events.jsonl --horizon 2 --provenance", 0);
    done.says("1 cause named no event")
        .says("1 cause came no earlier")
        .says("1 cause lay beyond the horizon of 2 events");
    assert!(done.out.contains(r#""sym":"e","@events":["a","e"],"@roots":["a"]}"#), "{}", done.out);
}

#[test]
fn users_text_stays_text_in_an_answer() {
    let folder = Folder::new("select sym from Tick;");
    folder.write("events.jsonl", r#"{"@time":1,"@id":"\u001b[2J","sym":"\u001b[31m\u009b"}"#);
    let out = folder.run("why rules.epl events.jsonl", 0).out;
    assert!(out.contains("fired once") && !out.contains(['\u{1b}', '\u{9b}']), "{out:?}");
}
