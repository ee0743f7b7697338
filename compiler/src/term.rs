//! Checked expressions. Each distinct one is stored once, so equal terms have equal ids, and constants fold as they are
//! built, with the kernel's own arithmetic.

use std::collections::{HashMap, HashSet};

use followby_kernel::builtins::{self, Answer, Argument, Spill};
use followby_kernel::tables::{Builtin, CausalOp, OpKind, Reg};
use followby_kernel::{Type, ops, word};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

/// A tag of a pattern or a variable of a row pattern, numbered within its rule.
pub type TagId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// Of the literal `null`, which takes whatever type is asked of it.
    Null,
    Value(Type),
    List,
    Element,
}

pub const BOOL: Ty = Ty::Value(Type::Bool);
pub const INT: Ty = Ty::Value(Type::Int);
pub const LONG: Ty = Ty::Value(Type::Long);
pub const DOUBLE: Ty = Ty::Value(Type::Double);
pub const TEXT: Ty = Ty::Value(Type::Text);
pub const OBJECT: Ty = Ty::Value(Type::Object);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Null,
    Word(u64),
    LongText(String),
    /// Of the current event.
    Field(u32),
    /// A register that changes while the rules run: a variable, or a `prev` value.
    Register(Reg),
    /// An op with no operand.
    Reading(OpKind),
    /// `value`, as it was for the event that the tag holds.
    Tagged {
        tag: TagId,
        value: Term,
    },
    /// The events of a tag under `depth` repeats.
    List {
        tag: TagId,
        depth: u32,
    },
    /// `value`, as it was for an element of the tag's list.
    Item {
        tag: TagId,
        element: Term,
        value: Term,
    },
    /// The tag's list as an array of events, with all these fields. As a `long`, it is their bundle.
    Packed {
        tag: TagId,
        list: Term,
        fields: Vec<Term>,
    },
    /// A subquery or a `prev`: one of its statement's lookups, and what it is passed.
    Lookup {
        /// Tells it from those of other statements.
        statement: u32,
        index: u32,
        passes: Vec<(Reg, Term)>,
        reads_row: bool,
    },
    /// `value`, as it was so many events earlier.
    Prior {
        depth: u32,
        value: Term,
    },
    /// A fold's element or its running result.
    Local(u32),
    Op(OpKind, Term, Term),
    /// The op applied from left to right.
    Chain(OpKind, Vec<Term>),
    /// A built-in function or a user's, and its arguments.
    Call(OpKind, Vec<Term>),
    /// The value of the first arm whose test is true.
    Choose {
        arms: Vec<[Term; 2]>,
        otherwise: Term,
    },
    Fold {
        list: Term,
        element: Term,
        result: Term,
        first: Term,
        next: Term,
    },
}

impl Kind {
    /// The terms that it is made of, but for what is read from a tag's own event.
    pub fn parts_mut(&mut self) -> Vec<&mut Term> {
        match self {
            Self::Op(_, a, b) => vec![a, b],
            Self::Chain(_, terms) | Self::Call(_, terms) => terms.iter_mut().collect(),
            Self::Choose { arms, otherwise } => arms.as_flattened_mut().iter_mut().chain([otherwise]).collect(),
            Self::Fold { list, first, next, .. } => vec![list, first, next],
            Self::Lookup { passes, .. } => passes.iter_mut().map(|(_, term)| term).collect(),
            Self::Item { element: part, .. } | Self::Packed { list: part, .. } | Self::Prior { value: part, .. } => {
                vec![part]
            }
            _ => Vec::new(),
        }
    }

    /// The tag that it reads itself.
    pub fn tag(&self) -> Option<TagId> {
        match *self {
            Self::Tagged { tag, .. } | Self::List { tag, .. } | Self::Item { tag, .. } | Self::Packed { tag, .. } => {
                Some(tag)
            }
            _ => None,
        }
    }
}

/// What a term's value depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    pub event: bool,
    pub tags: bool,
    /// The clock, or a variable.
    pub volatile: bool,
}

impl Reads {
    pub const EVENT: Self = Self { event: true, tags: false, volatile: false };
    pub const TAGS: Self = Self { event: false, tags: true, volatile: false };

    fn and(self, other: Self) -> Self {
        Self { event: self.event | other.event, tags: self.tags | other.tags, volatile: self.volatile | other.volatile }
    }
}

