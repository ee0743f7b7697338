//! The options that say how to read an input, which `run`, `bench`, `schema` and `convert` share.

use followby_formats::{OnError, ReadOptions, TimeUnit};
use jiff::civil::Date;

use super::args::Zone;

#[derive(Debug, Default, clap::Args)]
pub struct InputOptions {
    /// The event type of CSV rows, and of JSON lines with no @type
    #[arg(long = "type", value_name = "TYPE", help_heading = "Input")]
    pub event_type: Option<String>,
    /// The column that holds the time [default: @time, time or timestamp]
    #[arg(long, value_name = "COLUMN", help_heading = "Input")]
    pub time: Option<String>,
    /// The unit of numbers in that column: s, ms, us or ns [default: ns, unless plainly an epoch]
    #[arg(long, value_name = "UNIT", help_heading = "Input")]
    pub time_unit: Option<TimeUnit>,
    /// The day of times that count from midnight; for LOBSTER and ITCH, in New York
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = date, help_heading = "Input")]
    pub date: Option<Date>,
    /// At a bad record: stop, or skip it, and count and show it [default: stop]
    #[arg(long, value_name = "stop|skip", help_heading = "Input")]
    pub on_error: Option<OnError>,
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
        options
    }
}

fn date(text: &str) -> Result<Date, &'static str> {
    text.parse().ok().filter(|_| text.len() <= "YYYY-MM-DD".len()).ok_or("expected a date, such as 2012-06-21")
}
