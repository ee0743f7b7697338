use followby_formats::ReadOptions;

use crate::{replay, stream};

const RULES: &str = "create schema A(n long); create schema B(n long);
    @name('a') select n from A; @name('b') select n from B;";

#[test]
fn inputs_merge_by_time_and_the_earlier_input_wins_a_tie() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..40 {
        // Each file is a list of lines: a time, and a number unless the line only moves the clock.
        let mut numbers = 0..;
        let mut files: Vec<Vec<(i64, Option<i64>)>> = vec![Vec::new(); random.usize(1..5)];
        for file in &mut files {
            let mut time = 0;
            for _ in 0..random.usize(..if round % 8 == 0 { 6000 } else { 40 }) {
                time += random.i64(-1..4);
                file.push((time, numbers.next().filter(|_| random.u8(..4) > 0)));
            }
        }
        let inputs = files.iter().enumerate().map(|(index, file)| {
            let line =
                |&(time, n): &(i64, Option<i64>)| match (index % 2, n.map(|n| (["A", "B"][n as usize / 5 % 2], n))) {
                    (0, Some((ty, n))) => format!("{{\"@type\":\"{ty}\",\"@time\":{time},\"n\":{n}}}\n"),
                    (0, None) => format!("{{\"@time\":{time}}}\n"),
                    (_, Some((ty, n))) => format!("{ty},{time},{n}\n"),
                    (_, None) => format!(",{time},\n"),
                };
            let header = if index % 2 == 0 { "" } else { "@type,@time,n\n" };
            stream(header.to_owned() + &file.iter().map(line).collect::<String>(), 1 << random.u8(..20))
        });
        let seen = replay(RULES, inputs.collect(), &ReadOptions::default());

        let (mut expected, mut clock) = (Vec::new(), i64::MIN);
        while let Some(file) = files.iter_mut().filter(|file| !file.is_empty()).min_by_key(|file| file[0].0) {
            let (time, n) = file.remove(0);
            clock = clock.max(time);
            expected.extend(n.map(|n| format!("[{clock},{n}]")));
        }
        assert_eq!((seen.error, seen.rows), (None, expected), "round {round}");
    }
}

#[test]
fn a_bad_input_stops_the_merge_at_its_last_good_line() {
    let inputs = ["@type,time,n\nA,1,1\nA,3,3\nA,9,9\n", "@type,time,n\nB,2,2\nB,4,4\nB,5,x\n"];
    replay(RULES, inputs.map(|text| stream(text, usize::MAX)).into(), &ReadOptions::default()).fails(4, "line 4");
}

#[test]
fn a_warning_comes_before_the_fault_that_follows_it() {
    let seen = super::read("create schema T(n long, gone int); select * from T;", "time,n\n1,x\n");
    seen.warns("`gone`");
    seen.fails(0, "line 2");
}