#[derive(Default)]
pub struct Terms {
    terms: Vec<(Kind, Ty, Reads)>,
    ids: HashMap<(Kind, Ty), Term>,
    locals: u32,
}

impl Terms {
    pub fn kind(&self, term: Term) -> &Kind {
        &self.terms[term.0 as usize].0
    }

    pub fn ty(&self, term: Term) -> Ty {
        self.terms[term.0 as usize].1
    }

    pub fn reads(&self, term: Term) -> Reads {
        self.terms[term.0 as usize].2
    }

    /// Whether its values may be counted references.
    pub fn is_counted(&self, term: Term) -> bool {
        matches!(self.ty(term), TEXT | OBJECT | Ty::List)
    }

    pub fn word(&self, term: Term) -> Option<u64> {
        if let Kind::Word(word) = self.kind(term) { Some(*word) } else { None }
    }

    pub fn is_constant(&self, term: Term) -> bool {
        matches!(self.kind(term), Kind::Null | Kind::Word(_) | Kind::LongText(_))
    }

    pub fn is_null(&self, term: Term) -> bool {
        *self.kind(term) == Kind::Null
    }

    pub fn constant_text(&self, term: Term) -> Option<String> {
        match self.kind(term) {
            Kind::LongText(text) => Some(text.clone()),
            Kind::Word(text) if self.ty(term) == TEXT => {
                String::from_utf8(text.to_le_bytes()[..word::short_text_len(*text)].to_vec()).ok()
            }
            _ => None,
        }
    }

    fn text_len(&self, text: Term) -> Option<usize> {
        match self.kind(text) {
            Kind::LongText(text) => Some(text.len()),
            Kind::Word(text) => Some(word::short_text_len(*text)),
            _ => None,
        }
    }

    /// The `int` that was widened to this `long`, if there is one.
    pub fn narrow(&self, term: Term) -> Option<Term> {
        (self.ty(term) == LONG).then(|| self.ids.get(&(self.kind(term).clone(), INT)).copied()).flatten()
    }

    pub fn add(&mut self, kind: Kind, ty: Ty) -> Term {
        let all = |terms: &[Term]| terms.iter().fold(Reads::default(), |reads, &term| reads.and(self.reads(term)));
        let reads = match &kind {
            Kind::Null | Kind::Word(_) | Kind::LongText(_) | Kind::Local(_) => Reads::default(),
            Kind::Field(_)
            | Kind::Reading(OpKind::Causal(CausalOp::Serial | CausalOp::Root { .. } | CausalOp::AnyRoot)) => {
                Reads::EVENT
            }
            Kind::Register(_) | Kind::Reading(_) => Reads { volatile: true, ..Reads::default() },
            Kind::Tagged { .. } | Kind::List { .. } | Kind::Packed { .. } => Reads::TAGS,
            Kind::Item { element, .. } => self.reads(*element).and(Reads::TAGS),
            Kind::Lookup { passes, reads_row, .. } => {
                let own = Reads { event: false, tags: *reads_row, volatile: true };
                passes.iter().fold(own, |reads, &(_, term)| reads.and(self.reads(term)))
            }
            Kind::Prior { .. } => Reads::TAGS,
            Kind::Op(_, a, b) => all(&[*a, *b]),
            Kind::Chain(_, terms) | Kind::Call(_, terms) => all(terms),
            Kind::Choose { arms, otherwise } => all(arms.as_flattened()).and(self.reads(*otherwise)),
            Kind::Fold { list, first, next, .. } => all(&[*list, *first, *next]),
        };
        *self.ids.entry((kind, ty)).or_insert_with_key(|(kind, _)| {
            self.terms.push((kind.clone(), ty, reads));
            Term(self.terms.len() as u32 - 1)
        })
    }

    /// The term and all that it is made of, each once, without looking into those that `enters` refuses.
    pub fn walk(&self, terms: impl IntoIterator<Item = Term>, enters: impl Fn(Term) -> bool) -> Vec<Term> {
        let (mut waiting, mut seen, mut found) = (Vec::from_iter(terms), HashSet::new(), Vec::new());
        waiting.reverse();
        while let Some(term) = waiting.pop() {
            if seen.insert(term) {
                found.push(term);
                if enters(term) {
                    waiting.extend(self.kind(term).clone().parts_mut().into_iter().rev().map(|part| *part));
                }
            }
        }
        found
    }

