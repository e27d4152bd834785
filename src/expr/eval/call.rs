//! What a kernel sees: its arguments for a whole batch, and the loops that it may run over them.

use std::borrow::Cow;
use std::sync::Arc;

use super::operand::{Operand, Primitive, drop_marked, mark_all};
use super::{Failure, Lambda, Scope};
use crate::expr::Outcome;
use crate::value::{Column, ColumnBuilder, DataType, Decimal, Interval, MAX_RECORD_BYTES, Texts, Value, Values};

/// Computes one operator or function for a batch.
#[derive(Clone)]
pub(in crate::expr) struct Kernel {
    pub(super) run: Arc<dyn Fn(&mut Call) -> Column + Send + Sync>,
    /// Whether any NULL argument makes the result NULL.
    pub(super) is_strict: bool,
}

/// A kernel whose result is NULL wherever an argument is.
pub(in crate::expr) fn kernel(run: impl Fn(&mut Call) -> Column + Send + Sync + 'static) -> Kernel {
    Kernel { run: Arc::new(run), is_strict: true }
}

impl Kernel {
    /// The same kernel, run on rows with NULL arguments too.
    pub(in crate::expr) fn seeing_nulls(self) -> Self {
        Self { is_strict: false, ..self }
    }
}

/// One run of a kernel.
pub(in crate::expr) struct Call<'a> {
    pub(super) scope: Scope<'a>,
    pub(super) arguments: &'a [Operand<'a>],
    pub(super) lambdas: &'a [Lambda],
    pub(super) result: &'a DataType,
    pub(super) is_strict: bool,
    pub(super) failures: &'a mut Vec<Failure>,
}

impl<'a> Call<'a> {
    pub(in crate::expr) fn len(&self) -> usize {
        self.scope.batch.len()
    }

