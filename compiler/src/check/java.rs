//! The classes of `java.lang` that EPL knows without an import, and their constants.

use std::f64::consts;

use crate::syntax::ast::{Expr, ExprKind, Name};

const CLASSES: [&str; 11] =
    ["Math", "StrictMath", "Integer", "Long", "Double", "Float", "Short", "Byte", "Boolean", "String", "System"];

/// The class that stands before a dot: `Math`, or `java.lang.Math`.
pub fn class(base: &Expr) -> Option<&str> {
    match &base.kind {
        ExprKind::Name(name) if CLASSES.contains(&name.text.as_str()) => Some(&name.text),
        ExprKind::Member { base, name } => {
            let ExprKind::Member { base: root, name: package } = &base.kind else { return None };
            let is_java = matches!(&root.kind, ExprKind::Name(root) if root.text == "java");
            (is_java && package.text == "lang").then_some(&name.text)
        }
        _ => None,
    }
}

/// The literal that `base.name` stands for.
pub fn constant(base: &Expr, name: &Name) -> Option<ExprKind> {
    Some(match (class(base)?, name.text.as_str()) {
        ("Math", "PI") => ExprKind::Double(consts::PI),
        ("Math", "E") => ExprKind::Double(consts::E),
        ("Integer", "MIN_VALUE") => ExprKind::Int(i32::MIN),
        ("Integer", "MAX_VALUE") => ExprKind::Int(i32::MAX),
        ("Long", "MIN_VALUE") => ExprKind::Long(i64::MIN),
        ("Long", "MAX_VALUE") => ExprKind::Long(i64::MAX),
        ("Double", "MIN_VALUE") => ExprKind::Double(f64::from_bits(1)),
        ("Double", "MAX_VALUE") => ExprKind::Double(f64::MAX),
        ("Double", "NaN") => ExprKind::Double(f64::NAN),
        ("Double", "POSITIVE_INFINITY") => ExprKind::Double(f64::INFINITY),
        ("Double", "NEGATIVE_INFINITY") => ExprKind::Double(f64::NEG_INFINITY),
        _ => return None,
    })
}
