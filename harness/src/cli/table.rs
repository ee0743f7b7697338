//! Rows as aligned tables, for a terminal.
//!
//! Rows gather, and are then shown rule by rule, each rule's in their own order. A column only ever widens, and the
//! heading comes again when it does, or when another rule has come between.

use console::{measure_text_width, style};
use followby_formats::{printable, write_json};
use followby_kernel::{ColumnType, Row, RuleInfo, Type, Value};
use jiff::Timestamp;
use jiff::tz::TimeZone;

const SECOND: u64 = 1_000_000_000;
/// Earlier times are taken to count from midnight or from the start, not from 1970.
const EPOCH_NANOS_MIN: i64 = 366 * 86_400 * SECOND as i64;
/// Follows the last column of a row that leaves its stream.
const REMOVED: &str = "(removed)";

#[derive(Debug)]
struct Column {
    heading: String,
    is_number: bool,
    /// The widths before and from the decimal point, so that the points line up.
    widths: (usize, usize),
}

impl Column {
    fn new(heading: &str, is_number: bool) -> Self {
        Self { heading: printable(heading).into_owned(), is_number, widths: (0, 0) }
    }

    fn split(&self, cell: &str) -> (usize, usize) {
        let point = cell.find('.').filter(|_| self.is_number).unwrap_or(cell.len());
        (measure_text_width(&cell[..point]), cell.len() - point)
    }

    fn width(&self) -> usize {
        measure_text_width(&self.heading).max(self.widths.0 + self.widths.1)
    }

    fn pad(&self, text: &str, spaces_after_number: usize) -> String {
        let spare = self.width() - measure_text_width(text);
        let after = if self.is_number { spaces_after_number } else { spare };
        format!("{}{text}{}", " ".repeat(spare - after), " ".repeat(after))
    }
}

#[derive(Debug)]
struct Table {
    title: String,
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

impl Table {
    fn new(rule: &RuleInfo) -> Self {
        let is_number = |ty: &ColumnType| matches!(ty, ColumnType::Value(Type::Int | Type::Long | Type::Double));
        let columns = rule.columns.iter().map(|column| Column::new(&column.name, is_number(&column.ty)));
        let name = style(printable(&rule.name)).bold();
        let title = if rule.never { format!("{} (violation)", name.red()) } else { name.cyan().to_string() };
        Self { title, columns: [Column::new("time", false)].into_iter().chain(columns).collect(), rows: Vec::new() }
    }

    /// Widens the columns for the rows at hand, and says whether any grew.
    fn widen(&mut self) -> bool {
        let mut has_grown = false;
        for (index, column) in self.columns.iter_mut().enumerate() {
            let before = column.width();
            for row in &self.rows {
                let (whole, fraction) = column.split(&row[index]);
                column.widths = (column.widths.0.max(whole), column.widths.1.max(fraction));
            }
            has_grown |= column.width() > before;
        }
        has_grown
    }
}

#[derive(Debug)]
pub struct Tables {
    tables: Vec<Table>,
    zone: TimeZone,
    /// The rules that have rows at hand, by their first.
    waiting: Vec<usize>,
    held_bytes: usize,
    last_shown: Option<usize>,
}

impl Tables {
    pub fn new(rules: &[RuleInfo], zone: TimeZone) -> Self {
        Self {
            tables: rules.iter().map(Table::new).collect(),
            zone,
            waiting: Vec::new(),
            held_bytes: 0,
            last_shown: None,
        }
    }

    /// Keeps the row, and gives the size of all that are kept.
    pub fn add(&mut self, row: &Row<'_>) -> usize {
        self.add_cells(row.rule(), cells(row, &self.zone))
    }

    /// As `add`, with a note after its last column.
    pub fn add_noted(&mut self, row: &Row<'_>, note: &str) -> usize {
        let mut cells = cells(row, &self.zone);
        let mark = cells.pop_if(|_| row.is_removed()).map_or(String::new(), |mark| mark + " ");
        cells.push(mark + &printable(note));
        self.add_cells(row.rule(), cells)
    }

    /// Writes a row for `add_encoded`, on any thread.
    pub fn encoder(&self) -> impl Fn(&mut Vec<u8>, &Row<'_>) + use<> {
        let zone = self.zone.clone();
        move |out, row| serde_json::to_writer(out, &(row.rule(), cells(row, &zone))).expect("memory takes any write")
    }

    pub fn add_encoded(&mut self, rows: &[u8]) -> usize {
        for row in serde_json::Deserializer::from_slice(rows).into_iter() {
            let (rule, cells) = row.expect("the encoder wrote it");
            self.add_cells(rule, cells);
        }
        self.held_bytes
    }

    fn add_cells(&mut self, rule: usize, cells: Vec<String>) -> usize {
        if self.tables[rule].rows.is_empty() {
            self.waiting.push(rule);
        }
        self.held_bytes += cells.iter().map(String::len).sum::<usize>();
        self.tables[rule].rows.push(cells);
        self.held_bytes
    }

