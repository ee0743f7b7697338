//! Prices with implied decimals compare as the decimal numbers do, or are refused.

use std::cmp::Ordering;

use followby_kernel::{ByteOrder, Encoding, Engine, EventType, Layout, Place, Row, Value};

use crate::{Rows, available_isas, compile};

fn price(offset: usize, decimals: u8) -> Place {
    Place::new(offset, Encoding::Decimal { width: 8, signed: true, order: ByteOrder::Little, decimals })
}

/// Records of two prices, `a` and `b`.
fn engine(rules: &str, decimals: [u8; 2]) -> (followby_kernel::EngineBuilder, EventType) {
    let program = compile(&format!("create schema T(a double, b double); {rules}"));
    let ty = program.event_type("T").unwrap();
    let layout = Layout::new(16, Place::ABSENT, [price(0, decimals[0]), price(8, decimals[1])]);
    (Engine::builder(&program).layout(ty, layout), ty)
}

#[test]
fn a_price_is_the_double_that_its_digits_parse_to() {
    let mut random = fastrand::Rng::with_seed(4);
    for decimals in 0..=18 {
        let (builder, ty) = engine("select a from T;", [decimals, 0]);
        let mut engine = builder.build().unwrap();
        for _ in 0..400 {
            let digits = random.i64(-922_337_203_685_477..=922_337_203_685_477) >> (random.u8(0..3) * 20);
            let mantissa = digits * 10_i64.pow(random.u32(0..5));
            let mut found = None;
            let mut sink = |row: Row<'_>| found = if let Value::Double(a) = row.get(0) { Some(a) } else { None };
            engine.push(ty, bytemuck::bytes_of(&[mantissa, 0]), &mut sink).unwrap();
            assert_eq!(found, format!("{mantissa}e-{decimals}").parse().ok(), "{mantissa}e-{decimals}");
        }
    }
}

#[test]
fn prices_of_two_scales_compare_as_their_digits_do() {
    let rules = "@name('Less') select a from T(a < b); @name('Equal') select a from T(a = b);
        @name('Greater') select a from T(a > b);";
    let (builder, ty) = engine(rules, [5, 9]);
    let (mut engine, mut random) = (builder.build().unwrap(), fastrand::Rng::with_seed(5));
    for _ in 0..3000 {
        // At nine decimals, each is past 2^53.
        let a = random.i64(100_000_000_000_000..900_000_000_000_000);
        let b = a + random.i64(-1..=1);
        let mut rules = Vec::new();
        let mut sink = |row: Row<'_>| rules.push(row.info().name.clone());
        engine.push(ty, bytemuck::bytes_of(&[a, b * 10_000]), &mut sink).unwrap();
        assert_eq!(rules, [format!("{:?}", a.cmp(&b))], "{a} and {b}");
    }
}

#[test]
fn a_constant_picks_out_its_own_price_and_not_the_next_tick() {
    for (constant, decimals, mantissa, tick) in [
        ("0.3", 4, 3000_i64, 1),
        ("-1.1", 9, -1_100_000_000, 1),
        ("999999.999999998", 9, 999_999_999_999_998, 1),
        ("1234567890.12345", 9, 1_234_567_890_123_450_000, 10_000),
    ] {
        let records: Vec<[i64; 2]> = (0..64).map(|index| [mantissa + (index % 3 - 1) * tick, 0]).collect();
        for (test, order) in [("<", Ordering::Less), ("=", Ordering::Equal), (">", Ordering::Greater)] {
            for isa in available_isas() {
                let (builder, ty) = engine(&format!("select a from T(a {test} {constant});"), [decimals, 0]);
                let (mut engine, mut rows) = (builder.isa(isa).build().unwrap(), Rows::default());
                engine.push_batch(ty, bytemuck::cast_slice(&records), &mut rows).unwrap();
                let expected = records.iter().filter(|record| record[0].cmp(&mantissa) == order).count();
                assert_eq!(rows.0.len(), expected, "a {test} {constant}, {isa}");
            }
        }
    }
}

#[test]
fn a_price_that_could_pass_for_another_is_refused_even_if_no_rule_wants_it() {
    for (isa, field) in available_isas().flat_map(|isa| [(isa, 0), (isa, 1)]) {
        for mantissa in [1_000_000_000_000_001, (1 << 53) + 1, -(1 << 53) - 1, i64::MAX, i64::MIN] {
            let (builder, ty) = engine("select b from T(a = 7.0);", [9, 9]);
            let mut engine = builder.isa(isa).build().unwrap();
            let mut records = [[1_i64; 2]; 64];
            records[40][field] = mantissa;
            let error = engine.push_batch(ty, bytemuck::cast_slice(&records), &mut Rows::default()).unwrap_err();
            assert!(
                error
                    .to_string()
                    .contains(&format!("field {field} of a record cannot be read: it has more than the 15"))
            );
            assert_eq!(engine.counters().events, 41);
        }
    }
}

#[test]
fn a_mantissa_read_as_a_long_keeps_every_digit() {
    let program = compile("create schema T(a long); @name('q') select a from T(a = 9007199254740993);");
    let ty = program.event_type("T").unwrap();
    let layout = Layout::new(8, Place::ABSENT, [Place::new(0, Encoding::I64)]);
    let (mut engine, mut rows) = (Engine::builder(&program).layout(ty, layout).build().unwrap(), Rows::default());
    engine.push_batch(ty, bytemuck::bytes_of(&[0, 1, 2].map(|ticks| (1_i64 << 53) + ticks)), &mut rows).unwrap();
    assert_eq!(rows.0, ["q at 0: [Long(9007199254740993)]"]);
}
