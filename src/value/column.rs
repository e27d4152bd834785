//! One column of a batch: values of one type, stored flat.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{DataType, Decimal, Texts, Value, stored_as_int, stored_as_text};

/// An immutable column. Clones share the values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Column(Arc<ColumnBuilder>);

/// A column's values. The slot of a NULL holds an arbitrary value of the type.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Values {
    /// This many values of [`DataType::Null`]. It also stands in for a column that nothing reads.
    Null(usize),
    Boolean(Vec<bool>),
    /// Integers, dates and times.
    Int(Vec<i64>),
    Double(Vec<f64>),
    /// Units, at the scale of the column's type.
    Decimal(Vec<i128>),
    /// `VARCHAR`, `JSON` and `JSONB`.
    Text(Texts),
    /// `BYTES`, `INTERVAL`, `UUID`, `ARRAY`, `MAP` and `STRUCT`.
    Boxed(Vec<Value>),
}

impl Values {
    /// `len` placeholders of a type.
    fn blank(data_type: &DataType, len: usize) -> Self {
        match data_type {
            DataType::Null => Self::Null(len),
            DataType::Boolean => Self::Boolean(vec![false; len]),
            stored_as_int!() => Self::Int(vec![0; len]),
            DataType::Double => Self::Double(vec![0.0; len]),
            DataType::Decimal { .. } => Self::Decimal(vec![0; len]),
            stored_as_text!() => Self::Text(Texts::from_parts(String::new(), vec![0; len])),
            DataType::Bytes
            | DataType::Interval
            | DataType::Uuid
            | DataType::Array(_)
            | DataType::Map(..)
            | DataType::Struct(_) => Self::Boxed(vec![Value::Null; len]),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Null(len) => *len,
            Self::Boolean(values) => values.len(),
            Self::Int(values) => values.len(),
            Self::Double(values) => values.len(),
            Self::Decimal(values) => values.len(),
            Self::Text(values) => values.len(),
            Self::Boxed(values) => values.len(),
        }
    }
}

impl Column {
    /// `nulls` is true at each NULL, or empty if there is none.
    pub(crate) fn new(data_type: DataType, values: Values, nulls: Vec<bool>) -> Self {
        ColumnBuilder { data_type, values, nulls }.finish()
    }

    /// A column of `BIGINT`s with no NULL.
    pub(crate) fn big_ints(values: Vec<i64>) -> Self {
        Self::new(DataType::BigInt, Values::Int(values), Vec::new())
    }

    /// A stand-in for a column that nothing reads. It costs nothing, whatever its length.
    pub(crate) fn unread(len: usize) -> Self {
        Self::new(DataType::Null, Values::Null(len), Vec::new())
    }

    pub(crate) fn repeat(data_type: &DataType, value: &Value, len: usize) -> Self {
        if value.is_null() {
            let nulls = if *data_type == DataType::Null { Vec::new() } else { vec![true; len] };
            return Self::new(data_type.clone(), Values::blank(data_type, len), nulls);
        }
        let single = Self::from_values(data_type, [value.clone()]);
        let values = match single.values() {
            Values::Null(_) => Values::Null(len),
            Values::Boolean(one) => Values::Boolean(one.repeat(len)),
            Values::Int(one) => Values::Int(one.repeat(len)),
            Values::Double(one) => Values::Double(one.repeat(len)),
            Values::Decimal(one) => Values::Decimal(one.repeat(len)),
            Values::Text(one) => Values::Text(std::iter::repeat_n(one.get(0), len).collect()),
            Values::Boxed(one) => Values::Boxed(vec![one[0].clone(); len]),
        };
        Self::new(data_type.clone(), values, Vec::new())
    }

    pub(crate) fn from_values(data_type: &DataType, values: impl IntoIterator<Item = Value>) -> Self {
        let mut builder = ColumnBuilder::new(data_type);
        for value in values {
            builder.push(value);
        }
        builder.finish()
    }

    pub(crate) fn data_type(&self) -> &DataType {
        &self.0.data_type
    }

