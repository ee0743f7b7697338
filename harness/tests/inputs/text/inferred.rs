use followby_formats::ReadOptions;

use crate::{read_with, stream};

/// The inferred types, each as `Name(field type, ...)`. Rules that declare them must read all of the text.
#[track_caller]
fn infer_with(text: &str, set: impl Fn(&mut ReadOptions)) -> Vec<String> {
    let mut options = ReadOptions::default();
    set(&mut options);
    let schemas = stream(text, usize::MAX).schemas(&options).unwrap();
    let spell = |schema: &followby_kernel::Schema| {
        let fields: Vec<_> =
            schema.declared().map(|(_, field)| format!("`{}` {}", field.name, field.type_name())).collect();
        format!("`{}`({})", schema.name, fields.join(", "))
    };
    let rules =
        schemas.iter().map(|schema| format!("create schema {}; select * from `{}`;", spell(schema), schema.name));
    let seen = read_with(&rules.collect::<String>(), text, set);
    assert!(seen.error.is_none() && seen.summary.as_ref().unwrap().unused_events == 0, "{seen:?}");
    schemas.iter().map(|schema| spell(schema).replace('`', "")).collect()
}

#[track_caller]
fn infer(text: &str) -> Vec<String> {
    infer_with(text, |_| {})
}

#[test]
fn a_column_gets_the_narrowest_type_that_loses_nothing() {
    for (values, ty) in [
        ("1;-2;", "long"),
        ("1;2;2.5", "double"),
        ("1;NaN;n/a", "double"),
        ("1;007", "string"),
        ("1;9007199254740993", "long"),
        ("0.5;9007199254740993", "string"),
        ("1;18446744073709551616", "string"),
        ("TRUE;false", "boolean"),
        ("NA;inf", "string"),
        ("1;x", "string"),
        ("1,5;1.200", "double"),
        ("1,200,000;1,200", "long"),
        ("$5;€5", "string"),
        (";", "string"),
    ] {
        let rows: String = values.split(';').map(|value| format!("1\t{value}\n")).collect();
        assert_eq!(infer(&format!("time\tx\n{rows}")), [format!("Event(x {ty})")], "{values}");
    }
}

#[test]
fn any_column_can_be_a_field() {
    assert_eq!(
        infer(
            ",Date,Time,Adj. Close,bid price,select,x,x,@rule,\n0,2024-01-31,09:30,1.5,2,a,1,b,r,\nTotal,,,1.5,2,,1,,,\n"
        ),
        ["Event(c1 long, Adj_ Close double, bid price long, select string, x_c7 long, x_c8 string, _rule string)"]
    );
    assert_eq!(infer("IBM 100 09:30:00 B\n"), ["Event(c1 string, c2 long, c4 string)"]);
    assert_eq!(infer("@type,time,a,b\nA,1,1,\nB,2,,x\n,3,,\n"), ["A(a long)", "B(b string)"]);
}

#[test]
fn json_gives_nested_types() {
    let text = r#"{"type":"book","asks":[["1.5","2"]],"who":{"id":"007","n":1},"fills":[{"px":"1.5"}],"a.b":[1,2.5]}
        {"type":"match","time":5,"size":"985","id":7,"by":{"x.y":1}}
        {"type":"match","time":6,"size":"0.04","id":"x7","none":null}"#;
    assert_eq!(
        infer_with(text, |options| options.text.type_field = Some("type".into())),
        [
            "book_who(id string, n long)",
            "book_fills(px double)",
            "book(asks object, who book_who, fills book_fills[], a_b double[])",
            "match(size double, id string, by Map, none string)",
        ]
    );
    let native = r#"{"@time":0}
        {"@type":"T","@time":1,"sym":"7203","price":"NaN","any":1}
        {"@type":"T","@time":2,"price":1,"any":"a"}"#;
    assert_eq!(infer(native), ["T(sym string, price double, any object)"]);
}

#[test]
fn xml_gives_nested_types() {
    let text = "<all><Order time='1' id='007'><px ccy='USD'>1.5</px><fill qty='1'/><tag>a</tag><tag>b</tag></Order>
        <Order time='2'><px>2</px><fill qty='1'/><fill qty='2'/></Order></all>";
    let types = [
        "Order_px(ccy string, value double)",
        "Order_fill(qty long)",
        "Order(id string, px Order_px, fill Order_fill[], tag string[])",
    ];
    assert_eq!(infer(text), types);
    let documents = "<Order time='1'><fill time='1' qty='5'/></Order>";
    assert_eq!(infer(documents), ["fill(qty long)"]);
    let as_orders = infer_with(documents, |options| options.text.elements = vec!["Order".into()]);
    assert_eq!(as_orders, ["Order_fill(time long, qty long)", "Order(fill Order_fill)"]);
}
