//! Errors and warnings that point at the rule text.
//!
//! A rendering is short and quick whatever the text holds: long lines and long messages are cut, and only the first
//! few diagnostics are shown. No control character of the user's text reaches the terminal.

use std::fmt::{self, Write};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Patch, Renderer, Snippet};

use crate::syntax::ast::Span;

/// Diagnostics shown in one rendering. The rest are counted.
const SHOWN_MAX: usize = 10;
/// Bytes in one rendering.
const RENDERING_MAX: usize = 9000;
/// Characters kept of a message, a label, a help or a file's name.
const MESSAGE_MAX: usize = 300;
/// Bytes of a line that are kept on each side of a span.
const CONTEXT_MAX: usize = 70;
/// Bytes and lines that are marked of one span.
const MARKED_MAX: usize = 300;
const MARKED_LINES_MAX: usize = 6;
const TERMINAL_WIDTH: usize = 140;

/// One error or warning.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    is_error: bool,
    message: String,
    span: Span,
    label: Option<String>,
    help: Option<String>,
    /// Edits that together make one fix, in the order of the text.
    edits: Vec<(Span, String)>,
}

impl Diagnostic {
    pub(crate) fn error(message: impl Into<String>, span: Span) -> Self {
        let message = printable(&message.into());
        Self(Box::new(Details { is_error: true, message, span, label: None, help: None, edits: Vec::new() }))
    }

    pub(crate) fn warning(message: impl Into<String>, span: Span) -> Self {
        let mut warning = Self::error(message, span);
        warning.0.is_error = false;
        warning
    }

    /// Refuses a piece of EPL by name.
    pub(crate) fn unsupported(what: &str, span: Span) -> Self {
        Self::error(format!("{what} is not supported yet"), span)
    }

    /// Sets the words beside the marked text.
    pub(crate) fn label(mut self, text: impl Into<String>) -> Self {
        self.0.label = Some(printable(&text.into()));
        self
    }

    /// Sets the advice under the marked text, which is also the title of the fix.
    pub(crate) fn help(mut self, text: impl Into<String>) -> Self {
        self.0.help = Some(printable(&text.into()));
        self
    }

    /// Suggests an edit; an empty span inserts. Several calls make one fix, and must not overlap.
    pub(crate) fn fix(mut self, span: Span, replacement: impl Into<String>) -> Self {
        self.0.edits.push((span, replacement.into()));
        self.0.edits.sort_by_key(|(span, _)| (span.start, span.end));
        self
    }

    /// Points it at other text. `place` gives a span there, and whether it reads the same, which a fix needs.
    pub(crate) fn moved(mut self, place: impl Fn(Span) -> (Span, bool)) -> Self {
        let edit = |(span, text): (Span, String)| Some(place(span)).filter(|it| it.1).map(|(span, _)| (span, text));
        self.0.span = place(self.0.span).0;
        self.0.edits = self.0.edits.drain(..).map(edit).collect::<Option<_>>().unwrap_or_default();
        self
    }

    /// Whether this stops the rules from compiling.
    pub fn is_error(&self) -> bool {
        self.0.is_error
    }

    /// What is wrong, in one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The bytes of the rule text that are at fault.
    pub fn range(&self) -> Range<usize> {
        self.0.span.start..self.0.span.end
    }

    /// The rule text with the suggested fix made, if there is one.
    pub fn apply_fix(&self, source: &str) -> Option<String> {
        let (mut fixed, mut copied) = (String::new(), 0);
        self.0.edits.first()?;
        for (span, replacement) in &self.0.edits {
            fixed.push_str(source.get(copied..span.start)?);
            fixed.push_str(replacement);
            copied = span.end;
        }
        Some(fixed + source.get(copied..)?)
    }

    fn render(&self, file_name: &str, source: &str, renderer: &Renderer) -> String {
        let Details { is_error, message, span, label, help, .. } = &*self.0;
        let level = if *is_error { Level::ERROR } else { Level::WARNING };
        let excerpt = Excerpt::around(*span, source);
        // The library counts columns in what it is given, so a line that lost its start has its place written here.
        let place = excerpt.column.map(|column| format!("\n --> {file_name}:{}:{column}", excerpt.line));
        let marked = AnnotationKind::Primary.span(excerpt.range(*span)).label(label.as_deref());
        let snippet = Snippet::source(&excerpt.text).line_start(excerpt.line).fold(false).annotation(marked);
        let snippet = if place.is_some() { snippet } else { snippet.path(file_name) };
        let mut rendered = match (self.fix_excerpt(source), help) {
            (Some(fix), _) => {
                let patches = self.0.edits.iter().map(|(span, text)| Patch::new(fix.range(*span), printable(text)));
                let patched = Snippet::source(&fix.text).line_start(fix.line).patches(patches);
                let title = Level::HELP.secondary_title(help.as_deref().unwrap_or("try this"));
                renderer
                    .render(&[level.primary_title(message).element(snippet), Group::with_title(title).element(patched)])
            }
            (None, help) => {
                let help = help.as_deref().map(|help| Level::HELP.message(help));
                renderer.render(&[level.primary_title(message).element(snippet).elements(help)])
            }
        };
        if let (Some(place), Some(title_end)) = (place, rendered.find('\n')) {
            rendered.insert_str(title_end, &place);
        }
        rendered
    }

