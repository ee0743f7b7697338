//! Numbers, texts, periods and the names of types.

use followby_kernel::Type;
use followby_kernel::limits::TEXT_BYTES_MAX;

use super::ast::{Expr, ExprKind, Name, Span};
use super::lexer::{Kind, Token};
use super::mistakes::{after, suggest};
use super::parser::{Parsed, Parser};
use crate::diagnostic::{Diagnostic, closest};

const SECOND: i64 = 1_000_000_000;

/// Each unit in nanoseconds, its spellings, and the spellings that EPL lacks. Longest first, as a period lists them.
const UNITS: [(i64, &[&str], &[&str]); 8] = [
    (604_800 * SECOND, &["week", "weeks"], &["w", "wk"]),
    (86_400 * SECOND, &["day", "days"], &["d"]),
    (3600 * SECOND, &["hour", "hours"], &["h", "hr", "hrs"]),
    (60 * SECOND, &["min", "minute", "minutes"], &["m", "mins"]),
    (SECOND, &["sec", "second", "seconds"], &["s", "secs"]),
    (1_000_000, &["msec", "millisecond", "milliseconds"], &["ms", "msecs", "milli", "millis"]),
    (1000, &["usec", "microsecond", "microseconds"], &["us", "µs", "usecs", "micro", "micros"]),
    (1, &["nsec", "nanosecond", "nanoseconds"], &["ns", "nsecs", "nano", "nanos"]),
];

/// Units whose length depends on the date.
const CALENDAR_UNITS: [&str; 4] = ["month", "months", "year", "years"];

const TYPES: [(&str, Type); 7] = [
    ("string", Type::Text),
    ("int", Type::Int),
    ("long", Type::Long),
    ("double", Type::Double),
    ("boolean", Type::Bool),
    ("integer", Type::Int),
    ("bool", Type::Bool),
];

/// Esper's other types, each with the nearest of ours.
const OTHER_TYPES: [(&str, &str); 7] = [
    ("float", "double"),
    ("short", "int"),
    ("byte", "int"),
    ("char", "string"),
    ("character", "string"),
    ("bigdecimal", "double"),
    ("biginteger", "long"),
];

pub(super) fn unit_nanos(token: Token<'_>) -> Option<i64> {
    UNITS.iter().find(|(_, spellings, _)| token.is_any(spellings)).map(|&(nanos, ..)| nanos)
}

/// A period as a rule would write it, in the largest unit that divides it.
pub(crate) fn period_text(nanos: i64) -> String {
    match UNITS.iter().find(|(unit, ..)| nanos > 0 && nanos % unit == 0) {
        Some((unit, spellings, _)) => {
            let is_plural = *unit >= 3600 * SECOND && nanos > *unit;
            format!("{} {}", nanos / unit, spellings[usize::from(is_plural)])
        }
        None => "0 sec".to_owned(),
    }
}

pub(super) fn is_type(token: Token<'_>) -> bool {
    TYPES.iter().any(|(spelling, _)| token.is(spelling))
}

