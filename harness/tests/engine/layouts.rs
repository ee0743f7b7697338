//! Any layout gives the rows that the native one does, however its records are fed.

use followby_kernel::{ByteOrder, Encoding, Engine, Isa, Layout, Nulls, Place, Program, Records, SetupError, Type};

use crate::wire::{self, Event, ORDERS, Raw};
use crate::{Rows, SECOND, available_isas, compile};

const EVENTS: usize = 150;
/// Around the width of a vector, and of a block.
const BATCH_LENS: [usize; 14] = [2, 7, 8, 9, 15, 16, 17, 56, 63, 64, 65, 72, 129, EVENTS];

/// Programs on `T(x)`. The first sees every value. The others reject most, which is what the vector code is for.
fn programs(ty: Type, tests: &[&str]) -> Vec<Program> {
    let program = |rules: String| compile(&format!("create schema T(x {ty}); {rules}"));
    let filter = |test: &&str| format!("@name(\"{test}\") select x from T({test});");
    let echo = "@name('all') select x from T;
        @name('again') select a.x as x from pattern [every a=T -> T(x = a.x) where timer:within(9 nsec)];";
    let mut programs = vec![program(echo.to_owned())];
    programs.extend(tests.chunks(2).map(|tests| program(tests.iter().map(filter).collect())));
    programs
}

/// Feeds `count` records in calls of `len`, and gives the rows and the count of late events.
fn play<'a>(mut engine: Engine, count: usize, len: usize, slice: impl Fn(usize, usize) -> Records<'a>) -> (Rows, u64) {
    let (ty, mut rows) = (engine.program().event_type("T").unwrap(), Rows::default());
    for start in (0..count).step_by(len) {
        let records = slice(start, count.min(start + len));
        let pushed =
            if len == 1 { engine.push(ty, records, &mut rows) } else { engine.push_batch(ty, records, &mut rows) };
        pushed.unwrap();
    }
    assert_eq!(engine.counters().events, count as u64);
    (rows, engine.counters().late_events)
}

/// Gives the number of rows.
fn compare(program: &Program, layout: &Layout, events: &[Event], lens: &[usize]) -> usize {
    let ty = program.event_type("T").unwrap();
    let (native, bytes) = (wire::native(program.schema(ty), layout, events), wire::encode(layout, events));
    let plain = Engine::builder(program).isa(Isa::Scalar).build().unwrap();
    let (expected, expected_late) = play(plain, events.len(), 1, |start, end| native.slice(start..end));
    let batched = available_isas().flat_map(|isa| lens.iter().map(move |&len| (isa, len)));
    for (isa, len) in batched.chain([(Isa::best(), 1)]) {
        let engine = Engine::builder(program).isa(isa).layout(ty, layout.clone()).build().unwrap();
        let (rows, late) =
            play(engine, events.len(), len, |start, end| bytes[start * layout.size..end * layout.size].into());
        rows.must_equal(&expected, format_args!("{isa}, {len} a call, {layout:?}"));
        assert_eq!(late, expected_late, "{isa}, {len} a call, {layout:?}");
    }
    expected.0.len()
}