    /// The text around the fix, if there is a fix that is small enough to show and that says more than the label.
    fn fix_excerpt(&self, source: &str) -> Option<Excerpt> {
        let Details { span, label, help, edits, .. } = &*self.0;
        if let ([(only, text)], Some(label), None) = (&edits[..], label, help)
            && only == span
            && label.contains(&format!("`{text}`"))
        {
            return None;
        }
        let whole = edits.first()?.0.to(edits.last()?.0);
        let excerpt = Excerpt::around(whole, source);
        let is_small = edits.iter().map(|(_, text)| text.len()).sum::<usize>() <= MESSAGE_MAX;
        let is_ordered = edits.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start);
        (is_small && is_ordered && excerpt.marked == (whole.start..whole.end)).then_some(excerpt)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", if self.is_error() { "error" } else { "warning" }, self.message())
    }
}

/// The few lines around a span, cut to a size that can be read.
struct Excerpt {
    text: String,
    line: usize,
    /// Where the span starts in its line, if the start of that line was cut.
    column: Option<usize>,
    /// The part of the span that is shown, in the source, and where that starts in `text`.
    marked: Range<usize>,
    marked_at: usize,
}

impl Excerpt {
    fn around(span: Span, source: &str) -> Self {
        let start = boundary(source, span.start);
        let mut end = boundary(source, span.end.clamp(start, start + MARKED_MAX));
        if let Some((offset, _)) = source[start..end].match_indices('\n').nth(MARKED_LINES_MAX - 1) {
            end = start + offset;
        }
        let line_start = source[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = source[end..].find('\n').map_or(source.len(), |newline| end + newline);
        let line_end = end + source[end..line_end].trim_end_matches('\r').len();
        let is_long = start - line_start > 2 * CONTEXT_MAX;
        let from = if is_long { boundary(source, start - CONTEXT_MAX) } else { line_start };
        let to = if line_end - end > 2 * CONTEXT_MAX { boundary(source, end + CONTEXT_MAX) } else { line_end };

        let mut text = String::from(if is_long { "..." } else { "" });
        let marked_at = text.len() + start - from;
        for c in source[from..to].chars() {
            // The library shows the ASCII controls as pictures, and passes these on.
            text.push(if ('\u{80}'..='\u{9f}').contains(&c) { '¿' } else { c });
        }
        text.push_str(if to < line_end { "..." } else { "" });
        let line = 1 + source.as_bytes()[..line_start].iter().filter(|&&byte| byte == b'\n').count();
        let column = is_long.then(|| 1 + source[line_start..start].chars().count());
        Self { text, line, column, marked: start..end, marked_at }
    }

    fn range(&self, span: Span) -> Range<usize> {
        let place = |at: usize| {
            boundary(&self.text, at.clamp(self.marked.start, self.marked.end) - self.marked.start + self.marked_at)
        };
        place(span.start)..place(span.end.max(span.start))
    }
}

/// The nearest place at or before `at` where `text` can be split.
fn boundary(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rev().find(|&at| text.is_char_boundary(at)).unwrap_or(0)
}

/// Escapes control characters, and takes the middle out of a long text.
pub(crate) fn printable(text: &str) -> String {
    let length = text.chars().count();
    let cut = if length > MESSAGE_MAX { MESSAGE_MAX / 2..length - MESSAGE_MAX / 2 } else { 0..0 };
    let mut shown = String::new();
    for (position, c) in text.chars().enumerate() {
        if cut.contains(&position) {
            shown.push_str(if position == cut.start { "..." } else { "" });
        } else if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The candidate that `name` is most likely a slip for.
pub(crate) fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const COMPARED_MAX: usize = 64;
    if name.len() > COMPARED_MAX {
        return None;
    }
    let (name, slips_max) = (name.to_lowercase(), (name.chars().count() + 1) / 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= slips_max)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(slips, _)| slips <= slips_max)
        .min_by_key(|&(slips, _)| slips)
        .map(|(_, candidate)| candidate)
}

/// The errors or warnings of one compilation.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Diagnostic> {
        self.0.iter()
    }

    /// Shows the first few against the text that was compiled, and counts the rest. Each line ends in a newline.
    pub fn render(&self, file_name: &str, source: &str, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() }.term_width(TERMINAL_WIDTH);
        let file_name = printable(file_name);
        let (mut text, mut shown) = (String::new(), 0);
        for diagnostic in self.0.iter().take(SHOWN_MAX) {
            let mut one = diagnostic.render(&file_name, source, &renderer);
            if text.len() + one.len() > RENDERING_MAX {
                if shown > 0 {
                    break;
                }
                one = diagnostic.to_string();
            }
            let _ = writeln!(text, "{}{one}", if shown > 0 { "\n" } else { "" });
            shown += 1;
        }
        if let Some(rest) = self.count_after(shown) {
            let _ = writeln!(text, "\n{rest}");
        }
        text
    }

    fn count_after(&self, shown: usize) -> Option<String> {
        let errors = self.0.iter().skip(shown).filter(|diagnostic| diagnostic.is_error()).count();
        let warnings = self.0.len().saturating_sub(shown) - errors;
        let counts = [(errors, "error"), (warnings, "warning")].into_iter().filter(|&(count, _)| count > 0);
        let counts: Vec<_> =
            counts.map(|(count, noun)| format!("{count} more {noun}{}", if count == 1 { "" } else { "s" })).collect();
        (!counts.is_empty()).then(|| format!("... and {}", counts.join(" and ")))
    }
}

impl From<Vec<Diagnostic>> for Diagnostics {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self(diagnostics)
    }
}

impl fmt::Display for Diagnostics {
    /// Writes the first few messages, one a line. [`Diagnostics::render`] also shows their places.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.0.iter().take(SHOWN_MAX).map(Diagnostic::to_string).chain(self.count_after(SHOWN_MAX));
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Diagnostics {}
