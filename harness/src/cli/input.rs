//! The options that say how to read an input, which `run`, `bench`, `schema` and `convert` share.

use followby_formats::{DateOrder, DecimalMark, Encoding, Fractions, OnError, ReadOptions, Separator, TimeUnit};
use jiff::civil::Date;

use super::args::Zone;
use super::timing::TimeOptions;

const TEXT: &str = "Text files, where their content leaves a doubt";

#[derive(Debug, Default, clap::Args)]
pub struct InputOptions {
    /// The event type of CSV rows, XML elements, and JSON lines with no @type
    #[arg(long = "type", value_name = "TYPE", help_heading = "Input")]
    pub event_type: Option<String>,
    /// The column, key or attribute that names each event's type [default: @type]
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    pub type_field: Option<String>,
    /// The column or key that holds the time; DATE,TIME if two do [default: @time, time or timestamp]
    #[arg(long, value_name = "COLUMN", help_heading = "Input")]
    pub time: Option<String>,
    /// The unit of numbers in that column: s, ms, us, ns, or excel for a spreadsheet's days [default: ns, unless plainly an epoch]
    #[arg(long, value_name = "UNIT", help_heading = "Input")]
    pub time_unit: Option<TimeUnit>,
    /// The day of times that count from midnight; for LOBSTER and ITCH, in New York
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = date, help_heading = "Input")]
    pub date: Option<Date>,
    /// At a bad record: stop, or skip it, and count and show it [default: stop]
    #[arg(long, value_name = "stop|skip", help_heading = "Input")]
    pub on_error: Option<OnError>,
    /// Name a CSV file's columns, in place of any header
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = TEXT)]
    pub columns: Vec<String>,
    /// What parts a CSV file's cells: tab, space or a punctuation mark
    #[arg(long, value_name = "CHAR", help_heading = TEXT)]
    pub separator: Option<Separator>,
    /// The decimal mark: whether 1,234 is above a thousand or below two
    #[arg(long, value_name = "point|comma", help_heading = TEXT)]
    pub decimal: Option<DecimalMark>,
    /// Whether 01/02/2024 is in February or January
    #[arg(long, value_name = "dmy|mdy|ymd", help_heading = TEXT)]
    pub date_order: Option<DateOrder>,
    /// Whether 09:30:00.29 is 290 or 29 ms past
    #[arg(long, value_name = "decimal|ms", help_heading = TEXT)]
    pub fractions: Option<Fractions>,
    /// The encoding, such as windows-1251 or shift_jis, of text that isn't Unicode or Windows-1252
    #[arg(long, value_name = "NAME", help_heading = TEXT)]
    pub encoding: Option<Encoding>,
    /// The XML elements that are events
    #[arg(long = "element", value_name = "NAMES", value_delimiter = ',', help_heading = TEXT)]
    pub elements: Vec<String>,
    #[command(flatten)]
    pub timing: TimeOptions,
}

impl InputOptions {
    pub fn read_options(&self, zone: Option<&Zone>) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.event_type = self.event_type.clone();
        options.time_column = self.time.clone();
        options.time_unit = self.time_unit;
        options.date = self.date;
        options.zone = zone.map(|zone| zone.rules.clone());
        options.on_error = self.on_error.unwrap_or_default();
        let text = &mut options.text;
        (text.type_field, text.columns) = (self.type_field.clone(), self.columns.clone());
        (text.separator, text.decimal, text.encoding) = (self.separator, self.decimal, self.encoding);
        (text.date_order, text.fractions, text.elements) = (self.date_order, self.fractions, self.elements.clone());
        options.order = self.timing.order();
        options
    }
}

fn date(text: &str) -> Result<Date, &'static str> {
    text.parse().ok().filter(|_| text.len() <= "YYYY-MM-DD".len()).ok_or("expected a date, such as 2012-06-21")
}
