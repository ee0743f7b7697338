//! Arbitrary bytes as CSV, JSON Lines or XML, with declared types and with inferred ones.
//!
//! Beside not panicking: the events and the fault are the same however the bytes arrive and however they are cut for
//! threads; the engine takes every record; and what `convert` writes reads back as the same events.
//!
//! The last two bytes of an input pick the types and the options, so that any file is a seed.

use std::sync::Arc;

use followby_formats::{Catalog, DateOrder, DecimalMark, OnError, OutputFormat, ReadOptions};

use crate::readers::{RULES, convert, pipe, replay};
use crate::show;

const WHOLE: usize = usize::MAX;

fn options(choice: u8) -> ReadOptions {
    let mut options = ReadOptions::default();
    options.on_error = if choice.is_multiple_of(2) { OnError::Stop } else { OnError::Skip };
    match choice / 2 % 32 {
        20 => options.event_type = Some("Tick".to_owned()),
        21 => options.time_column = Some("qty".to_owned()),
        22 => options.time_column = Some("1,2".to_owned()),
        23 => options.time_unit = "excel".parse().ok(),
        24 => (options.date, options.time_unit) = ("2024-03-10".parse().ok(), "ms".parse().ok()),
        25 => options.text.type_field = Some("best.venue".to_owned()),
        26 => options.text.columns = ["sym", "time", "", "price"].map(String::from).to_vec(),
        27 => options.text.elements = vec!["T".to_owned()],
        28 => options.text.separator = "space".parse().ok(),
        29 => options.text.decimal = Some(DecimalMark::Comma),
        30 => options.text.date_order = Some(DateOrder::MonthFirst),
        31 => options.text.encoding = "shift_jis".parse().ok(),
        _ => {}
    }
    options
}

pub fn run(input: &[u8]) {
    let [ref bytes @ .., way, choice] = *input else { return };
    let (options, drip) = (options(choice), [1, 7, 23, 64][usize::from(way / 8 % 4)]);
    show(|| format!("{:?}\n{options:?}\ntypes {}, {drip} bytes at a time", String::from_utf8_lossy(bytes), way % 8));
    let catalog = match RULES.get(usize::from(way % 8)) {
        Some(rules) => {
            assert!(replay(pipe(bytes, WHOLE), rules, &options));
            rules.1.clone()
        }
        None => {
            let [whole, dripped] = [WHOLE, drip].map(|len| pipe(bytes, len).schemas(&options).ok());
            assert_eq!(whole, dripped);
            let Some(schemas) = whole else { return };
            Arc::new(Catalog::fitting(schemas))
        }
    };
    let as_lines = |bytes: &[u8], len, options: &ReadOptions, in_stretches| {
        let (lines, fault) = convert(pipe(bytes, len), &catalog, options, in_stretches, OutputFormat::JsonLines);
        (String::from_utf8(lines).unwrap(), fault)
    };
    let whole = as_lines(bytes, WHOLE, &options, false);
    assert_eq!(whole, as_lines(bytes, drip, &options, way / 32 % 2 == 1));
    let written = match way / 64 {
        0 => whole.0.clone().into_bytes(),
        1 => convert(pipe(bytes, WHOLE), &catalog, &options, false, OutputFormat::Tape).0,
        _ => return,
    };
    assert_eq!(as_lines(&written, WHOLE, &ReadOptions::default(), false), (whole.0, None));
}