/// Tries the field at each end of a record and inside it, with each kind of null. The batch lengths take turns.
fn check_field(programs: &[Program], encoding: Encoding, sentinel: u64, values: &[Raw]) {
    let width = wire::width(encoding);
    let time = |offset| Place::new(offset, Encoding::I64);
    let shapes = [
        (width + 8, time(width), 0, Nulls::Never),
        (width + 8, time(0), 8, Nulls::Never),
        (width + 21, time(width + 13), 9, Nulls::Sentinel(sentinel)),
        (width + 20, time(1), 11, Nulls::PresenceBit { offset: width + 19, bit: 7 }),
        (width + 10, time(width + 2), 1, Nulls::Sentinel(sentinel)),
        (width + 10, time(0), 9, Nulls::Never),
        (width, Place::ABSENT, 0, Nulls::Never),
        (width + 1, Place::ABSENT, 1, Nulls::PresenceBit { offset: 0, bit: 2 }),
    ];
    let mut random = fastrand::Rng::with_seed(width as u64 + values.len() as u64);
    for (size, time, offset, nulls) in shapes {
        let layout = Layout::new(size, time, [Place::new(offset, encoding).with_nulls(nulls)]);
        let event = |index: i64| {
            let is_null = nulls != Nulls::Never && random.u8(0..6) == 0;
            let value = if is_null { Raw::Null } else { values[random.usize(..values.len())] };
            (if time == Place::ABSENT { 0 } else { index / 2 * 3 }, vec![value])
        };
        let events: Vec<Event> = (0..EVENTS as i64).map(event).collect();
        let compared =
            |program| compare(program, &layout, &events, &[BATCH_LENS[random.usize(..BATCH_LENS.len())], EVENTS]);
        assert!(programs.iter().map(compared).sum::<usize>() > EVENTS);
    }
}

/// The extremes that fit, and a number that is not among them.
fn whole_numbers(width: u8, signed: bool, ceiling: i128) -> (Vec<Raw>, u64) {
    let span = 1_i128 << (8 * width);
    let range = if signed { -span / 2..span / 2 } else { 0..span.min(ceiling) };
    let near = [range.start, range.start + 1, range.end - 1, range.end - 2, span / 2, span / 2 - 1];
    let values = near.into_iter().chain([-129, -128, -2, -1, 0, 1, 2, 100, 127, 128, 255, 256, 65_536, 1 << 31]);
    (values.filter(|value| range.contains(value)).map(Raw::Whole).collect(), (span - 3) as u64)
}

fn whole_forms() -> impl Iterator<Item = (u8, bool, ByteOrder)> {
    (1..=8)
        .flat_map(|width| [true, false].into_iter().flat_map(move |signed| ORDERS.map(|order| (width, signed, order))))
}

#[test]
fn longs_of_every_width_sign_and_order() {
    let tests = ["x < -128", "x between 100 and 128", "x >= 2147483648L", "x in (-1, 0, 255)", "x > 127", "x = 1"];
    let programs = programs(Type::Long, &tests);
    for (width, signed, order) in whole_forms() {
        let (values, sentinel) = whole_numbers(width, signed, 1 << 63);
        check_field(&programs, Encoding::Integer { width, signed, order }, sentinel, &values);
    }
}

#[test]
fn ints_of_every_width_that_fits() {
    let programs = programs(Type::Int, &["x <= -2", "x = 2147483647", "x != 0", "x > 126.5"]);
    for (width, signed, order) in whole_forms().filter(|&(width, signed, _)| width < 4 || width == 4 && signed) {
        let (values, sentinel) = whole_numbers(width, signed, 1 << 31);
        check_field(&programs, Encoding::Integer { width, signed, order }, sentinel, &values);
    }
}

#[test]
fn any_number_but_zero_is_true() {
    let mut programs = programs(Type::Bool, &["x"]);
    programs.extend(self::programs(Type::Bool, &["x = false"]).pop());
    for (width, signed, order) in whole_forms().filter(|&(width, ..)| [1, 3, 8].contains(&width)) {
        let (values, sentinel) = whole_numbers(width, signed, 1 << 64);
        check_field(&programs, Encoding::Integer { width, signed, order }, sentinel, &values);
    }
}

#[test]
fn decimals_of_every_width_sign_and_order() {
    let programs =
        programs(Type::Double, &["x < 0", "x in (1.27, 0.0255)", "x != 0.0", "x >= 1e11", "x > 1.28", "x = -1.29"]);
    for (width, signed, order) in whole_forms() {
        let (mut values, sentinel) = whole_numbers(width, signed, 1 << 64);
        if width >= 7 {
            let large = [999_999_999_999_999, 10_i128.pow(15), 12_345_678_901_234_500, -9_999_999_999_999_990];
            values.retain(|value| matches!(value, Raw::Whole(whole) if whole.abs() < 1 << 32));
            values.extend(large.into_iter().filter(|&whole| signed || whole > 0).map(Raw::Whole));
        }
        let decimals = [0, 2, 4, 18][usize::from(width) % 4];
        check_field(&programs, Encoding::Decimal { width, signed, order, decimals }, sentinel, &values);
    }
}