    /// Whether the term, or anything that it is made of, is of such a kind.
    pub fn contains(&self, term: Term, is_it: impl Fn(&Kind) -> bool) -> bool {
        self.walk([term], |_| true).into_iter().any(|part| is_it(self.kind(part)))
    }

    /// As `rewrite`, where nothing can fail.
    pub fn substitute(
        &mut self,
        term: Term,
        done: &mut HashMap<Term, Term>,
        mut replace: impl FnMut(&mut Self, Term) -> Option<Term>,
    ) -> Term {
        let Ok(rewritten) =
            self.rewrite(term, done, &mut |terms, part| Ok::<_, std::convert::Infallible>(replace(terms, part)));
        rewritten
    }

    /// Rebuilds a term from the top. Where `replace` gives nothing, it is asked about the term's parts.
    pub fn rewrite<E>(
        &mut self,
        term: Term,
        done: &mut HashMap<Term, Term>,
        replace: &mut impl FnMut(&mut Self, Term) -> Result<Option<Term>, E>,
    ) -> Result<Term, E> {
        if let Some(&known) = done.get(&term) {
            return Ok(known);
        }
        let rewritten = match replace(self, term)? {
            Some(replaced) => replaced,
            None => {
                let mut kind = self.kind(term).clone();
                for part in kind.parts_mut() {
                    *part = self.rewrite(*part, done, replace)?;
                }
                self.add(kind, self.ty(term))
            }
        };
        done.insert(term, rewritten);
        Ok(rewritten)
    }

    /// A term of the current event, as a term of the tag's.
    pub fn through_tag(&mut self, term: Term, tag: TagId) -> Term {
        self.substitute(term, &mut HashMap::new(), |terms, part| {
            matches!(terms.kind(part), Kind::Field(_))
                .then(|| terms.add(Kind::Tagged { tag, value: part }, terms.ty(part)))
        })
    }

    /// The tests that must all be true for this one to be.
    pub fn conjuncts(&self, test: Term, tests: &mut Vec<Term>) {
        match self.kind(test) {
            Kind::Chain(OpKind::And, parts) => parts.iter().for_each(|&part| self.conjuncts(part, tests)),
            Kind::Op(OpKind::Coalesce, inner, otherwise) if self.word(*otherwise) == Some(0) => {
                self.conjuncts(*inner, tests)
            }
            Kind::Word(1) => {}
            _ => tests.push(test),
        }
    }

    pub fn null(&mut self, ty: Ty) -> Term {
        self.add(Kind::Null, ty)
    }

    pub fn truth(&mut self, value: bool) -> Term {
        self.add(Kind::Word(value.into()), BOOL)
    }

    pub fn whole(&mut self, value: i64, ty: Ty) -> Term {
        self.add(Kind::Word(value as u64), ty)
    }

    pub fn double(&mut self, value: f64) -> Term {
        self.add(Kind::Word(word::from_double(value)), DOUBLE)
    }

    pub fn text(&mut self, text: &str) -> Term {
        self.add(word::short_text(text.as_bytes()).map_or_else(|| Kind::LongText(text.to_owned()), Kind::Word), TEXT)
    }

    pub fn local(&mut self, ty: Ty) -> Term {
        self.locals += 1;
        self.add(Kind::Local(self.locals), ty)
    }

    pub fn op(&mut self, kind: OpKind, a: Term, b: Term, ty: Ty) -> Term {
        if is_strict(kind) && (self.is_null(a) || self.is_null(b)) {
            return self.null(ty);
        }
        match (self.word(a), self.word(b)) {
            (Some(a), Some(b)) if kind.is_plain() => {
                self.add(ops::apply(kind, a, b).map_or(Kind::Null, Kind::Word), ty)
            }
            _ if kind == OpKind::Concat
                && self.text_len(a).zip(self.text_len(b)).is_some_and(|(a, b)| a + b <= FOLDED_TEXT_BYTES_MAX) =>
            {
                let joined: String = [a, b].iter().filter_map(|&part| self.constant_text(part)).collect();
                self.text(&joined)
            }
            _ => self.add(Kind::Op(kind, a, b), ty),
        }
    }

