use followby_formats::OnError;

use super::QTY;
use crate::{read, read_with};

const ROWS: [&str; 2] = ["[1,10]", "[2,20]"];

#[test]
fn events_are_found_however_they_are_wrapped() {
    let (first, second) = ("<T time='1' qty='10'/>", "<T>\n <qty> 20 </qty><!-- <T/> -->\n <time>2</time>\n</T>");
    for text in [
        format!("{first}{second}"),
        format!("<?xml version='1.0'?>\n{first}\n<?xml version='1.0'?>\n{second}\n"),
        format!("<!DOCTYPE all SYSTEM 'all.dtd'><all><day>{first}</day><day>{second}<U time='3'/></day></all>"),
        format!("<a:all xmlns:a='urn:a'>{first}{second}</a:all>").replace("<T", "<a:t").replace("</T", "</a:t"),
    ] {
        assert_eq!(read(QTY, &text).gives(&ROWS).warnings, [""; 0], "{text}");
    }
    let rows = format!("<all>{first}{second}</all>").replace('T', "row");
    read(QTY, &rows).gives(&[]).warns("no rule reads any of its types, which are `row`; --type");
    read_with(QTY, &rows, |options| options.event_type = Some("T".into())).gives(&ROWS);
    read(QTY, format!("<all><head><by>me</by></head>{first}{second}</all>")).gives(&ROWS).warns("`<head>` has no time");
    read_with(QTY, "<all><e kind='t' at='1' qty='10'/><e kind='u' at='1'/></all>", |options| {
        (options.text.type_field, options.time_column) = (Some("kind".into()), Some("at".into()));
    })
    .gives(&ROWS[..1]);
}

#[test]
fn nested_and_repeated_elements_fill_nested_events_and_arrays() {
    let rules = "create schema Tag(ID string); create schema Seen(Command string, Tag Tag[]);
        create schema Sensor(ID string, Observation Seen, level double, notes string[]);
        @name('s') select ID, Observation.Command as command, Observation.Tag as tags, level, notes from Sensor;";
    let text = r#"<Sensor time="1"><ID>a&amp;b&#233;<![CDATA[<c>]]></ID><level unit="m">1.5</level>
          <Observation Command="READ"><Tag><ID>007</ID></Tag><other/><Tag ID="8"/></Observation>
          <notes><note>x</note><note>y</note></notes></Sensor>
        <Sensor time="2"><Observation><Tag><ID>9</ID></Tag></Observation><level/><notes>z</notes></Sensor>"#;
    read(rules, text).gives(&[
        r#"[1,"a&bé<c>","READ",[{"ID":"007"},{"ID":"8"}],1.5,["x","y"]]"#,
        r#"[2,null,null,[{"ID":"9"}],null,["z"]]"#,
    ]);
    let latin = b"<?xml version='1.0' encoding='ISO-8859-1'?><Sensor time='1' ID='\xe9'/>";
    read(rules, latin).gives(&[r#"[1,"é",null,null,null,null]"#]);
}

#[test]
fn bad_xml_is_named_after_the_rows_before_it() {
    let start = "<!DOCTYPE all [<!ENTITY big '10'>]>\n<all>\n<T time='1' qty='10'/>\n";
    for (rest, cause) in [
        ("<T time='2'><qty>&big;</qty></T></all>", "line 4: the entity `&big;` is not one of XML's own five"),
        ("<T time='2' qty='&big;'/></all>", "line 4: bad XML in <T>"),
        ("<T time='2'>\n<qty>1</T></all>", "line 5: bad XML: expected `</qty>`, but found `</T>`"),
        ("<T time='2'><qty>1</qty><qty>2</qty></T></all>", "line 4: in `<T>`: field `qty`"),
        ("<T time='2'><qty>2", "line 4: the XML is cut short"),
        ("", "line 4: the XML is cut short, inside `<all>`"),
        (&"<T>".repeat(100), "line 4: elements nest deeper than the limit"),
    ] {
        read(QTY, format!("{start}{rest}")).fails(1, cause);
    }
    let text = format!("{start}<T time='2' qty='x'/><T time='2' qty='20'/></all>");
    read_with(QTY, text, |options| options.on_error = OnError::Skip).gives(&ROWS).warns("skipped line 4");
}
