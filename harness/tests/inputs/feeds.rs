//! The market feeds, on small files that the tests make.

mod capture;
mod databento;
mod fix;
mod iex;
mod itch;
mod lobster;

use followby_compiler::Compiler;
use followby_formats::{OnError, ReadOptions, feed_schemas};

pub use self::itch::itch_day;
use crate::{Seen, read_with};

const ORDERS: &str = "@name('o') select sym, kind, oid, price, qty, side from OrderEvent;";
const TOP: &str = "@name('o') select bid, bid_size, ask, ask_size from OrderEvent;";

/// A small day of each feed.
pub fn samples() -> [Vec<u8>; 7] {
    let lobster = lobster::LOBSTER.into();
    [itch_day().concat(), capture::pcap_day(), capture::pcapng_day(), iex::day(), databento::day(), fix::day(), lobster]
}

fn select(columns: &str, from: &str) -> String {
    format!("select {columns} from {from};")
}

/// Each row's columns, without its time or its brackets.
#[track_caller]
fn untimed(seen: &Seen) -> Vec<String> {
    assert_eq!(seen.error, None);
    seen.rows.iter().map(|row| row[row.find(',').unwrap() + 1..row.len() - 1].to_owned()).collect()
}

#[track_caller]
fn skipping(rules: &str, bytes: impl AsRef<[u8]>) -> Seen {
    read_with(rules, bytes, |options| options.on_error = OnError::Skip)
}

#[test]
fn every_field_of_every_type_can_be_named_without_quotes() {
    let schemas = feed_schemas();
    let columns =
        |ty: &followby_kernel::Schema| ty.fields.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
    let rules: String = schemas.iter().map(|schema| select(&columns(schema), &schema.name)).collect();
    let compiled = schemas.into_iter().fold(Compiler::new(), Compiler::schema).compile(&rules);
    assert_eq!(compiled.err().map(|errors| errors.render("rules", &rules, false)), None);
}

#[test]
fn damaged_feeds_give_rows_or_an_error_however_they_arrive() {
    let types =
        ["OrderEvent", "ItchAddOrderMpid", "IexAddOrder", "DbnMbo", "DbnStatistic", "FixMessage", "FixMarketDataEntry"];
    let rules: String = types.map(|ty| select("*", ty)).concat();
    let samples =
        [itch_day().concat(), capture::pcap_day(), capture::pcapng_day(), iex::day(), databento::day(), fix::day()];
    let program = crate::program(&rules);
    let mut random = fastrand::Rng::with_seed(2);
    let mut errors = 0;
    for round in 0..600 {
        let mut bytes = samples[round % samples.len()].clone();
        for _ in 0..random.usize(1..6) {
            let (at, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
            bytes[at] = [random.u8(..), bytes[from], 0, 0xFF][random.usize(..4)];
        }
        if random.u8(..8) == 0 {
            bytes.truncate(random.usize(..bytes.len()));
        }
        let mut options = ReadOptions::default();
        options.on_error = if random.bool() { OnError::Skip } else { OnError::Stop };
        let [whole, slow] = [usize::MAX, random.usize(1..9)]
            .map(|read_max| crate::replay_program(&program, vec![crate::stream(&bytes, read_max)], &options));
        assert_eq!((&whole.rows, &whole.error), (&slow.rows, &slow.error), "round {round}");
        assert!(whole.error.is_some() || whole.warnings == slow.warnings, "round {round}");
        errors += usize::from(whole.error.is_some());
    }
    assert!((60..450).contains(&errors), "{errors}");
}

#[test]
fn a_date_counts_from_midnight_in_new_york() {
    let rules = "@name('o') select oid from OrderEvent(kind = 'T');";
    let on = |date: &'static str| move |options: &mut ReadOptions| options.date = date.parse().ok();
    read_with(rules, lobster::LOBSTER, on("2012-06-21")).gives(&["[1340285400017459617,0]"]);
    read_with(rules, itch_day().concat(), on("2010-12-24")).gives(&["[1293166800000000010,0]"]);
    read_with(rules, lobster::LOBSTER, on("2262-04-11")).fails(0, "--date 2262-04-11 is outside the years");
}