    pub fn unary(&mut self, kind: OpKind, a: Term, ty: Ty) -> Term {
        self.op(kind, a, a, ty)
    }

    /// The arguments must have the types of the function's parameters.
    pub fn builtin(&mut self, function: Builtin, arguments: &[Term]) -> Term {
        let ty = Ty::Value(function.signature(|_, result| result));
        if arguments.iter().any(|&term| self.is_null(term)) {
            return self.null(ty);
        }
        let folded = arguments.iter().all(|&term| self.is_constant(term)).then(|| self.folded(function, arguments, ty));
        folded.flatten().unwrap_or_else(|| self.add(Kind::Call(OpKind::Builtin(function), arguments.to_vec()), ty))
    }

    fn folded(&mut self, function: Builtin, constants: &[Term], ty: Ty) -> Option<Term> {
        let texts: Vec<String> = constants.iter().map(|&term| self.constant_text(term).unwrap_or_default()).collect();
        let words = constants.iter().map(|&term| self.word(term).unwrap_or(0));
        let arguments: Vec<_> =
            words.zip(&texts).map(|(word, text)| Argument { word, bytes: text.as_bytes() }).collect();
        let mut buffer = [0; FOLDED_TEXT_BYTES_MAX];
        let mut out = Spill::new(&mut buffer);
        Some(match (builtins::apply(function, &arguments, &mut out), out.len) {
            (None, _) => self.null(ty),
            (Some(Answer::Word(word)), _) => self.add(Kind::Word(word), ty),
            (Some(Answer::Written), len) => self.text(str::from_utf8(buffer.get(..len).filter(|_| ty == TEXT)?).ok()?),
        })
    }

    /// At least one term.
    pub fn chain(&mut self, kind: OpKind, terms: Vec<Term>, ty: Ty) -> Term {
        match terms[..] {
            [only] => only,
            [first, ..] if kind.is_plain() && terms.iter().all(|&term| self.is_constant(term)) => {
                terms[1..].iter().fold(first, |result, &term| self.op(kind, result, term, ty))
            }
            _ => self.add(Kind::Chain(kind, terms), ty),
        }
    }

    /// All of these tests, or `None` if there is none.
    pub fn all(&mut self, tests: Vec<Term>) -> Option<Term> {
        (!tests.is_empty()).then(|| self.chain(OpKind::And, tests, BOOL))
    }

    pub fn not(&mut self, test: Term) -> Term {
        self.unary(OpKind::Not, test, BOOL)
    }

    /// The test, but false where it is null.
    pub fn or_false(&mut self, test: Term) -> Term {
        let no = self.truth(false);
        self.op(OpKind::Coalesce, test, no, BOOL)
    }

    pub fn is_present(&mut self, term: Term) -> Term {
        let null = self.null(self.ty(term));
        let is_null = self.op(OpKind::Is, term, null, BOOL);
        self.not(is_null)
    }

    /// `value` where the test is true, and else `otherwise`.
    pub fn choose(&mut self, test: Term, value: Term, otherwise: Term) -> Term {
        self.add(Kind::Choose { arms: vec![[test, value]], otherwise }, self.ty(value))
    }

    /// Converts a null to any type, a number to a wider one, or an object to the value in it.
    pub fn widen(&mut self, term: Term, ty: Ty) -> Term {
        match (self.ty(term), ty) {
            (Ty::Null, _) => self.null(ty),
            (OBJECT, Ty::Value(to)) if ty != OBJECT => self.builtin(Builtin::Unpack(to), &[term]),
            (INT | LONG, DOUBLE) => self.unary(OpKind::ToDouble, term, ty),
            // An `int` is kept as a `long` is.
            (INT, LONG) if !matches!(self.kind(term), Kind::Local(_)) => self.add(self.kind(term).clone(), ty),
            (INT, LONG) => self.unary(OpKind::Copy, term, ty),
            _ => term,
        }
    }
}

/// Constants built from constants could otherwise double in size at every statement.
const FOLDED_TEXT_BYTES_MAX: usize = 1 << 12;

/// Whether the op gives null for a null.
pub fn is_strict(kind: OpKind) -> bool {
    !matches!(kind, OpKind::Is | OpKind::And | OpKind::Or | OpKind::Coalesce | OpKind::Average)
}