    pub fn render(&mut self, out: &mut Vec<u8>) {
        let join = |cells: Vec<String>| format!("  {}", cells.join("  ").trim_end());
        let mut text = String::new();
        for rule in self.waiting.drain(..) {
            let table = &mut self.tables[rule];
            if table.widen() || self.last_shown != Some(rule) {
                let gap = if self.last_shown.is_some() { "\n" } else { "" };
                let headings = join(table.columns.iter().map(|column| column.pad(&column.heading, 0)).collect());
                text += &format!("{gap}{}\n{}\n", table.title, style(headings).dim());
            }
            for row in table.rows.drain(..) {
                let pad = |(column, cell): (&Column, &String)| column.pad(cell, column.widths.1 - column.split(cell).1);
                let mark = row.get(table.columns.len()).map(|mark| style(mark).dim().to_string());
                text += &join(table.columns.iter().zip(&row).map(pad).chain(mark).collect());
                text.push('\n');
            }
            self.last_shown = Some(rule);
        }
        self.held_bytes = 0;
        out.extend_from_slice(text.as_bytes());
    }
}

fn cells(row: &Row<'_>, zone: &TimeZone) -> Vec<String> {
    let cells = [clock(row.time(), zone)].into_iter().chain(row.values().map(|value| cell(&value)));
    cells.chain(row.is_removed().then(|| REMOVED.to_owned())).collect()
}

fn cell(value: &Value<'_>) -> String {
    match value {
        Value::Text(text) => printable(text).into_owned(),
        other => {
            let mut json = Vec::new();
            write_json(&mut json, other);
            printable(String::from_utf8_lossy(&json).trim_matches('"')).into_owned()
        }
    }
}

pub fn clock(nanos: i64, zone: &TimeZone) -> String {
    if let Some(instant) = Timestamp::from_nanosecond(nanos.into()).ok().filter(|_| nanos >= EPOCH_NANOS_MIN) {
        return zone.to_datetime(instant).strftime("%F %T%.9f").to_string();
    }
    let (sign, seconds, fraction) =
        (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs() / SECOND, nanos.unsigned_abs() % SECOND);
    format!("{sign}{:02}:{:02}:{:02}.{fraction:09}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(tables: &mut Tables, rows: &[(usize, &[&str])]) -> String {
        for (rule, cells) in rows {
            tables.add_cells(*rule, cells.iter().map(|&cell| cell.to_owned()).collect());
        }
        let mut out = Vec::new();
        tables.render(&mut out);
        console::strip_ansi_codes(str::from_utf8(&out).unwrap()).into_owned()
    }

    #[test]
    fn rows_are_grouped_and_aligned_and_headings_return_when_needed() {
        let rules =
            "create schema T(sym string, v double); @name('a') select sym, v from T; @name('b') select v from T;";
        let program = followby_compiler::compile(rules).unwrap().program;
        let mut tables = Tables::new(program.rules(), TimeZone::UTC);
        let first = shown(&mut tables, &[(0, &["1", "東京", "10.5"]), (1, &["2", "null"]), (0, &["3", "X", "7.25"])]);
        assert_eq!(
            first,
            "a\n  time  sym       v\n  1     東京  10.5\n  3     X      7.25\n\nb\n  time     v\n  2     null\n"
        );
        assert_eq!(shown(&mut tables, &[(1, &["4", "1000"])]), "  4     1000\n");
        assert_eq!(shown(&mut tables, &[(1, &["5", "1.5"])]), "\nb\n  time       v\n  5        1.5\n");
    }

    #[test]
    fn a_row_that_leaves_is_marked() {
        let rules = "create schema T(sym string); select irstream sym from T#length(1);";
        let program = followby_compiler::compile(rules).unwrap().program;
        let (mut tables, ty) = (Tables::new(program.rules(), TimeZone::UTC), program.event_type("T").unwrap());
        let mut batch = followby_kernel::Batch::new(program.schema(ty));
        ["A", "IBM"].into_iter().for_each(|sym| batch.add(0).set_text(0, sym).unwrap());
        let mut engine = followby_kernel::Engine::builder(&program).build().unwrap();
        engine.push_batch(ty, &batch, &mut |row: Row<'_>| _ = tables.add(&row)).unwrap();
        let text = shown(&mut tables, &[]).replace("00:00:00.000000000", "0");
        assert!(text.ends_with("sym\n  0  A\n  0  IBM\n  0  A    (removed)\n"), "{text}");
    }

    #[test]
    fn times_show_as_a_time_of_day_or_a_date() {
        let new_york = TimeZone::get("America/New_York").unwrap();
        assert_eq!(clock(34_200_017_459_617, &new_york), "09:30:00.017459617");
        assert_eq!(clock(1_340_285_400_000_000_001, &new_york), "2012-06-21 09:30:00.000000001");
        assert_eq!(clock(i64::MIN, &new_york), "-2562047:47:16.854775808");
    }
}