    #[inline]
    pub(crate) fn values(&self) -> &Values {
        &self.0.values
    }

    /// True at each NULL. Empty if there is none, and for [`Values::Null`].
    #[inline]
    pub(crate) fn nulls(&self) -> &[bool] {
        &self.0.nulls
    }

    pub(crate) fn len(&self) -> usize {
        self.0.values.len()
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        match self.values() {
            Values::Null(_) => 0,
            Values::Boolean(values) => size_of_val(values.as_slice()),
            Values::Int(values) => size_of_val(values.as_slice()),
            Values::Double(values) => size_of_val(values.as_slice()),
            Values::Decimal(values) => size_of_val(values.as_slice()),
            Values::Text(texts) => texts.parts().0.len() + size_of_val(texts.parts().1),
            Values::Boxed(values) => size_of_val(values.as_slice()),
        }
    }

    pub(crate) fn has_nulls(&self) -> bool {
        !self.0.nulls.is_empty() || matches!(self.0.values, Values::Null(_))
    }

    #[inline]
    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.0.nulls.get(row).copied().unwrap_or(matches!(self.0.values, Values::Null(_)))
    }

    /// The integer at `row`, unless it is NULL or of another kind.
    #[inline]
    pub(crate) fn int(&self, row: usize) -> Option<i64> {
        match self.values() {
            Values::Int(values) if !self.is_null(row) => Some(values[row]),
            _ => None,
        }
    }

    pub(crate) fn get(&self, row: usize) -> Value {
        match self.values() {
            _ if self.is_null(row) => Value::Null,
            Values::Null(_) => Value::Null,
            Values::Boolean(values) => Value::Boolean(values[row]),
            Values::Int(values) => Value::from_i64(values[row], self.data_type()),
            Values::Double(values) => Value::Double(values[row]),
            Values::Decimal(values) => Value::Decimal(Decimal::new(values[row], self.data_type().scale())),
            Values::Text(values) => Value::from_text(values.get(row).to_owned(), self.data_type()),
            Values::Boxed(values) => values[row].clone(),
        }
    }

    /// The values at `rows`, in that order.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        fn gather<T: Clone>(values: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|&row| values[row as usize].clone()).collect()
        }
        let values = match self.values() {
            Values::Null(_) => Values::Null(rows.len()),
            Values::Boolean(values) => Values::Boolean(gather(values, rows)),
            Values::Int(values) => Values::Int(gather(values, rows)),
            Values::Double(values) => Values::Double(gather(values, rows)),
            Values::Decimal(values) => Values::Decimal(gather(values, rows)),
            Values::Text(values) => Values::Text(values.take(rows)),
            Values::Boxed(values) => Values::Boxed(gather(values, rows)),
        };
        let nulls = if self.nulls().is_empty() { Vec::new() } else { gather(self.nulls(), rows) };
        Self::new(self.data_type().clone(), values, nulls)
    }

    /// The same column, with NULL wherever `absent` is true.
    pub(crate) fn without(&self, absent: &[bool]) -> Self {
        if !absent.contains(&true) || matches!(self.values(), Values::Null(_)) {
            return self.clone();
        }
        let nulls = absent.iter().enumerate().map(|(row, absent)| *absent || self.is_null(row)).collect();
        Self::new(self.data_type().clone(), self.values().clone(), nulls)
    }

    /// One after another. There must be at least one, and the first must have the kind of values that all have.
    pub(crate) fn concat(columns: &[&Self]) -> Self {
        let len = columns.iter().map(|column| column.len()).sum();
        let mut builder = ColumnBuilder::new(columns[0].data_type());
        match &mut builder.values {
            Values::Int(values) => values.reserve_exact(len),
            Values::Double(values) => values.reserve_exact(len),
            Values::Decimal(values) => values.reserve_exact(len),
            Values::Text(texts) => texts.reserve_for(columns.iter().map(|column| column.bytes()), len),
            Values::Null(_) | Values::Boolean(_) | Values::Boxed(_) => {}
        }
        for column in columns {
            builder.extend_from(column, 0..column.len());
        }
        builder.finish()
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        if rows == (0..self.len()) {
            return self.clone();
        }
        let mut builder = ColumnBuilder::new(self.data_type());
        builder.extend_from(self, rows);
        builder.finish()
    }
}