const ODD_NAN: f64 = f64::from_bits(0x7FF0_0000_0000_0001);
const REALS: [f64; 8] = [0.0, 0.1, 1.5, 5e-324, f64::MAX, f64::INFINITY, f64::NAN, ODD_NAN];

#[test]
fn floats_with_nan_of_either_sign_and_both_zeros() {
    let tests =
        ["x > 0", "x = 0.0", "x < 0", "x = -0.0", "x != 1.5", "x >= 1e308", "x between -0.1 and 0.0", "x <= -1e308"];
    let programs = programs(Type::Double, &tests);
    let values: Vec<Raw> = REALS.into_iter().flat_map(|real| [real, -real]).map(Raw::Real).collect();
    for (width, order) in [4, 8].into_iter().flat_map(|width| ORDERS.map(|order| (width, order))) {
        check_field(&programs, Encoding::Float { width, order }, 0x1234_5678, &values);
    }
}

#[test]
fn nan_passes_no_bound_and_the_zeros_differ_only_under_equals() {
    let layout = Layout::new(8, Place::ABSENT, [Place::new(0, Encoding::F64)]);
    let values = [f64::NAN, -f64::NAN, ODD_NAN, -ODD_NAN, 0.0, -0.0, -0.0, 1.0];
    let events: Vec<Event> = values.repeat(16).into_iter().map(|real| (0, vec![Raw::Real(real)])).collect();
    for (test, passing) in [("x > 0", 1), ("x < 0", 0), ("x >= 0.0", 4), ("x = 0.0", 1), ("x != 1.0", 7)] {
        let program = &programs(Type::Double, &[test])[1];
        assert_eq!(compare(program, &layout, &events, &BATCH_LENS), 16 * passing, "{test}");
    }
}

#[test]
fn padded_text_short_and_long() {
    let mut programs = programs(Type::Text, &["x = 'A'", "x in ('ABCDEFGH', 'ABCDEFGHI')", "x > 'AB'", "x like '%é'"]);
    for test in ["x = 'ABCDEFGH'", "x != 'ABCDEFGH'", "x not in ('A', 'B', 'é')", "x in ('A ', ' A', 'ABCDEFG', 'é')"]
    {
        programs.extend(self::programs(Type::Text, &[test]).pop());
    }
    let texts = ["A", "B", " A", "A\0B", "é", "ABCDEFG", "ABCDEFGH", "ABCDEFé", "ABCDEFGHI", "ABCDEFGHIJKLMNOPQ😀"];
    for (width, pad) in [1, 2, 4, 7, 8, 9, 21].into_iter().flat_map(|width| [(width, b' '), (width, 0)]) {
        let values: Vec<Raw> = texts.into_iter().filter(|text| text.len() <= width.into()).map(Raw::Text).collect();
        check_field(&programs, Encoding::PaddedText { width, pad }, 0, &values);
    }
}

#[test]
fn text_that_is_all_padding_is_empty_unless_it_stands_for_null() {
    let layout = Layout::new(3, Place::ABSENT, [Place::new(0, Encoding::PaddedText { width: 3, pad: b' ' })]);
    assert_eq!(compare(&programs(Type::Text, &["x = ''"])[1], &layout, &[(0, vec![Raw::Text("")])], &[]), 1);
}

#[test]
fn an_absent_field_is_null() {
    let layout = Layout::new(8, Place::new(0, Encoding::I64), [Place::ABSENT]);
    let events: Vec<Event> = (0..EVENTS as i64).map(|time| (time, vec![Raw::Null])).collect();
    let counts = programs(Type::Long, &["x = 0", "x != 0", "x is null"]);
    let counts: Vec<_> = counts.iter().map(|program| compare(program, &layout, &events, &BATCH_LENS)).collect();
    assert_eq!(counts, [EVENTS, 0, EVENTS]);
}

