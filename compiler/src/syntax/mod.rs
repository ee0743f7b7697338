//! EPL text to a syntax tree.
//!
//! Syntax and precedence are Esper's, though fewer words are reserved. EPL that the tree can't hold is refused by name.
//!
//! No pattern and no expression is more than `NESTING_MAX` edges deep, so later passes may recurse. The two are
//! counted apart: an expression may be that deep inside a pattern that is that deep.

pub mod ast;
mod cap;
mod causes;
mod clauses;
mod declaration;
mod expr;
mod lexer;
mod literal;
mod mistakes;
mod operand;
mod parser;
mod pattern;
mod query_ast;
mod recognize;
mod roles;
mod select;
mod statement;
mod stores;
#[cfg(test)]
mod tests;
mod timer;
mod trigger;

pub(crate) use lexer::{Piece, find, one_line, pieces};
pub(crate) use literal::{period_text, value_type};
pub(crate) use mistakes::{after, before};
pub(crate) use parser::is_plain_name;
pub(crate) use statement::parse;