/// The unit that a word which is none was probably meant for.
fn intended_unit(word: Token<'_>) -> Option<&'static str> {
    let known = UNITS.iter().find(|(_, _, slips)| word.is_any(slips)).map(|(_, spellings, _)| spellings[0]);
    known.or_else(|| closest(word.text, UNITS.iter().flat_map(|(_, spellings, _)| spellings.iter().copied())))
}

/// Words that may follow a count or a period, and are no part of it.
const AFTER_AMOUNT: [&str; 12] =
    ["all", "asc", "at", "define", "desc", "events", "first", "for", "last", "limit", "order", "snapshot"];

impl Parser<'_> {
    /// A number, with its sign if it has one.
    pub fn number(&mut self) -> Parsed<ExprKind> {
        let start = self.peek().span();
        let is_negative = self.eat("-");
        self.eat("+");
        let token = self.bump();
        let next = self.peek();
        let runs_on = next.kind == Kind::Word && next.start == token.span().end && !self.at_reserved();
        if runs_on && unit_nanos(next).is_none() && !next.is_any(&CALENDAR_UNITS) {
            let span = token.span().to(next.span());
            return Err(match intended_unit(next) {
                Some(_) => self.unknown_unit(),
                None => Diagnostic::error(format!("`{}` is not a number", span.text(self.source)), span),
            });
        }
        number(token.text, is_negative).map_err(|problem| {
            Diagnostic::error(format!("`{}` {problem}", self.since(start).text(self.source)), self.since(start))
        })
    }

    /// A quoted text. As in Esper, `\uXXXX` is the only escape with a meaning: any other gives the character itself.
    pub fn text(&mut self, what: &str) -> Parsed<String> {
        let token = self.peek();
        if token.kind != Kind::Text {
            return Err(self.expected(what, &[]));
        }
        self.bump();
        let mut rest = &token.text[1..token.text.len() - 1];
        if rest.len() > TEXT_BYTES_MAX {
            return Err(Diagnostic::error(
                format!("this text is too long: the limit is {TEXT_BYTES_MAX} bytes"),
                token.span(),
            ));
        }
        let mut text = String::new();
        while let Some(backslash) = rest.find('\\') {
            text.push_str(&rest[..backslash]);
            rest = &rest[backslash..];
            let (c, length) = escape(rest).ok_or_else(|| {
                let start = token.span().end - 1 - rest.len();
                Diagnostic::error(
                    "`\\u` must be followed by the four hex digits of a character",
                    Span { start, end: start + 2 },
                )
                .help("for a backslash, write two")
            })?;
            text.push(c);
            rest = &rest[length..];
        }
        Ok(text + rest)
    }

    /// An expression, or a period such as `1 min 30 sec`. The first amount may be any expression.
    pub fn expr_or_period(&mut self) -> Parsed<Expr> {
        let first = self.expr()?;
        if self.peek().kind == Kind::Word && !self.at_end_of_amount() { self.period_from(first) } else { Ok(first) }
    }

    fn at_end_of_amount(&self) -> bool {
        self.at_reserved() || self.peek().is_any(&AFTER_AMOUNT) && unit_nanos(self.ahead(1)).is_none()
    }

    pub fn period_from(&mut self, mut amount: Expr) -> Parsed<Expr> {
        let start = amount.span;
        let mut parts: Vec<(Expr, i64)> = Vec::new();
        loop {
            let unit = self.peek();
            let Some(nanos) = unit_nanos(unit) else {
                if unit.is_any(&CALENDAR_UNITS) {
                    let error = Diagnostic::unsupported("a period in months or years", unit.span());
                    return Err(error.help("count it in days, or use `timer:at` to follow the calendar"));
                }
                return match (parts.last(), unit.kind) {
                    (Some(&(_, last)), kind) if kind != Kind::Word => Err(self.missing_unit(amount.span, last)),
                    (None, _) if intended_unit(unit).is_none() && self.behind(1).kind != Kind::Number => Ok(amount),
                    _ => Err(self.unknown_unit()),
                };
            };
            if parts.last().is_some_and(|&(_, last)| last <= nanos) {
                return Err(Diagnostic::error("a period gives each unit once, the longest first", unit.span()));
            }
            if parts.is_empty() {
                self.deepen()?;
            }
            self.bump();
            parts.push((amount, nanos));
            let is_name = self.peek().is_name() && !self.at_end_of_amount();
            let is_signed = self.peek().is_any(&["+", "-"]) && self.ahead(1).kind == Kind::Number;
            if !(self.peek().kind == Kind::Number || is_signed || is_name) {
                return Ok(Expr { kind: ExprKind::Period(parts), span: self.since(start) });
            }
            amount = self.child(Self::operand)?;
        }
    }

    fn missing_unit(&self, amount: Span, last_nanos: i64) -> Diagnostic {
        let error = Diagnostic::error("this part of the period has no unit", amount);
        match UNITS.iter().find(|&&(nanos, ..)| nanos < last_nanos) {
            Some((_, spellings, _)) => error.help("add one").fix(after(amount), format!(" {}", spellings[0])),
            None => error,
        }
    }

    fn unknown_unit(&self) -> Diagnostic {
        let word = self.peek();
        let error = Diagnostic::error(format!("`{}` is not a unit of time", word.text), word.span());
        match intended_unit(word) {
            None => error.help("the units are `nsec`, `usec`, `msec`, `sec`, `min`, `hour`, `day` and `week`"),
            unit => suggest(error, word.span(), unit),
        }
    }

    /// The type of a variable or a cast.
    pub fn value_type(&mut self) -> Parsed<Type> {
        let name = self.type_name()?;
        if self.at("[") {
            return Err(Diagnostic::unsupported("an array type outside a schema", name.span.to(self.next_span(2))));
        }
        value_type(&name)
    }

    /// A name, perhaps with dots in it.
    pub fn type_name(&mut self) -> Parsed<Name> {
        let Name { mut text, span } = self.any_name("a type, such as `int` or `string`")?;
        while self.eat(".") {
            text.extend([".", &self.any_name("a type")?.text]);
        }
        Ok(Name { text, span: self.since(span) })
    }
}

