use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Column, DataType, Value};

/// Some rows, stored as columns of equal length. There may be rows and no columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    columns: Vec<Column>,
    len: usize,
}

impl Batch {
    pub(crate) fn new(columns: Vec<Column>, len: usize) -> Self {
        debug_assert!(columns.iter().all(|column| column.len() == len));
        Self { columns, len }
    }

    pub(crate) fn from_values(types: &[DataType], rows: &[Vec<Value>]) -> Self {
        let mut columns = Vec::with_capacity(types.len());
        for (index, data_type) in types.iter().enumerate() {
            columns.push(Column::from_values(data_type, rows.iter().map(|row| row[index].clone())));
        }
        Self::new(columns, rows.len())
    }

    /// One after another, as [`Column::concat`] has it.
    pub(crate) fn concat(batches: &[&Self]) -> Self {
        if let [only] = batches {
            return Self::clone(only);
        }
        let column = |index| Column::concat(&batches.iter().map(|batch| batch.column(index)).collect::<Vec<_>>());
        Self::new((0..batches[0].columns.len()).map(column).collect(), batches.iter().map(|batch| batch.len).sum())
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(crate) fn column(&self, index: usize) -> &Column {
        &self.columns[index]
    }

    pub(crate) fn push_column(&mut self, column: Column) {
        debug_assert_eq!(column.len(), self.len);
        self.columns.push(column);
    }

    /// The given columns, in that order.
    pub(crate) fn select(&self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { columns: columns.into_iter().map(|index| self.columns[index].clone()).collect(), len: self.len }
    }

    /// The given rows, in that order.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        Self { columns: self.columns.iter().map(|column| column.take(rows)).collect(), len: rows.len() }
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        Self { columns: self.columns.iter().map(|column| column.slice(rows.clone())).collect(), len: rows.len() }
    }

    pub(crate) fn row_values(&self, row: usize) -> Vec<Value> {
        self.columns.iter().map(|column| column.get(row)).collect()
    }
}
