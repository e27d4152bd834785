//! An entry of the registry, and the ways to give it a body.

use std::sync::Arc;

use super::Functions;
use super::differences::VARIANT_PREFIX;
use super::signature::Signature;
use crate::error::Result;
use crate::expr::aggregate::Recipe;
use crate::expr::eval::{Args, Call, Kernel, Primitive, kernel};
use crate::expr::{AggregateCall, Expr, Outcome};
use crate::value::{Column, DataType, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Scalar,
    Table,
    Aggregate,
}

/// A function, with every way to call it.
#[derive(Clone)]
pub(in crate::expr) struct Definition {
    /// In capitals. The first is its own, and the rest are aliases.
    pub(super) names: Vec<String>,
    pub(super) description: String,
    pub(super) overloads: Vec<Overload>,
    pub(super) kind: Kind,
    pub(super) is_volatile: bool,
}

#[derive(Clone)]
pub(super) struct Overload {
    pub(super) signature: Signature,
    pub(super) body: Body,
}

/// Begins the entry of a scalar function. Aliases follow its name, after spaces.
pub(in crate::expr) fn scalar(names: &str, description: &str) -> Definition {
    Definition {
        names: names.split(' ').map(str::to_owned).collect(),
        description: description.to_owned(),
        overloads: Vec::new(),
        kind: Kind::Scalar,
        is_volatile: false,
    }
}

/// Begins the entry of what ksqlDB means by a function that [`DIFFERENCES`](super::differences::DIFFERENCES) lists.
pub(in crate::expr) fn variant(name: &str) -> Definition {
    scalar(&format!("{VARIANT_PREFIX}{name}"), "")
}

/// Begins the entry of a table function, whose body gives each row's values as an array.
pub(in crate::expr) fn table(names: &str, description: &str) -> Definition {
    Definition { kind: Kind::Table, ..scalar(names, description) }
}

/// Begins the entry of an aggregate function.
pub(in crate::expr) fn aggregate(names: &str, description: &str) -> Definition {
    Definition { kind: Kind::Aggregate, ..scalar(names, description) }
}

impl Definition {
    pub(in crate::expr) fn with(mut self, signature: &str, body: impl Into<Body>) -> Self {
        self.overloads.push(Overload { signature: Signature::parse(signature), body: body.into() });
        self
    }

    pub(in crate::expr) fn is_called(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }

    /// Marks a function that reads the clock or draws random numbers.
    pub(in crate::expr) fn volatile(self) -> Self {
        Self { is_volatile: true, ..self }
    }
}

type Prepare = dyn Fn(&[Expr]) -> Outcome<Kernel> + Send + Sync;
type Expand = dyn Fn(Vec<Expr>, &Functions) -> Result<Expr> + Send + Sync;

/// How one signature is computed.
#[derive(Clone)]
pub(in crate::expr) struct Body {
    pub(super) method: Method,
    pub(super) sees_nulls: bool,
    pub(super) can_fail: bool,
    pub(super) rounds: bool,
    /// The result's type, where the signature cannot say it.
    pub(super) result: Option<fn(&[Expr]) -> DataType>,
}

#[derive(Clone)]
pub(super) enum Method {
    /// Makes a kernel for a call's arguments, compiling those that are constant.
    Prepare(Arc<Prepare>),
    /// Replaces the call by another expression.
    Expand(Arc<Expand>),
    Aggregate(Recipe),
    /// Replaces the call by that of another aggregate.
    Delegate(fn(Vec<Expr>, &Functions) -> Result<AggregateCall>),
}

impl From<Recipe> for Body {
    fn from(recipe: Recipe) -> Self {
        Self::new(Method::Aggregate(recipe))
    }
}

impl Body {
    fn new(method: Method) -> Self {
        Self { method, sees_nulls: false, can_fail: true, rounds: false, result: None }
    }

    /// By default a NULL argument gives NULL, and the body is not run.
    pub(in crate::expr) fn seeing_nulls(self) -> Self {
        Self { sees_nulls: true, ..self }
    }

    /// Lets the planner move the call to where more rows reach it.
    pub(in crate::expr) fn never_failing(self) -> Self {
        Self { can_fail: false, ..self }
    }

    /// Marks a body that drops digits, so a cast to `NUMERIC` in its arguments need not keep them all.
    pub(in crate::expr) fn rounding(self) -> Self {
        Self { rounds: true, ..self }
    }

    pub(in crate::expr) fn returning(self, result: fn(&[Expr]) -> DataType) -> Self {
        Self { result: Some(result), ..self }
    }
}

