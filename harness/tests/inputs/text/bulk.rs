use followby_formats::OnError;

use crate::{TICKS, read_with};

/// A byte at a time leaves no run to read in bulk, and `read_with` compares that with the whole.
#[test]
fn rows_in_bulk_are_read_as_they_are_one_by_one() {
    let usual = ["IBM", "70.5", "100", "-1", "true"];
    let unusual = [
        "",
        "\"\"",
        "\"7\"",
        "\"a,b\"",
        "\"a\nb\"",
        "\"a\"\"b\"",
        "5\" disk",
        "a\"b\"",
        "\"",
        " 1 ",
        "\" 1\"",
        "a long name",
        "é",
        "=\"1\"",
        "Total",
        "0.30000000000000004",
        "1e2",
        "NaN",
        "n/a",
        "3000000000",
        "0",
        "FALSE",
        "1,1",
        "\r",
        "\n",
        "\u{a0}1",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut rows = 0;
    for round in 0..24 {
        let (ending, quote) = (["\n", "\r\n"][round % 2], ["", "\""][round / 2 % 2]);
        let mut text = format!("sym,price,qty,side,ok,time,unused{ending}");
        for row in 0..80 {
            let time = if round % 3 == 0 { format!("09:{:02}:{:02}.05", row / 30, row % 30) } else { row.to_string() };
            let mut cells: Vec<String> =
                usual.iter().chain(&[&*time, "x"]).map(|cell| format!("{quote}{cell}{quote}")).collect();
            if random.u8(..8) == 0 {
                cells[random.usize(..7)] = unusual[random.usize(..unusual.len())].to_owned();
            }
            text += &(cells.join(",") + ending);
        }
        rows += read_with(TICKS, text, |options| options.on_error = OnError::Skip).rows.len();
    }
    assert!(rows > 24 * 60, "{rows}");
}
