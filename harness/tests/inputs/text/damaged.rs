use followby_formats::{OnError, ReadOptions};

use crate::{TICKS, replay, stream};

#[test]
fn damaged_text_gives_rows_or_an_error_however_it_arrives() {
    let samples = [
        "sep=;\r\nTitle\r\nDate;Time;Sym;Price;Qty\r\n;;;€;-\r\n1/2/24;9:30 AM;é;1,234;1.200\r\n13/2/24;9:31:00.5;\"b\";(2,5);7\r\nTotal;;;3;8\r\n(2 rows)",
        "IBM 1.5 100 1 true 20240131 09:30:00.29\nIBM 2.5 7 -1 no 20240131 09:30:01.290\n",
        "[\n{\"ts\":\"Wed, 31 Jan 2024 09:30:00 -0500\",\n\"qty\":\"1\"},{\"sym\":7,\"x\":{\"y\":[1]}}]",
        "start\n[1618677818.25] {\"qty\":1}\n2024-01-31T09:30:00Z[UTC]: {\"price\":\"1e3\"}\n",
        "<?xml version='1.0'?><a><h/><T time='Wed Jan 31 09:30:00 EST 2024'><sym>é&amp;<![CDATA[x]]></sym><qty u='1'>1</qty></T><!--c--><T time='1'/></a>",
    ];
    let rounds = std::env::var("FOLLOWBY_CASES").map_or(300, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let mut errors = 0;
    for round in 0..rounds {
        let mut bytes = samples[round % samples.len()].as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let (at, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
            match random.u8(..4) {
                0 => bytes[at] = random.u8(..),
                1 => bytes[at] = bytes[from],
                2 => bytes.insert(at, bytes[from]),
                _ => drop(bytes.remove(at)),
            }
        }
        let mut options = ReadOptions::default();
        options.on_error = if random.bool() { OnError::Skip } else { OnError::Stop };
        let shown = String::from_utf8_lossy(&bytes);
        let [whole, slow] = [usize::MAX, 1].map(|len| replay(TICKS, vec![stream(&bytes, len)], &options));
        assert_eq!((&whole.rows, &whole.error), (&slow.rows, &slow.error), "{shown:?}");
        errors += usize::from(whole.error.is_some());
        let [whole, slow] = [usize::MAX, 1].map(|len| stream(&bytes, len).schemas(&options).ok());
        assert_eq!(whole, slow, "{shown:?}");
    }
    assert!((rounds / 10..rounds * 9 / 10).contains(&errors), "{errors}");
}