/// Each stream crosses the point where the top bit of the time changes, and one event goes back over it.
#[test]
fn times_of_every_width_sign_and_order() {
    let program = compile(
        "create schema T(x long);
         @name('q') select a.x as x from pattern [every a=T(x = 1) -> timer:interval(2 nsec)];",
    );
    for (width, signed, order) in whole_forms() {
        let middle = if signed || width == 8 { 0 } else { 1_i64 << (8 * width - 1) };
        let shapes = [(8, 0), (1, 9)].map(|(time, x)| {
            let time = Place::new(time, Encoding::Integer { width, signed, order });
            Layout::new(17, time, [Place::new(x, Encoding::I64)])
        });
        let streams = [(-75, 0), (-75, 76), (-75, 128), (0, 70), (0, 127)];
        for (layout, (first, late)) in shapes.iter().flat_map(|layout| streams.map(|stream| (layout.clone(), stream))) {
            let time = |index: i64| if index == late && late > 0 { -3 } else { (first + index).min(120) };
            let floor = if signed { i64::MIN } else { 0 };
            let event = |index| ((middle + time(index)).max(floor), vec![Raw::Whole((index % 3).into())]);
            let events: Vec<Event> = (0..EVENTS as i64).map(event).collect();
            assert!(compare(&program, &layout, &events, &[8, 64, EVENTS]) > 0);
            // With nothing in order after it, only the late event's own time can give it away.
            let stuck: Vec<Event> = (0..EVENTS as i64).map(|index| event(index.min(late))).collect();
            compare(&program, &layout, &stuck, &[8, 64, EVENTS]);
        }
    }
}

#[test]
fn a_time_counts_any_unit_from_any_origin_until_it_is_out_of_range() {
    const MIDNIGHT: i64 = 1_700_006_400 * SECOND;
    let program = &programs(Type::Long, &["x = 1"])[1];
    let ty = program.event_type("T").unwrap();
    let last = (i64::MAX - MIDNIGHT) / 1000;
    let events: Vec<Event> =
        (0..128).map(|index| (last - 99 + index, vec![Raw::Whole((index == 99).into())])).collect();
    // The sieve passes over a batch of seven.
    let ways = available_isas().flat_map(|isa| ORDERS.map(|order| [7, 128].map(|len| (isa, order, len))));
    for (isa, order, len) in ways.flatten() {
        let layout = Layout::new(16, Place::new(0, Encoding::signed(8, order)), [Place::new(8, Encoding::I64)]);
        let bytes = wire::encode(&layout, &events);
        let layout = layout.with_time_unit(1000).with_time_origin(MIDNIGHT);
        let (mut engine, mut rows) =
            (Engine::builder(program).isa(isa).layout(ty, layout).build().unwrap(), Rows::default());
        let error = bytes.chunks(16 * len).find_map(|batch| engine.push_batch(ty, batch, &mut rows).err()).unwrap();
        assert_eq!(error.to_string(), "the time of a record cannot be read: its value is too large for a `long`");
        assert_eq!(rows.0, [format!("x = 1 at {}: [Long(1)]", MIDNIGHT + last * 1000)]);
        assert_eq!(engine.counters().events, 101);
    }
}