/// A call that stands for another expression.
pub(in crate::expr) fn expands(expand: impl Fn(Vec<Expr>, &Functions) -> Result<Expr> + Send + Sync + 'static) -> Body {
    Body::new(Method::Expand(Arc::new(expand))).never_failing()
}

/// A call of an aggregate that stands for another.
pub(in crate::expr) fn delegates(delegate: fn(Vec<Expr>, &Functions) -> Result<AggregateCall>) -> Body {
    Body::new(Method::Delegate(delegate))
}

/// A kernel that depends on the call's constants or types. An error refuses the statement.
pub(in crate::expr) fn prepared(prepare: impl Fn(&[Expr]) -> Outcome<Kernel> + Send + Sync + 'static) -> Body {
    Body::new(Method::Prepare(Arc::new(prepare)))
}

/// A body that runs its own loop over the batch.
pub(in crate::expr) fn columns(run: impl Fn(&mut Call) -> Column + Send + Sync + 'static) -> Body {
    let kernel = kernel(run);
    prepared(move |_| Ok(kernel.clone()))
}

/// A tight loop from one number or time to another.
pub(in crate::expr) fn maps<A: Primitive, O: Primitive>(f: impl Fn(A) -> O + Send + Sync + 'static) -> Body {
    columns(move |call| call.map(&f)).never_failing()
}

/// A number or truth value for each row.
pub(in crate::expr) fn computes<T: Primitive>(f: impl Fn(Args) -> T + Send + Sync + 'static) -> Body {
    columns(move |call| call.primitives(|args| Ok(Some(f(args))))).never_failing()
}

/// A part of an argument's text for each row, or NULL.
pub(in crate::expr) fn slices(f: impl Fn(Args<'_>) -> Option<&str> + Send + Sync + 'static) -> Body {
    columns(move |call| call.texts(|args, text| Ok(f(args).map(|part| text.push_str(part))))).never_failing()
}

/// Text that each row appends to the result.
pub(in crate::expr) fn writes(f: impl Fn(Args, &mut String) -> Outcome<()> + Send + Sync + 'static) -> Body {
    columns(move |call| call.texts(|args, text| f(args, text).map(Some)))
}

/// Any value for each row, or a failure.
pub(in crate::expr) fn rows<T: Into<Value>>(f: impl Fn(Args) -> Outcome<T> + Send + Sync + 'static) -> Body {
    columns(move |call| call.values(&mut |args| f(args).map(Into::into)))
}

/// Any value for each row, from a text argument that is costly to read, such as a pattern.
pub(in crate::expr) fn compiles<P: Clone + Send + Sync + 'static, T: Into<Value> + 'static>(
    at: usize,
    compile: fn(&str) -> Outcome<P>,
    f: impl Fn(Args, &P) -> Outcome<T> + Copy + Send + Sync + 'static,
) -> Body {
    prepared(move |arguments| {
        let setting = Setting::new(arguments, at, compile)?;
        Ok(kernel(move |call| {
            let mut last = None;
            call.values(&mut |args| f(args, setting.get(args, &mut last)?).map(Into::into))
        }))
    })
}

/// A text argument in its compiled form: once if it is constant, else whenever it differs from the row before.
pub(in crate::expr) struct Setting<P> {
    at: usize,
    compile: fn(&str) -> Outcome<P>,
    constant: Option<P>,
}

impl<P> Setting<P> {
    pub(in crate::expr) fn new(arguments: &[Expr], at: usize, compile: fn(&str) -> Outcome<P>) -> Outcome<Self> {
        let constant = arguments.get(at).and_then(Expr::as_text).map(compile).transpose()?;
        Ok(Self { at, compile, constant })
    }

    /// Gives the setting a value for calls that leave the argument out.
    pub(in crate::expr) fn or(self, arguments: &[Expr], default: P) -> Self {
        if self.at < arguments.len() { self } else { Self { constant: Some(default), ..self } }
    }

    #[inline]
    pub(in crate::expr) fn get<'s, 'a>(&'s self, args: Args<'a>, last: &'s mut Option<(&'a str, P)>) -> Outcome<&'s P> {
        if let Some(constant) = &self.constant {
            return Ok(constant);
        }
        let text = args.text(self.at);
        let entry = match last.take() {
            Some((known, compiled)) if known == text => (known, compiled),
            _ => (text, (self.compile)(text)?),
        };
        Ok(&last.insert(entry).1)
    }
}
