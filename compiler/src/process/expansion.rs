//! Text that is made from other text, and knows where each of its parts came from.

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::syntax::ast::Span;

#[derive(Default)]
pub(crate) struct Expansion {
    pub text: String,
    parts: Vec<Part>,
}

struct Part {
    start: usize,
    origin: Span,
    /// It is the origin's own text, and doesn't merely stand for it.
    is_copy: bool,
}

impl Expansion {
    pub(super) fn copy(&mut self, source: &str, origin: Span) {
        match self.parts.last_mut() {
            _ if origin.start == origin.end => {}
            Some(last) if last.is_copy && last.origin.end == origin.start => last.origin.end = origin.end,
            _ => self.parts.push(Part { start: self.text.len(), origin, is_copy: true }),
        }
        self.text += origin.text(source);
    }

    pub(super) fn make(&mut self, text: &str, origin: Span) {
        self.parts.push(Part { start: self.text.len(), origin, is_copy: false });
        self.text += text;
    }

    /// Points diagnostics of this text at its source.
    pub fn trace_back(&self, diagnostics: &Diagnostics) -> Diagnostics {
        let moved = |diagnostic: &Diagnostic| diagnostic.clone().moved(|span| self.origin(span));
        diagnostics.iter().map(moved).collect::<Vec<_>>().into()
    }

    /// The source of a span, and whether it is the very same text.
    fn origin(&self, span: Span) -> (Span, bool) {
        let part_at = |at: usize| self.parts.partition_point(|part| part.start <= at).saturating_sub(1);
        let (first, last) = (part_at(span.start), part_at(span.end.saturating_sub(1).max(span.start)));
        let place = |part: &Part, at: usize, edge: usize| {
            if part.is_copy { (part.origin.start + at - part.start).min(part.origin.end) } else { edge }
        };
        let (opening, closing) = (&self.parts[first], &self.parts[last]);
        let (start, end) =
            (place(opening, span.start, opening.origin.start), place(closing, span.end, closing.origin.end));
        (if start <= end { Span { start, end } } else { opening.origin }, first == last && opening.is_copy)
    }
}