/// The plain type of this name.
pub(crate) fn value_type(&Name { text: ref written, span }: &Name) -> Parsed<Type> {
    let last = written.rsplit('.').next().unwrap_or(written);
    let is = |spelling: &str| last.eq_ignore_ascii_case(spelling);
    let is_plain = last == written || written.starts_with("java.");
    if let Some(&(_, ty)) = TYPES.iter().find(|(spelling, _)| is_plain && is(spelling)) {
        return Ok(ty);
    }
    if let Some((_, nearest)) = OTHER_TYPES.iter().find(|(spelling, _)| is(spelling)) {
        let error = Diagnostic::unsupported(&format!("the type `{written}`"), span);
        return Err(error.help(format!("the nearest is `{nearest}`")).fix(span, *nearest));
    }
    let foreign =
        [("text", "string"), ("varchar", "string"), ("str", "string"), ("bigint", "long"), ("real", "double")];
    let intended = foreign.iter().find(|(spelling, _)| is(spelling)).map(|&(_, own)| own);
    Err(match intended.or_else(|| closest(last, TYPES.iter().map(|&(spelling, _)| spelling))) {
        None => Diagnostic::unsupported(&format!("the type `{written}`"), span).help(
            "use `string`, `int`, `long`, `double` or `boolean`; a field may also be a `Map`, an `object` or an earlier event type",
        ),
        intended => suggest(Diagnostic::error(format!("`{written}` is not a type"), span), span, intended),
    })
}

/// As in Esper, the digits decide between `int` and `long` before the sign applies.
fn number(written: &str, is_negative: bool) -> Result<ExprKind, &'static str> {
    const MALFORMED: &str = "is not a number";
    let hex = written.strip_prefix("0x").or_else(|| written.strip_prefix("0X"));
    let (digits, radix) = hex.map_or((written, 10), |digits| (digits, 16));
    let (digits, is_long) = digits.strip_suffix(['l', 'L']).map_or((digits, false), |digits| (digits, true));
    if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) {
        let too_large = "does not fit in a `long`";
        let magnitude = u64::from_str_radix(digits, radix).map_err(|_| too_large)?;
        let value = if is_negative { -i128::from(magnitude) } else { i128::from(magnitude) };
        return match i32::try_from(magnitude) {
            Ok(small) if !is_long => Ok(ExprKind::Int(if is_negative { -small } else { small })),
            _ => i64::try_from(value).map(ExprKind::Long).map_err(|_| too_large),
        };
    }
    if hex.is_some() || is_long {
        return Err(MALFORMED);
    }
    let value = match digits.strip_suffix(['f', 'F']) {
        Some(digits) => digits.parse::<f32>().map(f64::from),
        None => digits.trim_end_matches(['d', 'D']).parse(),
    };
    match value.map_err(|_| MALFORMED)? {
        value if value.is_finite() => Ok(ExprKind::Double(if is_negative { -value } else { value })),
        _ => Err("is too large for its type"),
    }
}

/// The character that the escape at the start of `rest` stands for, and the escape's length.
fn escape(rest: &str) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = rest.get(at..at + 6)?.strip_prefix("\\u")?;
        digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| u16::from_str_radix(digits, 16).ok())?
    };
    match rest[1..].chars().next()? {
        'u' => {
            let c = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
            Some((c, 6 * c.len_utf16()))
        }
        c => Some((c, 1 + c.len_utf8())),
    }
}
