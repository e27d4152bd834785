//! Rows of an earlier definition, as rows of the one that replaces it.

use super::Relation;
use crate::expr::{Evaluator, Expr, Functions};
use crate::runtime::Diff;
use crate::value::{Batch, DataType, Field, Row, Value, find_field};

/// Columns are known by name. One that is new has its default.
#[derive(Clone, Debug)]
pub(crate) struct Reshape {
    pub(crate) from: Vec<DataType>,
    /// Each new column, from the old ones.
    pub(crate) columns: Vec<Expr>,
}

impl Reshape {
    /// To the first `width` columns of a relation.
    pub(crate) fn new(old: &[Field], new: &Relation, width: usize) -> Self {
        let column = |(at, field): (usize, &Field)| {
            let kept = find_field(old, &field.name).map(|old_at| Expr::column(old_at, old[old_at].data_type.clone()));
            let converted = kept.and_then(|kept| kept.cast(&field.data_type).ok());
            let default = || new.constraints().default_of(at).cloned();
            converted.or_else(default).unwrap_or_else(|| Expr::literal(Value::Null, field.data_type.clone()))
        };
        let from = old.iter().map(|field| field.data_type.clone()).collect();
        Self { from, columns: new.columns[..width].iter().enumerate().map(column).collect() }
    }

    /// Of the visible columns.
    pub(crate) fn between(old: &Relation, new: &Relation) -> Self {
        Self::new(old.visible_columns(), new, new.visible)
    }

    /// The new columns of a row whose old ones are these expressions.
    pub(crate) fn applied_to(&self, old: &[Expr]) -> Vec<Expr> {
        let mut columns = self.columns.clone();
        for column in &mut columns {
            column.rewrite(&mut |part| {
                if let Some(at) = part.as_column() {
                    *part = old[at].clone();
                }
            });
        }
        columns
    }

    pub(crate) fn batch(&self, old: &Batch, functions: &Functions) -> Batch {
        let column = |expr| Evaluator::new(expr, functions).eval(old, &mut Vec::new());
        Batch::new(self.columns.iter().map(column).collect(), old.len())
    }

    pub(crate) fn rows(&self, old: &[(Row, Diff)], functions: &Functions) -> Vec<(Row, Diff)> {
        let new = self.batch(&Batch::unpack(&self.from, old.iter().map(|(row, _)| row)), functions);
        new.pack().into_iter().zip(old.iter().map(|(_, copies)| *copies)).collect()
    }
}

impl Relation {
    /// Whether this source table can hold all the rows of an earlier one, each under the key that it had.
    pub(crate) fn can_hold_rows_of(&self, old: &Self) -> bool {
        let names = |relation: &Self, columns: &[usize]| -> Vec<String> {
            columns.iter().map(|&column| relation.columns[column].name.to_lowercase()).collect()
        };
        let identity = |relation: &Self| {
            (relation.key.as_ref().map(|key| names(relation, key)), names(relation, relation.version().as_slice()))
        };
        let has_room = |(at, field): (usize, &Field)| {
            let Some(own) = find_field(self.visible_columns(), &field.name) else { return false };
            // As text, versions would be in another order.
            let may_be_text = old.version() != Some(at);
            is_widening(&field.data_type, &self.columns[own].data_type, may_be_text)
        };
        identity(self) == identity(old) && old.visible_columns().iter().enumerate().all(has_room)
    }
}

pub(crate) fn is_widening(from: &DataType, to: &DataType, may_be_text: bool) -> bool {
    let is_nested = matches!(from, DataType::Array(_) | DataType::Map(..) | DataType::Struct(_) | DataType::Bytes);
    from.widens_to(to) || (may_be_text && *to == DataType::Varchar && !is_nested)
}
