//! The events that the rows of stream queries are made from. Those of patterns are in the differential test.

use std::io;

use followby::trace::Provenance;
use followby::{EngineOptions, Output, Progress, Replay};
use followby_formats::{Input, ReadOptions};
use followby_kernel::{Row, Sink};

const SCHEMAS: &str = "create schema A(k int, v int); create schema B(k int, v int);";
/// The ids are the positions.
const EVENTS: &str = "time,@type,k,v\n1,A,1,10\n2,A,2,20\n3,B,1,1\n4,A,1,30\n5,B,2,2\n6,A,1,40\n9,,,\n";

#[derive(Default)]
struct Origins(Vec<String>, Vec<String>);

impl Sink for Origins {
    fn row(&mut self, _: Row<'_>) {
        panic!("a row came with no provenance");
    }
}

impl Output for Origins {
    fn traced_row(&mut self, row: Row<'_>, provenance: &Provenance) {
        let ids = provenance.events.iter().map(ToString::to_string).collect::<Vec<_>>().join("+");
        self.0.push(format!("{}[{ids}]", if row.is_removed() { "-" } else { "" }));
    }

    fn warning(&mut self, text: &str) {
        self.1.push(text.to_owned());
    }

    fn pause(&mut self, _: Progress) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn origins(statements: &str, events: &str, horizon: usize) -> Origins {
    let program = followby_compiler::compile(&format!("{SCHEMAS}{statements}")).unwrap().program;
    let program = followby_compiler::traced(&program).unwrap();
    let (mut options, mut origins) = (EngineOptions::default(), Origins::default());
    (options.provenance, options.horizon) = (true, horizon);
    let replay = Replay::open(
        &program,
        vec![Input::from_stream("events.csv", io::Cursor::new(events.to_owned()))],
        &ReadOptions::default(),
    )
    .unwrap();
    replay.run(&options, &mut origins).unwrap();
    origins
}

#[test]
fn a_row_is_made_from_its_tuple_and_its_group() {
    let cases = [
        ("select irstream v from A#length(2)", "[1] [2] [4] -[1] [6] -[2]"),
        ("select count(*) from A", "[1] [1+2] [1+2+4] [1+2+4+6]"),
        ("select sum(v) from A#length(2)", "[1] [1+2] [2+4] [4+6]"),
        ("select k, sum(v) from A#length(3) group by k", "[1] [2] [1+4] [4+6]"),
        ("select v, sum(v) from A#length_batch(2)", "[1+2] [1+2] [4+6] [4+6]"),
        ("select count(*) from A#time(2 nsec)", "[1] [1+2] [2] [] [4] [] [6] []"),
        ("select irstream max(v) from B#length(1)", "-[] [3] -[3] [5]"),
        ("select average from A#length(2)#uni(v)", "[1] [1+2] [2+4] [4+6]"),
        ("select k, sum(v) from A group by k output last every 4 events order by k desc", "[2] [1+4+6]"),
        ("select distinct k from A#length_batch(4)", "[1] [2]"),
        ("select v from A#keepall output snapshot every 3 events", "[1] [2] [4]"),
        ("select a.v from A#keepall a, B#lastevent b where a.k = b.k", "[1+3] [3+4] [2+5]"),
        ("select a.v from A a unidirectional left outer join B#keepall b on a.k = b.k", "[1] [2] [3+4] [3+6]"),
        ("select count(*) from A#keepall a, B#keepall b where a.k = b.k", "[1+3] [1+3+4] [1+2+3+4+5] [1+2+3+4+5+6]"),
        ("select count(*) from pattern [every [2] A -> B]#length(1)", "[1+2+3]"),
        ("select (select sum(v) from A#keepall) from B", "[3] [5]"),
        ("create context C partition by k from A; context C select sum(v) from A", "[1] [2] [1+4] [1+4+6]"),
        ("insert into S select sum(v) as n from A#length(2); @name('q') select * from S#length(2) having sum(n) > 50", "[1+2+4] [2+4+6]"),
        ("on A insert into S select v where v > 25 insert into T select v; @name('q') select * from S", "[4] [6]"),
        ("create window W#length(2) as A; insert into W select * from A; @name('q') on B select sum(w.v) from W w", "[1+2+3] [2+4+5]"),
        (
            "create table T(k int primary key, v int); @name('q') select t.v from B b, T t where t.k = b.k;
             on A a merge T t where t.k = a.k when matched then update set v = t.v + a.v
             when not matched then insert select a.k as k, a.v as v; @name('r') on pattern [timer:interval(7 nsec)] select v from T",
            "[1+3] [2+5] [2] [1+4+6]",
        ),
    ];
    let wrong = |(statements, expected): &(&str, &str)| {
        let found = origins(statements, EVENTS, 100).0.join(" ");
        (found != *expected).then(|| format!("{statements}: {found}"))
    };
    assert_eq!(cases.iter().filter_map(wrong).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn beyond_the_horizon_a_position_is_still_known_and_a_lost_id_is_warned_of() {
    let rule = "select 1 from pattern [B(k = 1) -> B(k = 2)]";
    let events = |id: &str| format!("time,@type,@id,k\n1,B,{id},1\n{}1,B,,2\n", "1,A,,\n".repeat(2000));
    let Origins(rows, warnings) = origins(rule, &events(""), 10);
    assert!(rows == ["[1+2002]"] && !warnings.iter().any(|warning| warning.contains("horizon")), "{rows:?}");
    let Origins(rows, warnings) = origins(rule, &events("first"), 10);
    assert!(rows == ["[?+2002]"] && warnings.iter().any(|warning| warning.contains("raise --horizon")), "{rows:?}");
}
