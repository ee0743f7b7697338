use followby_formats::OnError;

use super::QTY;
use crate::{Seen, read_with};

fn skipping(text: &str) -> Seen {
    read_with(QTY, text, |options| options.on_error = OnError::Skip)
}

#[test]
fn bad_records_are_counted_and_shown() {
    for text in [
        "time,qty\n1,10\n2,many\n3\n4,40\n",
        "\n{\"@time\":1,\"qty\":10}\n{\"@time\":2,\"qty\":\"many\"}\n{\"@time\":3\n{\"@time\":4,\"qty\":40}",
    ] {
        let seen = skipping(text);
        assert_eq!(seen.gives(&["[1,10]", "[4,40]"]).summary.as_ref().unwrap().skipped_records, 2);
        assert!(seen.warnings[0].starts_with("in: skipped line 3: field `qty`"), "{seen:?}");
        assert!(seen.warnings[1].starts_with("in: skipped line 4: "), "{seen:?}");
    }
}

#[test]
fn a_flood_of_bad_records_is_only_counted() {
    let seen = skipping(&format!("time,qty\n1,10\n{}", "2,x\n".repeat(300)));
    assert_eq!(seen.gives(&["[1,10]"]).summary.as_ref().unwrap().skipped_records, 300);
    assert_eq!(seen.warnings.len(), 101);
}
