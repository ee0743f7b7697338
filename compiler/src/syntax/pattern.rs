//! Patterns. From loosest to tightest: `->` and `=>`, `or`, `and` and `||`, `[n]` and `until`, `every` and `not`,
//! the guards.
//!
//! Nodes travel in boxes, and what doesn't recurse is kept out of line, so that a level of nesting takes little stack.

use followby_kernel::limits::OPERANDS_MAX;

use super::ast::{Expr, ExprKind, Filter, Pattern, PatternKind, Span};
use super::mistakes::{after, before, suggest};
use super::parser::{Parsed, Parser};
use crate::diagnostic::{Diagnostic, closest};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    FollowedBy,
    Or,
    And,
    Repeat,
}

const UNSUPPORTED_OPERATORS: [(&[&str], &str); 1] = [(&["@", "consume"], "`@consume`")];

impl Parser<'_> {
    /// `[pattern]`
    pub fn bracketed_pattern(&mut self) -> Parsed<Pattern> {
        let opening = self.peek();
        self.expect("[")?;
        let pattern = self.root(|parser| parser.pattern_from(Precedence::FollowedBy))?;
        self.close(opening, "]")?;
        Ok(*pattern)
    }

    /// A pattern whose operators bind at least as tightly as `loosest`.
    fn pattern_from(&mut self, loosest: Precedence) -> Parsed<Box<Pattern>> {
        let mut left = self.repeat()?;
        loop {
            left = if self.at("and") && loosest <= Precedence::And {
                self.pattern_operands(left, "and", Precedence::Repeat, PatternKind::And)
            } else if self.at("||") && loosest <= Precedence::And {
                self.pattern_operands(left, "||", Precedence::Repeat, PatternKind::And)
            } else if self.at("or") && loosest <= Precedence::Or {
                self.pattern_operands(left, "or", Precedence::And, PatternKind::Or)
            } else if self.at_arrow() && loosest == Precedence::FollowedBy {
                self.followed_by(left)
            } else {
                return self.check_pattern_end().map(|()| left);
            }?;
        }
    }

    pub fn node(&self, kind: PatternKind, start: Span) -> Box<Pattern> {
        Box::new(Pattern::new(kind, self.since(start)))
    }

    #[inline(never)]
    fn check_pattern_end(&self) -> Parsed<()> {
        self.refuse_any(&UNSUPPORTED_OPERATORS)?;
        let token = self.peek();
        if token.is("until") {
            return Err(Diagnostic::error("a second `until` needs parentheses around the first", token.span()));
        }
        if token.is("not") {
            let error = Diagnostic::error("expected an operator before `not`", token.span());
            return Err(error.help("to rule an event out, write `and not`").fix(before(token.span()), "and "));
        }
        if token.is("within") || self.at_all(&["timer", ":"]) && self.ahead(2).is_any(&["within", "withinmax"]) {
            let missing = if token.is("within") { "where timer:" } else { "where " };
            return Err(self.misplaced_guard(token.span(), missing));
        }
        if self.at_all(&["followed", "by"]) || self.at_all(&["-", ">"]) || token.is("then") {
            let span = self.next_span(if token.is("then") { 1 } else { 2 });
            let error = Diagnostic::error(format!("`{}` is not an operator", span.text(self.source)), span);
            return Err(suggest(error, span, Some("->")));
        }
        Ok(())
    }

    fn at_arrow(&self) -> bool {
        self.at("->") || self.at("=>") || self.at_all(&["-", "["])
    }

    #[inline(never)]
    fn pattern_operands(
        &mut self,
        first: Box<Pattern>,
        keyword: &str,
        loosest: Precedence,
        kind: fn(Vec<Pattern>) -> PatternKind,
    ) -> Parsed<Box<Pattern>> {
        self.deepen()?;
        let (start, mut operands) = (first.span, vec![*first]);
        while self.eat(keyword) {
            self.check_count(operands.len(), OPERANDS_MAX, "operands")?;
            operands.push(*self.child(|parser| parser.pattern_from(loosest))?);
        }
        let mut pattern = self.node(kind(operands), start);
        pattern.is_independent = keyword == "||";
        Ok(pattern)
    }

    #[inline(never)]
    fn followed_by(&mut self, first: Box<Pattern>) -> Parsed<Box<Pattern>> {
        self.deepen()?;
        let (start, mut steps, mut limits) = (first.span, vec![*first], Vec::new());
        while self.at_arrow() {
            let is_caused = self.at("=>");
            limits.push(self.arrow()?);
            self.check_count(steps.len(), OPERANDS_MAX, "steps")?;
            steps.push(Pattern { is_caused, ..*self.child(|parser| parser.pattern_from(Precedence::Or))? });
        }
        Ok(self.node(PatternKind::FollowedBy { steps, limits }, start))
    }

    /// `->`, `=>`, or `-[limit]>`
    #[inline(never)]
    fn arrow(&mut self) -> Parsed<Option<Expr>> {
        if self.bump().is_any(&["->", "=>"]) {
            return Ok(None);
        }
        let opening = self.bump();
        let limit = self.whole_expr()?;
        self.close(opening, "]")?;
        self.expect(">")?;
        Ok(Some(limit))
    }

    /// `P`, `[n] P`, `P until U` or `[low:high] P until U`
    fn repeat(&mut self) -> Parsed<Box<Pattern>> {
        if self.at("[") {
            return self.bounded_repeat(true);
        }
        let inner = self.qualified()?;
        if self.at("until") { self.until(inner) } else { Ok(inner) }
    }

    #[inline(never)]
    fn until(&mut self, inner: Box<Pattern>) -> Parsed<Box<Pattern>> {
        self.deepen()?;
        self.bump();
        let (start, until) = (inner.span, Some(self.qualified_child()?));
        Ok(self.node(PatternKind::Repeat { low: None, high: None, inner, until }, start))
    }

    /// Straight after `every` or `not`, a repeat takes no `until`: that one belongs to the whole.
    #[inline(never)]
    fn bounded_repeat(&mut self, takes_until: bool) -> Parsed<Box<Pattern>> {
        let start = self.peek().span();
        let [low, high] = *self.bounds()?;
        let bounds = self.since(start);
        let inner = self.qualified_child()?;
        let until = if takes_until && self.eat("until") { Some(self.qualified_child()?) } else { None };
        let written = |bound: &Option<Expr>| bound.as_ref().map(|bound| bound.span.text(self.source));
        if until.is_none() && written(&low) != written(&high) {
            return Err(self.range_without_until(bounds));
        }
        Ok(self.node(PatternKind::Repeat { low, high, inner, until }, start))
    }

    fn range_without_until(&mut self, bounds: Span) -> Diagnostic {
        let error = Diagnostic::error("a repeat with a range needs an `until` to end it", bounds);
        if self.eat("until") && self.qualified_child().is_ok() {
            let help = "`every` and `not` bind more tightly than `until`, so add parentheses";
            return error.help(help).fix(before(bounds), "(").fix(after(self.behind(1).span()), ")");
        }
        error.help("add `until` and the event that ends the repeat, or give one count, as in `[3]`")
    }

    #[inline(never)]
    fn bounds(&mut self) -> Parsed<Box<[Option<Expr>; 2]>> {
        let opening = self.bump();
        let low = if self.at(":") { None } else { Some(self.whole_expr()?) };
        let high = match self.eat(":") {
            false => low.clone(),
            true if self.at("]") && low.is_some() => None,
            true => Some(self.whole_expr()?),
        };
        self.close(opening, "]")?;
        Ok(Box::new([low, high]))
    }

    fn qualified_child(&mut self) -> Parsed<Box<Pattern>> {
        self.child(Self::qualified)
    }

    /// `every P`, `every-distinct(keys) P`, `not P`, or a guarded `P`.
    fn qualified(&mut self) -> Parsed<Box<Pattern>> {
        if self.peek().is_any(&["every", "not"]) { self.prefixed() } else { self.guarded() }
    }

    #[inline(never)]
    fn prefixed(&mut self) -> Parsed<Box<Pattern>> {
        let start = self.peek().span();
        let is_every = self.bump().is("every");
        let distinct = if is_every && self.eat_all(&["-", "distinct"]) { Some(self.distinct_keys()?) } else { None };
        let inner =
            self.child(|parser| if parser.at("[") { parser.bounded_repeat(false) } else { parser.qualified() })?;
        let kind = match distinct {
            Some(mut keys) => PatternKind::EveryDistinct { expiry: keys.pop_if(|last| is_period(last)), keys, inner },
            None if is_every => PatternKind::Every(inner),
            None => PatternKind::Not(inner),
        };
        Ok(self.node(kind, start))
    }

    /// The keys of `every-distinct`, and then its expiry if it has one.
    #[inline(never)]
    fn distinct_keys(&mut self) -> Parsed<Vec<Expr>> {
        let start = self.peek().span();
        let arguments = self.arguments(Self::whole_period)?;
        match arguments.iter().position(is_period) {
            _ if arguments.iter().all(is_period) => {
                Err(Diagnostic::error("`every-distinct` needs a key", self.since(start)))
            }
            Some(position) if position + 1 < arguments.len() => {
                Err(Diagnostic::error("the period of `every-distinct` comes after its keys", arguments[position].span))
            }
            _ => Ok(arguments),
        }
    }

    fn guarded(&mut self) -> Parsed<Box<Pattern>> {
        let start = self.peek().span();
        let mut pattern = if self.at("(") {
            self.parenthesized(|parser| parser.pattern_from(Precedence::FollowedBy))?
        } else {
            self.atom()?
        };
        pattern.span = self.since(start);
        while self.peek().is_any(&["where", "while"]) {
            pattern = self.guard(pattern)?;
        }
        Ok(pattern)
    }

    #[inline(never)]
    fn atom(&mut self) -> Parsed<Box<Pattern>> {
        let start = self.peek().span();
        let is_timer = self.at_all(&["timer", "."]) || self.peek().is_name() && self.ahead(1).is(":");
        let kind = if is_timer { self.timer()? } else { self.tagged_filter()? };
        Ok(self.node(kind, start))
    }

    fn tagged_filter(&mut self) -> Parsed<PatternKind> {
        let tag = if self.ahead(1).is("=") { Some(self.name("a tag")?) } else { None };
        if tag.is_some() {
            self.bump();
            if self.peek().is_any(&["(", "every", "not"]) || self.ahead(1).is(":") {
                let error =
                    Diagnostic::error("a tag names one event, so an event type must follow it", self.peek().span());
                return Err(error.help("put the tag just before the type, as in `every a=A`"));
            }
        }
        let first = self.peek();
        let filter = self.filter(if tag.is_some() { "an event type" } else { "a pattern" }).map_err(|error| {
            let Some(every) = closest(first.text, ["every"]).filter(|_| tag.is_none()) else { return error };
            suggest(
                Diagnostic::error(format!("`{}` is not a keyword", first.text), first.span()),
                first.span(),
                Some(every),
            )
        })?;
        self.check_filter_end(&filter, tag.is_some())?;
        Ok(PatternKind::Filter { tag, filter })
    }

    fn check_filter_end(&self, filter: &Filter, is_tagged: bool) -> Parsed<()> {
        if self.at_window() {
            return Err(Diagnostic::error("an event in a pattern can't have a data window", self.next_span(2)));
        }
        if self.at("as") && self.ahead(1).is_name() && !is_tagged {
            return Err(Diagnostic::error("in a pattern, the tag comes before the event type", self.next_span(2))
                .fix(before(filter.span), format!("{}=", self.ahead(1).text))
                .fix(after(filter.span).to(self.next_span(2)), ""));
        }
        Ok(())
    }
}

fn is_period(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Period(_))
}
