//! The name of a column that has no `as`: its expression, written the way Esper writes it.
//!
//! Brackets stay only round an operand that binds more loosely than its operator, so two expressions can share a name.

use followby_kernel::builtins::write_double;

use super::java;
use crate::syntax::ast::{BinaryOp, Expr, ExprKind};

/// From loosest to tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Case,
    Or,
    And,
    Bits,
    Not,
    Equality,
    Relation,
    Concat,
    Sum,
    Product,
    Operand,
}

pub fn heading(expr: &Expr, source: &str) -> String {
    Writer { source }.operand(expr, Binding::Case)
}

fn operator(op: BinaryOp) -> (&'static str, Binding) {
    match op {
        BinaryOp::Add => ("+", Binding::Sum),
        BinaryOp::Subtract => ("-", Binding::Sum),
        BinaryOp::Multiply => ("*", Binding::Product),
        BinaryOp::Divide => ("/", Binding::Product),
        BinaryOp::Remainder => ("%", Binding::Product),
        BinaryOp::Concat => ("||", Binding::Concat),
        BinaryOp::BitAnd => ("&", Binding::Bits),
        BinaryOp::BitOr => ("|", Binding::Bits),
        BinaryOp::BitXor => ("^", Binding::Bits),
        BinaryOp::Equal => ("=", Binding::Equality),
        BinaryOp::NotEqual => ("!=", Binding::Equality),
        BinaryOp::Is => (" is ", Binding::Equality),
        BinaryOp::IsNot => (" is not ", Binding::Equality),
        BinaryOp::Less => ("<", Binding::Relation),
        BinaryOp::LessOrEqual => ("<=", Binding::Relation),
        BinaryOp::Greater => (">", Binding::Relation),
        BinaryOp::GreaterOrEqual => (">=", Binding::Relation),
    }
}

/// A double as Java prints it.
fn double(value: f64) -> String {
    let mut text = String::new();
    let _ = write_double(&mut text, value);
    text
}

struct Writer<'a> {
    source: &'a str,
}

impl Writer<'_> {
    fn operand(&self, expr: &Expr, under: Binding) -> String {
        let (text, binding) = self.write(expr);
        if binding < under { format!("({text})") } else { text }
    }

    fn joined<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>, separator: &str, under: Binding) -> String {
        exprs.into_iter().map(|expr| self.operand(expr, under)).collect::<Vec<_>>().join(separator)
    }

    /// The text of an expression, up to the brackets that close it.
    fn unclosed(&self, expr: &Expr) -> &str {
        expr.span.text(self.source).trim_end_matches(|letter: char| letter == ')' || letter.is_whitespace())
    }

    fn write(&self, expr: &Expr) -> (String, Binding) {
        let free = |expr: &Expr| self.operand(expr, Binding::Case);
        let tested = |value: &Expr, negated: bool, test: String| {
            let not = if negated { " not" } else { "" };
            (format!("{}{not} {test}", self.operand(value, Binding::Relation)), Binding::Relation)
        };
        let text = match &expr.kind {
            ExprKind::Or(tests) => return (self.joined(tests, " or ", Binding::Or), Binding::Or),
            ExprKind::And(tests) => return (self.joined(tests, " and ", Binding::And), Binding::And),
            ExprKind::Not(test) => return (format!("not {}", self.operand(test, Binding::Not)), Binding::Not),
            ExprKind::Negate(value) => {
                return (format!("-1*{}", self.operand(value, Binding::Product)), Binding::Product);
            }
            ExprKind::Binary { op, left, right } => {
                let (sign, binding) = operator(*op);
                return (self.joined([&**left, right], sign, binding), binding);
            }
            ExprKind::In { value, items, negated } => {
                return tested(value, *negated, format!("in ({})", self.joined(items, ",", Binding::Relation)));
            }
            ExprKind::Range { value, low, high, includes, negated } => {
                let ends = |separator| self.joined([&**low, high], separator, Binding::Relation);
                let test = match includes {
                    [true, true] => format!("between {}", ends(" and ")),
                    [true, false] => format!("in [{})", ends(":")),
                    [false, true] => format!("in ({}]", ends(":")),
                    [false, false] => format!("in ({})", ends(":")),
                };
                return tested(value, *negated, test);
            }
            ExprKind::Like { value, pattern, escape, negated } => {
                let escape = escape.map(|escape| format!(" escape \"{escape}\"")).unwrap_or_default();
                return tested(value, *negated, format!("like {}{escape}", self.operand(pattern, Binding::Relation)));
            }
            ExprKind::Regexp { value, pattern, negated } => {
                return tested(value, *negated, format!("regexp {}", self.operand(pattern, Binding::Relation)));
            }
            ExprKind::Quantified { op, value, items, all } => {
                let ((sign, binding), word) = (operator(*op), if *all { "all" } else { "any" });
                let items = self.joined(items, ",", binding);
                return (format!("{}{sign}{word}({items})", self.operand(value, binding)), binding);
            }
            ExprKind::Dynamic(_) => expr.span.text(self.source).replace('"', "'"),
            ExprKind::Case { subject, arms, otherwise } => {
                let subject = subject.iter().map(|subject| format!(" {}", free(subject)));
                let arms = arms.iter().map(|(when, then)| format!(" when {} then {}", free(when), free(then)));
                let otherwise = otherwise.iter().map(|otherwise| format!(" else {}", free(otherwise)));
                return (
                    format!("case{} end", subject.chain(arms).chain(otherwise).collect::<String>()),
                    Binding::Case,
                );
            }
            ExprKind::Null => "null".to_owned(),
            ExprKind::Bool(value) => value.to_string(),
            ExprKind::Int(value) => value.to_string(),
            ExprKind::Long(value) => value.to_string(),
            ExprKind::Double(value) if self.unclosed(expr).ends_with(['f', 'F']) => {
                double((*value as f32).to_string().parse().unwrap_or(*value))
            }
            ExprKind::Double(value) => double(*value),
            ExprKind::Text(text) => format!("\"{text}\""),
            ExprKind::Name(name) if name.text == "current_timestamp" => "current_timestamp()".to_owned(),
            ExprKind::Name(name) => name.text.clone(),
            ExprKind::Member { base, name } => match java::constant(base, name) {
                Some(kind) => free(&Expr { kind, span: base.span }),
                None => format!("{}.{}", self.operand(base, Binding::Operand), name.text),
            },
            ExprKind::Index { base, index } => format!("{}[{}]", self.operand(base, Binding::Operand), free(index)),
            ExprKind::Call { base, name, args } => {
                let base = base.as_ref().map(|base| self.operand(base, Binding::Operand) + ".").unwrap_or_default();
                let shown = args.iter().filter(|arg| !matches!(arg.kind, ExprKind::Lambda { .. }));
                format!("{base}{}({})", name.text, self.joined(shown, ",", Binding::Case))
            }
            ExprKind::Cast { value, .. } => {
                let ty = self.unclosed(expr).rsplit(|letter: char| letter == ',' || letter.is_whitespace()).next();
                format!("cast({},{})", free(value), ty.unwrap_or_default())
            }
            ExprKind::Distinct(value) => format!("distinct {}", free(value)),
            ExprKind::Filter(test) => format!("filter:{}", free(test)),
            ExprKind::Subquery(_) | ExprKind::Period(_) | ExprKind::Star | ExprKind::Lambda { .. } => {
                expr.span.text(self.source).to_owned()
            }
        };
        (text, Binding::Operand)
    }
}