#[test]
fn a_wire_message_in_batches_of_every_length() {
    let program = compile(
        "create schema T(sym string, buy boolean, price double, qty int, oid long);
         @name('q') select * from pattern [
            every a=T(buy, qty > 300) -> b=T(qty <= 100, sym = a.sym, price > a.price) where timer:within(90 nsec)];",
    );
    let whole = |offset, width| Place::new(offset, Encoding::unsigned(width, ByteOrder::Big));
    let price = Place::new(32, Encoding::Decimal { width: 4, signed: false, order: ByteOrder::Big, decimals: 4 });
    let sym = Place::new(24, Encoding::PaddedText { width: 8, pad: b' ' });
    let layout = Layout::new(37, whole(5, 6), [sym, whole(19, 1), price, whole(20, 3), whole(11, 8)]);
    let mut random = fastrand::Rng::with_seed(2);
    let event = |oid: i64| {
        let numbers = [random.i128(0..2), random.i128(9000..9100), 100 * random.i128(0..6), oid.into()];
        let sym = Raw::Text(["IBM", "SUN", "ABCDEFGH"][random.usize(0..3)]);
        (oid + random.i64(0..100) / 97 * 3, [sym].into_iter().chain(numbers.map(Raw::Whole)).collect())
    };
    let events: Vec<Event> = (0..300).map(event).collect();
    assert!(compare(&program, &layout, &events, &(2..=136).collect::<Vec<_>>()) > 10);
}

/// Native code reads a wire field anew at each use, in the midst of its other work.
#[test]
fn each_kind_of_rule_reads_a_wire_message_in_place() {
    let rules = [
        "select a.oid, b.oid from pattern [every a=T(buy) -> b=T(sym = a.sym, price > a.price * size)]",
        "select a.sym from pattern [every a=T(qty = 0) -> (timer:interval(9 nsec) and not T(sym = a.sym, buy))]",
        "select b.size from pattern [every a=T(qty > 300) -> b=T(price < a.price - 0.001, size > a.size)]",
        "select sym, sum(price * qty) / sum(qty), max(size), count(*) from T#length(5) group by sym",
        "select sum(qty), min(price) from T(sym in ('IBM', 'é'))#time(7 nsec)",
        "select sym || '!', qty % 7, price - size from T(sym like 'S%' or price / size > 0.9)",
        "select * from T match_recognize (partition by sym measures A.price as a, B.oid as b pattern (A B)
            define A as A.buy, B as B.price < prev(B.price))",
    ];
    let whole = |offset, width| Place::new(offset, Encoding::unsigned(width, ByteOrder::Big));
    let price = Place::new(32, Encoding::Decimal { width: 4, signed: true, order: ByteOrder::Big, decimals: 4 });
    let sym = Place::new(24, Encoding::PaddedText { width: 8, pad: b' ' });
    let size = Place::new(0, Encoding::Float { width: 4, order: ByteOrder::Big });
    let qty = whole(20, 3).with_nulls(Nulls::Sentinel(7));
    let layout = Layout::new(37, whole(5, 6), [sym, whole(19, 1), price, qty, whole(11, 8), size]);
    let mut random = fastrand::Rng::with_seed(3);
    let event = |oid: i64| {
        let sym = Raw::Text(["IBM", "SUN", "ABCDEFGH", "", "IBM", "SUN", "é"][random.usize(0..7)]);
        let qty = if random.u8(0..20) == 0 { Raw::Null } else { Raw::Whole(100 * random.i128(0..6)) };
        let size = Raw::Real([0.5, 1.0, 1.0, 1.5, 2.0, f64::NAN][random.usize(0..6)]);
        let [buy, price, oid_value] = [random.i128(0..3), random.i128(9000..9100), oid.into()].map(Raw::Whole);
        (oid + random.i64(0..100) / 97 * 3, vec![sym, buy, price, qty, oid_value, size])
    };
    let events: Vec<Event> = (0..400).map(event).collect();
    for rules in rules.map(str::to_owned).into_iter().chain([rules.join(";")]) {
        let schema = "create schema T(sym string, buy boolean, price double, qty int, oid long, size double)";
        assert!(compare(&compile(&format!("{schema}; {rules};")), &layout, &events, &[7, 64, 400]) > 10, "{rules}");
    }
}

