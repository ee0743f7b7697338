//! `#[repr(C)]` structs as records.

use std::mem::offset_of;

use bytemuck::NoUninit;
use followby_kernel::{Engine, Layout, Place, Record, Schema, Type, record};

use crate::{Rows, available_isas, compile};

#[repr(C)]
#[derive(Clone, Copy, NoUninit)]
struct Order {
    micros: u64,
    sym: [u8; 12],
    qty: u32,
    price: i64,
    score: f32,
    flags: u16,
    r#type: u8,
    is_buy: bool,
}

record!(Order {
    micros.time_in(1000),
    sym.null_if_blank(),
    qty,
    price.null_if(i64::MIN).decimals(2),
    score.present_if(offset_of!(Order, flags), 9),
    r#type.padded_with(b' '),
    is_buy.named("buy"),
});

const ORDER: Order = Order {
    micros: 7,
    sym: *b"BRK.A-LONGER",
    qty: u32::MAX,
    price: 1999,
    score: 0.5,
    flags: 1 << 9,
    r#type: b'L',
    is_buy: true,
};

#[test]
fn members_bind_by_name_in_any_order() {
    let program = compile(
        "create schema Order(buy boolean, type string, price double, sym string, score double, qty long, micros long);
         @name('q') select * from Order;",
    );
    let mut builder = Engine::builder(&program);
    let orders = builder.bind::<Order>("Order").unwrap();
    let (mut engine, mut rows) = (builder.build().unwrap(), Rows::default());
    engine.push_record(orders, &ORDER, &mut rows).unwrap();
    let nulls = Order { micros: 8, sym: [0; 12], price: i64::MIN, flags: !(1 << 9), is_buy: false, ..ORDER };
    engine.push_record(orders, &nulls, &mut rows).unwrap();
    assert_eq!(
        rows.0,
        [
            r#"q at 7000: [Bool(true), Text("L"), Double(19.99), Text("BRK.A-LONGER"), Double(0.5), Long(4294967295), Long(7)]"#,
            r#"q at 8000: [Bool(false), Text("L"), Null, Null, Null, Long(4294967295), Long(8)]"#
        ]
    );
}

#[test]
fn a_slice_gives_the_rows_of_its_structs() {
    let program =
        compile("create schema Order(qty long, price double); @name('q') @never select qty from Order(price > 19.99);");
    let slice: Vec<Order> =
        (0..200).map(|at| Order { micros: at, qty: at as u32, price: 1901 + at as i64 % 100, ..ORDER }).collect();
    for isa in available_isas() {
        let mut builder = Engine::builder(&program).isa(isa);
        let orders = builder.bind::<Order>("Order").unwrap();
        let (mut engine, mut rows) = (builder.build().unwrap(), Rows::default());
        assert!(!engine.push_records(orders, &[], &mut rows).unwrap().violated);
        assert!(engine.push_records(orders, &slice, &mut rows).unwrap().violated);
        assert_eq!(rows.0, ["q at 99000: [Long(99)]", "q at 199000: [Long(199)]"]);
    }
}

#[repr(C, packed)]
#[derive(Clone, Copy, NoUninit)]
struct Packed {
    tag: u8,
    qty: i32,
}

record!(Packed { qty.big_endian() });

#[test]
fn a_packed_struct_with_no_time_happens_at_the_clock() {
    let program = compile("create schema P(qty int); @name('q') select qty from P;");
    let mut builder = Engine::builder(&program);
    let packed = builder.bind::<Packed>("P").unwrap();
    let (mut engine, mut rows) = (builder.build().unwrap(), Rows::default());
    engine.advance(50, &mut rows).unwrap();
    engine.push_record(packed, &Packed { tag: 1, qty: (-300_i32).to_be() }, &mut rows).unwrap();
    assert_eq!(rows.0, ["q at 50: [Int(-300)]"]);
}

#[test]
fn a_struct_that_does_not_fit_its_schema_is_refused() {
    let refusal = |fields: &str, name: &str| {
        let program = compile(&format!("create schema Order({fields}); select * from Order;"));
        Engine::builder(&program).bind::<Order>(name).unwrap_err().to_string()
    };
    assert_eq!(refusal("venue int", "Order"), "the layout of `Order` is wrong: it has no place for field `venue`");
    assert!(refusal("qty int", "Order").ends_with("cannot be read as int"));
    assert!(refusal("price long", "Order").ends_with("cannot be read as long"));
    assert!(refusal("qty long", "Ordre").ends_with("the rules have no such event type"));

    let program = compile("create schema Order(qty long); select * from Order;");
    let other = Layout::new(8, Place::ABSENT, [Place::ABSENT]);
    let mut builder = Engine::builder(&program).layout(program.event_type("Order").unwrap(), other);
    assert!(builder.bind::<Order>("Order").unwrap_err().to_string().ends_with("already has another layout"));
}

#[test]
fn a_method_that_does_not_suit_its_member_is_refused() {
    fn refusal<R: Record>() -> String {
        Layout::of::<R>(&Schema::new("T", [("n", Type::Long)])).unwrap_err().to_string()
    }
    macro_rules! refuses {
        ($cause:literal, $($members:tt)*) => {{
            #[repr(C)]
            #[derive(Clone, Copy, NoUninit)]
            struct T {
                n: u32,
                x: f32,
            }
            record!(T { $($members)* });
            assert!(refusal::<T>().contains($cause), "{}", refusal::<T>());
        }};
    }
    refuses!("member `x`: `decimals` needs a whole number", n, x.decimals(2));
    refuses!("member `n`: `padded_with` needs", n.padded_with(b' '), x);
    refuses!("member `n`: its type can't hold", n.null_if(-1), x);
    refuses!("member `n`: `null_if_blank` needs text", n.null_if_blank(), x);
    refuses!("member `n`: it has two ways to be null", n.null_if(0).present_if(0, 0), x);
    refuses!("two members are the time", n.time(), x.time());
    refuses!("the time: Float", n, x.time());
    refuses!("units of -1 ns", n.time_in(-1), x);
    refuses!("two places for field `n`", n, x.named("n"));
}