/// A column that is still growing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ColumnBuilder {
    data_type: DataType,
    values: Values,
    /// Reaches only as far as the last NULL, until the column is finished.
    nulls: Vec<bool>,
}

impl ColumnBuilder {
    pub(crate) fn new(data_type: &DataType) -> Self {
        Self { data_type: data_type.clone(), values: Values::blank(data_type, 0), nulls: Vec::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    /// Appends a value of the column's type. The planner has checked types, so another kind is a bug.
    pub(crate) fn push(&mut self, value: Value) {
        match (&mut self.values, value) {
            (_, Value::Null) | (Values::Null(_), _) => self.push_null(),
            (Values::Boolean(values), Value::Boolean(truth)) => values.push(truth),
            (Values::Int(values), value) if let Some(n) = value.as_i64() => values.push(n),
            (Values::Double(values), Value::Double(x)) => values.push(x),
            (Values::Decimal(values), Value::Decimal(decimal)) if decimal.scale() == self.data_type.scale() => {
                values.push(decimal.units());
            }
            (Values::Text(values), Value::Text(text) | Value::Json(text)) => values.push(&text),
            (Values::Boxed(values), value) => values.push(value),
            (_, value) => unreachable!("{value:?} in a column of {}", self.data_type),
        }
    }

    /// Appends to a column of text, with no value in between.
    #[cfg(feature = "postgres")]
    pub(crate) fn push_text(&mut self, text: &str) {
        match &mut self.values {
            Values::Text(values) => values.push(text),
            _ => unreachable!("text in a column of {}", self.data_type),
        }
    }

    pub(crate) fn push_null(&mut self) {
        let row = self.len();
        match &mut self.values {
            // This kind of column needs no flags.
            Values::Null(len) => {
                *len += 1;
                return;
            }
            Values::Boolean(values) => values.push(false),
            Values::Int(values) => values.push(0),
            Values::Double(values) => values.push(0.0),
            Values::Decimal(values) => values.push(0),
            Values::Text(values) => values.push(""),
            Values::Boxed(values) => values.push(Value::Null),
        }
        self.nulls.resize(row, false);
        self.nulls.push(true);
    }

    /// Appends some rows of a column of the same type.
    pub(crate) fn extend_from(&mut self, column: &Column, rows: Range<usize>) {
        if !column.nulls().is_empty() && !matches!(self.values, Values::Null(_)) {
            self.nulls.resize(self.len(), false);
            self.nulls.extend_from_slice(&column.nulls()[rows.clone()]);
        }
        match (&mut self.values, column.values()) {
            (Values::Null(len), _) => *len += rows.len(),
            (Values::Boolean(values), Values::Boolean(more)) => values.extend_from_slice(&more[rows]),
            (Values::Int(values), Values::Int(more)) => values.extend_from_slice(&more[rows]),
            (Values::Double(values), Values::Double(more)) => values.extend_from_slice(&more[rows]),
            (Values::Decimal(values), Values::Decimal(more)) => values.extend_from_slice(&more[rows]),
            (Values::Text(values), Values::Text(more)) => values.extend_from(more, rows),
            (Values::Boxed(values), Values::Boxed(more)) => values.extend_from_slice(&more[rows]),
            (_, Values::Null(_)) => {
                for _ in rows {
                    self.push_null();
                }
            }
            _ => unreachable!("{} in a column of {}", column.data_type(), self.data_type),
        }
    }

    pub(crate) fn finish(mut self) -> Column {
        if self.nulls.contains(&true) {
            self.nulls.resize(self.len(), false);
        } else {
            self.nulls.clear();
        }
        Column(Arc::new(self))
    }
}
