//! Users' own functions and aggregates.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use crate::builtins::{Answer, Spill};
use crate::limits::{AGGREGATE_BYTES_MAX, ARGUMENTS_MAX};
use crate::row::Value;
use crate::schema::Type;
use crate::tables::Signature;
use crate::word;

mod sealed {
    pub trait Word {
        const TYPE: super::Type;
        fn word(self) -> u64;
    }
}

/// What a function or an aggregate can give: `bool`, `i32`, `i64` or `f64`.
pub trait Scalar: sealed::Word {}

macro_rules! scalar {
    ($($rust:ty: $ty:ident = $word:expr;)*) => {$(
        impl Scalar for $rust {}
        impl sealed::Word for $rust {
            const TYPE: Type = Type::$ty;
            fn word(self) -> u64 {
                $word(self)
            }
        }
    )*};
}

scalar! {
    bool: Bool = u64::from;
    i32: Int = |value| i64::from(value) as u64;
    i64: Long = i64::cast_unsigned;
    f64: Double = word::from_double;
}

/// The state of a user's aggregate, for one group. It starts as all zeros, and lives in the engine's arena.
pub trait Aggregate: Pod {
    type Output: Scalar;

    /// An event enters the window. Any argument may be [`Value::Null`].
    fn enter(&mut self, arguments: &[Value<'_>]);

    /// An event leaves, with the arguments that it entered with.
    fn leave(&mut self, arguments: &[Value<'_>]);

    /// `None` is null.
    fn value(&self) -> Option<Self::Output>;
}

/// An aggregate with its type erased. Each function takes the `Signature::state_words` words of one state.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct ErasedAggregate {
    pub enter: fn(&mut [u64], &[Value<'_>]),
    pub leave: fn(&mut [u64], &[Value<'_>]),
    pub value: fn(&[u64]) -> Option<u64>,
}

type ErasedScalar = dyn Fn(&[Value<'_>], &mut Spill<'_>) -> Option<Answer> + Send + Sync;

#[derive(Clone)]
enum Code {
    Scalar(Arc<ErasedScalar>),
    Aggregate(ErasedAggregate),
}

/// A registered function or aggregate.
#[doc(hidden)]
#[derive(Clone)]
pub struct Function {
    pub signature: Signature,
    code: Code,
}

impl Function {
    pub fn aggregate(&self) -> Option<ErasedAggregate> {
        if let Code::Aggregate(aggregate) = self.code { Some(aggregate) } else { None }
    }

    pub(crate) fn call(&self, arguments: &[Value<'_>], out: &mut Spill<'_>) -> Option<Answer> {
        if let Code::Scalar(function) = &self.code { function(arguments, out) } else { None }
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.signature == other.signature
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.signature.fmt(f)
    }
}

/// Functions and aggregates that rules may call by name, in any letter case. Give them to the compiler, and again to
/// [`Program::from_image_with`](crate::Program::from_image_with).
///
/// Each argument has its parameter's type, or is [`Value::Null`]. A function must depend on its arguments alone: the
/// engine may share one call between rules, repeat it, or make it where its value isn't needed. Panics aren't caught.
///
/// A later function of the same name replaces an earlier one, and a built-in function goes before both.
///
/// ```
/// use followby_kernel::{Functions, Type, Value};
///
/// let functions = Functions::new()
///     .scalar("mid", &[Type::Double, Type::Double], |arguments| match arguments {
///         [Value::Double(bid), Value::Double(ask)] => Some(bid.midpoint(*ask)),
///         _ => None,
///     })
///     .text("padded", &[Type::Long], |arguments, out| match arguments {
///         [Value::Long(id)] => write!(out, "{id:012}").ok(),
///         _ => None,
///     });
/// ```
///
/// # Panics
/// Registering panics past [`ARGUMENTS_MAX`] parameters.
#[derive(Clone, Debug, Default)]
pub struct Functions(pub(crate) BTreeMap<String, Function>);

fn state<A: Pod>(words: &mut [u64]) -> &mut A {
    bytemuck::from_bytes_mut(&mut bytemuck::cast_slice_mut(words)[..size_of::<A>()])
}

impl Functions {
    pub fn new() -> Self {
        Self::default()
    }

    fn with(mut self, name: &str, parameters: &[Type], result: Type, state_words: Option<u32>, code: Code) -> Self {
        assert!(parameters.len() <= ARGUMENTS_MAX, "`{name}` has more parameters than the limit of {ARGUMENTS_MAX}");
        let signature = Signature { name: name.to_owned(), parameters: parameters.to_vec(), result, state_words };
        self.0.insert(name.to_ascii_lowercase(), Function { signature, code });
        self
    }

    /// Adds a function that gives a number or a boolean, or `None` for null.
    pub fn scalar<R: Scalar>(
        self,
        name: &str,
        parameters: &[Type],
        function: impl Fn(&[Value<'_>]) -> Option<R> + Send + Sync + 'static,
    ) -> Self {
        let code = Code::Scalar(Arc::new(move |arguments, _| Some(Answer::Word(function(arguments)?.word()))));
        self.with(name, parameters, R::TYPE, None, code)
    }

    /// Adds a function that writes text, or gives `None` for null. For long text it is called twice, first to measure.
    pub fn text(
        self,
        name: &str,
        parameters: &[Type],
        function: impl Fn(&[Value<'_>], &mut dyn fmt::Write) -> Option<()> + Send + Sync + 'static,
    ) -> Self {
        let code = Code::Scalar(Arc::new(move |arguments, out| function(arguments, out).map(|()| Answer::Written)));
        self.with(name, parameters, Type::Text, None, code)
    }

    /// Adds an aggregate, whose state is at most [`AGGREGATE_BYTES_MAX`] bytes, aligned to at most 8.
    pub fn aggregate<A: Aggregate>(self, name: &str, parameters: &[Type]) -> Self {
        use sealed::Word;
        const { assert!(size_of::<A>() <= AGGREGATE_BYTES_MAX && align_of::<A>() <= 8) };
        let code = Code::Aggregate(ErasedAggregate {
            enter: |words, arguments| state::<A>(words).enter(arguments),
            leave: |words, arguments| state::<A>(words).leave(arguments),
            value: |words| {
                bytemuck::from_bytes::<A>(&bytemuck::cast_slice(words)[..size_of::<A>()]).value().map(Word::word)
            },
        });
        self.with(name, parameters, A::Output::TYPE, Some(size_of::<A>().div_ceil(8) as u32), code)
    }

    #[doc(hidden)]
    pub fn find(&self, name: &str) -> Option<&Function> {
        self.0.get(&name.to_ascii_lowercase())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(|function| function.signature.name.as_str())
    }
}
