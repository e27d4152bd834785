//! The value of a node: a column, or one value that stands for every row.

use std::borrow::Cow;

use crate::value::{Column, DataType, Value, Values};

pub(super) struct Operand<'a> {
    pub(super) column: Cow<'a, Column>,
    /// Zero for a constant, so that `row & mask` is its only slot. Otherwise all ones.
    pub(super) mask: usize,
}

impl<'a> Operand<'a> {
    pub(super) fn rows(column: Cow<'a, Column>) -> Self {
        Self { column, mask: usize::MAX }
    }

    pub(super) fn constant(column: Cow<'a, Column>) -> Self {
        Self { column, mask: 0 }
    }

    pub(super) fn null(data_type: &DataType) -> Self {
        Self::constant(Cow::Owned(Column::repeat(data_type, &Value::Null, 1)))
    }

    pub(super) fn is_constant(&self) -> bool {
        self.mask == 0
    }

    pub(super) fn is_all_null(&self) -> bool {
        matches!(self.column.values(), Values::Null(_)) || (self.is_constant() && self.column.is_null(0))
    }

    #[inline]
    pub(super) fn is_null(&self, row: usize) -> bool {
        self.column.is_null(row & self.mask)
    }

    #[inline]
    pub(super) fn text(&self, row: usize) -> &str {
        if let Values::Text(texts) = self.column.values() { texts.get(row & self.mask) } else { "" }
    }

    pub(super) fn value(&self, row: usize) -> Cow<'_, Value> {
        match self.column.values() {
            Values::Boxed(values) if !self.is_null(row) => Cow::Borrowed(&values[row & self.mask]),
            _ => Cow::Owned(self.column.get(row & self.mask)),
        }
    }

    /// The stored values, NULLs' slots included.
    #[inline]
    pub(super) fn lane<T: Primitive>(&self) -> Lane<'_, T> {
        match T::slice(self.column.values()) {
            Some(values) if !self.is_constant() => Lane::Rows(values),
            Some(values) => Lane::Constant(values[0]),
            None => Lane::Constant(T::default()),
        }
    }

    /// True at each NULL, or empty if there is none.
    pub(super) fn nulls(&self, len: usize) -> Cow<'_, [bool]> {
        if self.is_all_null() { Cow::Owned(vec![true; len]) } else { Cow::Borrowed(self.column.nulls()) }
    }

    pub(super) fn into_column(self, data_type: &DataType, len: usize) -> Column {
        if self.is_all_null() {
            Column::repeat(data_type, &Value::Null, len)
        } else if self.is_constant() && len != 1 {
            Column::repeat(data_type, &self.column.get(0), len)
        } else if self.column.data_type() == data_type {
            self.column.into_owned()
        } else {
            // A cast that changes no stored value was left out.
            Column::new(data_type.clone(), self.column.values().clone(), self.column.nulls().to_vec())
        }
    }
}

/// A type that columns store flat.
pub(in crate::expr) trait Primitive: Copy + Default {
    fn slice(values: &Values) -> Option<&[Self]>;
    fn wrap(values: Vec<Self>) -> Values;
}

macro_rules! primitives {
    ($($type:ty => $variant:ident),*) => {$(
        impl Primitive for $type {
            #[inline]
            fn slice(values: &Values) -> Option<&[Self]> {
                if let Values::$variant(values) = values { Some(values) } else { None }
            }

            fn wrap(values: Vec<Self>) -> Values {
                Values::$variant(values)
            }
        }
    )*};
}

primitives!(bool => Boolean, i64 => Int, f64 => Double, i128 => Decimal);

/// An operand's values in the form that tight loops take.
#[derive(Clone, Copy)]
pub(super) enum Lane<'a, T> {
    Constant(T),
    Rows(&'a [T]),
}

impl<T: Copy> Lane<'_, T> {
    #[inline]
    pub(super) fn get(self, row: usize) -> T {
        match self {
            Self::Constant(value) => value,
            Self::Rows(values) => values[row],
        }
    }

    #[inline]
    pub(super) fn map<O>(self, len: usize, mut f: impl FnMut(T) -> O) -> Vec<O> {
        match self {
            Self::Constant(value) => (0..len).map(|_| f(value)).collect(),
            Self::Rows(values) => values.iter().map(|&value| f(value)).collect(),
        }
    }

    #[inline]
    pub(super) fn zip<O>(self, other: Self, len: usize, mut f: impl FnMut(T, T) -> O) -> Vec<O> {
        match (self, other) {
            (_, Self::Constant(right)) => self.map(len, |left| f(left, right)),
            (Self::Constant(left), Self::Rows(right)) => right.iter().map(|&right| f(left, right)).collect(),
            (Self::Rows(left), Self::Rows(right)) => left.iter().zip(right).map(|(&l, &r)| f(l, r)).collect(),
        }
    }
}

/// Marks the rows of `more` in `marks`. Either may be empty, for none.
pub(super) fn mark_all(marks: &mut Vec<bool>, more: &[bool]) {
    if marks.is_empty() {
        marks.extend_from_slice(more);
    } else {
        for (mark, more) in marks.iter_mut().zip(more) {
            *mark |= more;
        }
    }
}

/// Unmarks the rows that `kept` does not mark.
pub(super) fn keep_marked(marks: &mut [bool], kept: &[bool]) {
    for (mark, kept) in marks.iter_mut().zip(kept) {
        *mark &= kept;
    }
}

/// Unmarks the rows that `dropped` marks. It may be empty, for none.
pub(super) fn drop_marked(marks: &mut [bool], dropped: &[bool]) {
    for (mark, dropped) in marks.iter_mut().zip(dropped) {
        *mark &= !dropped;
    }
}