#[test]
fn a_malformed_field_is_a_fault_in_a_record_that_wakes_no_rule() {
    let program = compile("create schema T(x long, sym string); select sym from T(x = 1);");
    let (ty, sym) = (program.event_type("T").unwrap(), Encoding::PaddedText { width: 4, pad: b' ' });
    let layout = Layout::new(12, Place::ABSENT, [Place::new(0, Encoding::I64), Place::new(8, sym)]);
    let mut bytes = wire::encode(&layout, &vec![(0, vec![Raw::Whole(0), Raw::Text("A")]); EVENTS]);
    bytes[100 * 12 + 9] = 0xFF;
    for (isa, len) in available_isas().flat_map(|isa| [1, 7, EVENTS].map(|len| (isa, len))) {
        let mut engine = Engine::builder(&program).isa(isa).layout(ty, layout.clone()).build().unwrap();
        let push = |records: &[u8]| match len {
            1 => engine.push(ty, records, &mut Rows::default()).err(),
            _ => engine.push_batch(ty, records, &mut Rows::default()).err(),
        };
        let error = bytes.chunks(12 * len).find_map(push).unwrap();
        assert!(error.to_string().contains("its text is not UTF-8"), "{error}");
        assert_eq!(engine.events(), 101, "{isa}, {len} a call");
    }
}

#[test]
fn a_bad_layout_is_refused_with_its_cause() {
    let (time, at) = (Place::new(0, Encoding::I64), |encoding| Place::new(8, encoding));
    let order = ByteOrder::Little;
    let integer = |width, signed| at(Encoding::Integer { width, signed, order });
    let bit = |offset, bit| at(Encoding::I32).with_nulls(Nulls::PresenceBit { offset, bit });
    let one = |place| Layout::new(24, time, [place]);
    let cases = [
        (Type::Long, Layout::new(0, Place::ABSENT, [Place::ABSENT]), "a record cannot be 0 bytes long"),
        (Type::Long, Layout::new(usize::MAX, time, [at(Encoding::I64)]), "bytes long"),
        (Type::Long, Layout::new(16, time, []), "it places 0 fields of 1"),
        (Type::Long, Layout::new(15, time, [at(Encoding::I64)]), "field `x`: it runs past the end of the 15-byte"),
        (Type::Long, one(Place::new(usize::MAX, Encoding::I64)), "past the end"),
        (Type::Long, Layout::new(7, time, [Place::ABSENT]), "the time: it runs past the end"),
        (Type::Long, Layout::new(16, at(Encoding::F64), [time]), "the time: Float"),
        (Type::Long, Layout::new(16, time.with_nulls(Nulls::Sentinel(0)), [time]), "the time cannot be null"),
        (Type::Long, one(integer(8, true)).with_time_unit(0), "the time cannot count in units of 0 ns"),
        (Type::Long, one(integer(1, true).with_nulls(Nulls::Sentinel(256))), "its null, 0x100, doesn't fit in 1 bytes"),
        (Type::Long, one(integer(0, true)), "cannot be read as long"),
        (Type::Long, one(integer(9, true)), "cannot be read as long"),
        (Type::Int, one(integer(4, false)), "cannot be read as int"),
        (Type::Int, one(bit(24, 0)), "its presence bit lies outside"),
        (Type::Int, one(bit(23, 8)), "its presence bit lies outside"),
        (Type::Double, one(integer(8, true)), "cannot be read as double"),
        (Type::Double, one(at(Encoding::Float { width: 2, order })), "cannot be read as double"),
        (Type::Double, one(at(Encoding::Decimal { width: 8, signed: true, order, decimals: 19 })), "as double"),
        (Type::Text, one(at(Encoding::PaddedText { width: 0, pad: 0 })), "cannot be read as string"),
        (Type::Bool, one(at(Encoding::TextWord)), "cannot be read as boolean"),
    ];
    for (ty, layout, cause) in cases {
        let program = &programs(ty, &[])[0];
        let error = Engine::builder(program).layout(program.event_type("T").unwrap(), layout).build().unwrap_err();
        assert!(matches!(&error, SetupError::Layout { event_type, .. } if event_type == "T"), "{error:?}");
        assert!(error.to_string().contains(cause), "expected {cause:?} in {error}");
    }
}