    pub(in crate::expr) fn args(&self, row: usize) -> Args<'a> {
        Args { operands: self.arguments, row, result: self.result }
    }

    /// True where any argument is NULL. Empty if none is.
    pub(super) fn nulls(&self) -> Vec<bool> {
        let mut nulls = Vec::new();
        for argument in self.arguments {
            mark_all(&mut nulls, argument.column.nulls());
        }
        nulls
    }

    /// The result of a strict kernel, from a value for every row.
    pub(super) fn finish<T: Primitive>(&self, values: Vec<T>) -> Column {
        Column::new(self.result.clone(), T::wrap(values), self.nulls())
    }

    /// For each row, whether it reaches this call with arguments that the kernel takes.
    pub(in crate::expr) fn wanted(&self) -> Vec<bool> {
        let mut wanted = self.scope.reached_rows();
        if self.is_strict {
            for argument in self.arguments {
                drop_marked(&mut wanted, argument.column.nulls());
            }
        }
        wanted
    }

    /// A branch-free loop over the first argument, for an `f` that takes any stored value.
    #[inline]
    pub(in crate::expr) fn map<A: Primitive, O: Primitive>(&self, f: impl Fn(A) -> O) -> Column {
        self.finish(self.arguments[0].lane().map(self.len(), f))
    }

    /// A branch-free loop over the first two arguments.
    #[inline]
    pub(in crate::expr) fn zip<A: Primitive, O: Primitive>(&self, f: impl Fn(A, A) -> O) -> Column {
        self.finish(self.arguments[0].lane().zip(self.arguments[1].lane(), self.len(), f))
    }

    /// A tight loop over the first and last arguments. Only if `f` gives `None` does a second pass look for the rows.
    #[inline]
    pub(in crate::expr) fn checked<A: Primitive, O: Primitive>(
        &mut self,
        f: impl Fn(A, A) -> Option<O>,
        why: impl Fn(Args) -> String,
    ) -> Column {
        let left = self.arguments[0].lane();
        let right = self.arguments[self.arguments.len() - 1].lane();
        let mut all_succeeded = true;
        let values = left.zip(right, self.len(), |left, right| {
            let value = f(left, right);
            all_succeeded &= value.is_some();
            value.unwrap_or_default()
        });
        let mut nulls = self.nulls();
        if !all_succeeded {
            nulls.resize(self.len(), false);
            for row in (0..self.len()).filter(|&row| f(left.get(row), right.get(row)).is_none()) {
                if !nulls[row] && self.scope.reaches(row) {
                    self.failures.push(Failure { row, message: why(self.args(row)) });
                }
                nulls[row] = true;
            }
        }
        Column::new(self.result.clone(), O::wrap(values), nulls)
    }

    /// A tight loop over the first argument, in which `None` is NULL.
    #[inline]
    pub(in crate::expr) fn map_or_null<A: Primitive, O: Primitive>(&mut self, f: impl Fn(A) -> Option<O>) -> Column {
        self.without_failures(|call| call.checked(|value, _| f(value), |_| String::new()))
    }

    /// Runs a kernel, and leaves only NULLs of its failures.
    pub(in crate::expr) fn without_failures(&mut self, run: impl FnOnce(&mut Self) -> Column) -> Column {
        let known = self.failures.len();
        let column = run(self);
        self.failures.truncate(known);
        column
    }

    /// Runs `f` on one row. `None` is NULL.
    #[inline]
    fn attempt<T>(&mut self, row: usize, f: impl FnOnce(Args<'a>) -> Outcome<Option<T>>) -> Option<T> {
        match f(self.args(row)) {
            Ok(value) => value,
            Err(message) => {
                self.failures.push(Failure { row, message });
                None
            }
        }
    }

    /// A loop over the wanted rows, for numbers, times and truth values.
    #[inline]
    pub(in crate::expr) fn primitives<T: Primitive>(
        &mut self,
        mut f: impl FnMut(Args<'a>) -> Outcome<Option<T>>,
    ) -> Column {
        let mut values = vec![T::default(); self.len()];
        let mut nulls = vec![true; self.len()];
        for row in marked(self.wanted()) {
            if let Some(value) = self.attempt(row, &mut f) {
                values[row] = value;
                nulls[row] = false;
            }
        }
        Column::new(self.result.clone(), T::wrap(values), nulls)
    }

    /// A loop over the wanted rows, each of which appends its text to the result. `None` is NULL.
    #[inline]
    pub(in crate::expr) fn texts(&mut self, mut f: impl FnMut(Args<'a>, &mut String) -> Outcome<Option<()>>) -> Column {
        let len = self.len();
        let mut text = String::new();
        let mut ends = Vec::with_capacity(len);
        let mut nulls = Vec::with_capacity(len);
        for (row, is_wanted) in self.wanted().into_iter().enumerate() {
            let start = text.len();
            let write = |args| {
                let written = f(args, &mut text)?;
                check_size(text.len() - start)?;
                Ok(written)
            };
            let written = if is_wanted { self.attempt(row, write) } else { None };
            if written.is_none() {
                text.truncate(start);
            }
            ends.push(text.len());
            nulls.push(written.is_none());
        }
        Column::new(self.result.clone(), Values::Text(Texts::from_parts(text, ends)), nulls)
    }

    /// A loop over the wanted rows, for results of any type.
    pub(in crate::expr) fn values(&mut self, f: &mut dyn FnMut(Args<'a>) -> Outcome<Value>) -> Column {
        let mut builder = ColumnBuilder::new(self.result);
        for (row, is_wanted) in self.wanted().into_iter().enumerate() {
            let compute = |args| {
                let value = f(args)?;
                check_size(record_size(&value))?;
                Ok(Some(value))
            };
            builder.push(if is_wanted { self.attempt(row, compute).unwrap_or_default() } else { Value::Null });
        }
        builder.finish()
    }
}

/// The arguments of a call on one row. The planner has checked their types.
#[derive(Clone, Copy)]
pub(in crate::expr) struct Args<'a> {
    operands: &'a [Operand<'a>],
    pub(in crate::expr) row: usize,
    pub(in crate::expr) result: &'a DataType,
}

impl<'a> Args<'a> {
    pub(in crate::expr) fn len(self) -> usize {
        self.operands.len()
    }

    /// Whether the argument was given and is not NULL.
    #[inline]
    pub(in crate::expr) fn has(self, at: usize) -> bool {
        self.operands.get(at).is_some_and(|operand| !operand.is_null(self.row))
    }

    /// An argument that may be absent or NULL, read by one of the other methods.
    #[inline]
    pub(in crate::expr) fn optional<T>(self, at: usize, read: impl Fn(Self, usize) -> T) -> Option<T> {
        self.has(at).then(|| read(self, at))
    }

    pub(in crate::expr) fn data_type(self, at: usize) -> &'a DataType {
        self.operands[at].column.data_type()
    }

    /// An integer, or the number that stores a date, time or timestamp.
    #[inline]
    pub(in crate::expr) fn int(self, at: usize) -> i64 {
        self.operands[at].lane().get(self.row)
    }

    #[inline]
    pub(in crate::expr) fn double(self, at: usize) -> f64 {
        self.operands[at].lane().get(self.row)
    }

    pub(in crate::expr) fn decimal(self, at: usize) -> Decimal {
        Decimal::new(self.operands[at].lane().get(self.row), self.data_type(at).scale())
    }

    #[inline]
    pub(in crate::expr) fn text(self, at: usize) -> &'a str {
        self.operands[at].text(self.row)
    }

    pub(in crate::expr) fn value(self, at: usize) -> Cow<'a, Value> {
        self.operands[at].value(self.row)
    }

    pub(in crate::expr) fn values(self) -> impl Iterator<Item = Value> {
        (0..self.len()).map(move |at| self.value(at).into_owned())
    }

    #[inline]
    pub(in crate::expr) fn interval(self, at: usize) -> Interval {
        if let Value::Interval(interval) = *self.value(at) { interval } else { Interval::default() }
    }

    pub(in crate::expr) fn bytes(self, at: usize) -> &'a [u8] {
        if let Cow::Borrowed(Value::Bytes(bytes)) = self.value(at) { bytes } else { &[] }
    }

    /// An array's elements or a struct's fields.
    pub(in crate::expr) fn items(self, at: usize) -> &'a [Value] {
        if let Cow::Borrowed(Value::Array(items) | Value::Struct(items)) = self.value(at) { items } else { &[] }
    }

    pub(in crate::expr) fn entries(self, at: usize) -> &'a [(Value, Value)] {
        if let Cow::Borrowed(Value::Map(entries)) = self.value(at) { entries } else { &[] }
    }
}

/// The rows that are marked.
pub(in crate::expr) fn marked(marks: Vec<bool>) -> impl Iterator<Item = usize> {
    marks.into_iter().enumerate().filter(|&(_, is_marked)| is_marked).map(|(row, _)| row)
}

/// Refuses a value of this many bytes, if it is larger than a record may be.
#[inline]
pub(in crate::expr) fn check_size(bytes: usize) -> Outcome<()> {
    if bytes > MAX_RECORD_BYTES {
        return Err(format!("the result is larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20));
    }
    Ok(())
}

/// Roughly the bytes that a value takes in a record.
pub(in crate::expr) fn record_size(value: &Value) -> usize {
    match value {
        Value::Text(text) | Value::Json(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(items) | Value::Struct(items) => items.iter().map(|item| 1 + record_size(item)).sum(),
        Value::Map(entries) => entries.iter().map(|(key, value)| 2 + record_size(key) + record_size(value)).sum(),
        _ => 1,
    }
}
