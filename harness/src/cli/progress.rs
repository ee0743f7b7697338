//! The progress bar, on a terminal's standard error. It goes when it is dropped.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::text::counted;

const INTERVAL: Duration = Duration::from_millis(50);

pub struct Bar {
    bar: ProgressBar,
    drawn: Instant,
}

impl Bar {
    /// With no size, it is a spinner.
    pub fn new(input_size: Option<u64>) -> Self {
        let (bar, template) = match input_size {
            Some(size) => (ProgressBar::new(size), "{wide_bar:.cyan/dim} {percent:>3}%  {msg}  {eta} left"),
            None => (ProgressBar::new_spinner(), "{spinner} {msg}"),
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("━╸─");
        Self { bar: bar.with_style(style).with_finish(ProgressFinish::AndClear), drawn: Instant::now() }
    }

    pub fn show(&mut self, events: u64, bytes: u64) {
        if self.drawn.elapsed() >= INTERVAL {
            self.drawn = Instant::now();
            self.bar.set_position(bytes);
            self.bar.set_message(counted(events, "event"));
        }
    }

    /// Hides the bar while something else is printed.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
