//! `@cap(64 KB, drop_oldest)`

use followby_kernel::tables::{Cap, Policy};

use super::lexer::Kind;
use super::parser::{Parsed, Parser};
use crate::diagnostic::Diagnostic;

const UNITS: [(&[&str], u32); 4] = [(&["bytes", "B"], 0), (&["KB", "K"], 10), (&["MB", "M"], 20), (&["GB", "G"], 30)];
const POLICIES: [(&str, Policy); 3] =
    [("stop", Policy::Stop), ("drop_oldest", Policy::DropOldest), ("refuse_newest", Policy::RefuseNewest)];

impl Parser<'_> {
    /// What follows `@cap`.
    pub fn cap(&mut self) -> Parsed<Cap> {
        let opening = self.peek();
        self.expect("(")?;
        let amount = self.peek();
        if amount.kind != Kind::Number {
            return Err(self.expected("a size, such as `64 KB`", &[]));
        }
        self.bump();
        let Some((_, shift)) = UNITS.iter().find(|(names, _)| self.peek().is_any(names)) else {
            return Err(self.expected("`bytes`, `KB`, `MB` or `GB`", &["bytes", "KB", "MB", "GB"]));
        };
        self.bump();
        let bytes = amount.text.parse::<f64>().map(|amount| amount * f64::from(1 << shift)).ok();
        let bytes = bytes.filter(|bytes| (1.0..=(1u64 << 40) as f64).contains(bytes));
        let bytes =
            bytes.ok_or_else(|| Diagnostic::error("a cap is from 1 byte to 1,024 GB", self.since(amount.span())))?;
        let mut policy = Policy::Stop;
        if self.eat(",") {
            let names = POLICIES.map(|(name, _)| name);
            let found = POLICIES.into_iter().find(|(name, _)| self.eat(name));
            policy = found.ok_or_else(|| self.expected("`stop`, `drop_oldest` or `refuse_newest`", &names))?.1;
        }
        self.close(opening, ")")?;
        Ok(Cap { bytes: bytes as u64, policy })
    }
}
