//! Indented text that cuts itself short, and the small words that it is made of.

/// The most lines directly under one line.
const ITEMS_MAX: usize = 16;
const DEPTH_MAX: usize = 10;
/// The most lines in all under a line that is written.
const LINES_MAX: usize = 80;
/// The most items of a list within a line.
const LISTED_MAX: usize = 8;

pub struct Line {
    pub text: String,
    pub under: Vec<Line>,
}

impl Line {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), under: Vec::new() }
    }

    pub fn over(text: impl Into<String>, under: impl IntoIterator<Item = Line>) -> Self {
        Self { text: text.into(), under: under.into_iter().collect() }
    }

    pub fn add(&mut self, text: impl Into<String>) {
        self.under.push(Self::new(text));
    }

    pub fn write(&self, depth: usize, out: &mut String) {
        self.write_within(depth, &mut { LINES_MAX }, out);
    }

    fn write_within(&self, depth: usize, lines_left: &mut usize, out: &mut String) {
        *out += &format!("{}{}\n", "  ".repeat(depth), self.text);
        *lines_left = lines_left.saturating_sub(1);
        for (shown, line) in self.under.iter().enumerate() {
            let left = self.under.len() - shown;
            let is_small = left == 1 && line.under.is_empty();
            if !is_small && (shown == ITEMS_MAX || depth == DEPTH_MAX || *lines_left == 0) {
                *out += &format!("{}... and {} more\n", "  ".repeat(depth + 1), number(left));
                return;
            }
            line.write_within(depth + 1, lines_left, out);
        }
    }
}

/// With a comma between thousands.
pub fn number(value: usize) -> String {
    if value < 1000 { value.to_string() } else { format!("{},{:03}", number(value / 1000), value % 1000) }
}

pub fn count(value: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// Joins the first items with commas, and counts the rest.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut items = items.into_iter();
    let listed = items.by_ref().take(LISTED_MAX).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => listed,
        more => format!("{listed} and {} more", number(more)),
    }
}
