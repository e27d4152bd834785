//! One read of one table, narrowed by what a query says about its key.

use smallvec::{SmallVec, smallvec};

use super::constant::{evaluate, is_constant};
use super::table::{Table, select_columns};
use crate::Result;
use crate::expr::{Expr, ExprKind, Function, Functions};
use crate::plan::{Relation, RelationId};
use crate::runtime::Diff;
use crate::value::{DataType, Row, RowWriter, Value};

/// Lists on several key columns multiply. Past this many keys, the further columns are left to a filter.
const MAX_KEYS: usize = 1 << 16;

/// Most queries ask for one key.
type Prefixes = SmallVec<[Row; 1]>;

/// Some columns of the rows whose key starts with given values.
pub(super) struct Scan {
    pub(super) relation: RelationId,
    /// The table's columns that the scan gives.
    columns: Vec<usize>,
    width: usize,
    /// Whether those are all of them, in order.
    is_whole_row: bool,
    /// The table's order: its key, or else all its columns.
    key: Vec<usize>,
    /// What is asked of each of the first key columns.
    prefix: Vec<Wanted>,
}

/// The values that one column may have.
struct Wanted {
    constants: Vec<Expr>,
    null_matches: bool,
}

impl Scan {
    pub(super) fn new(relation: &Relation, columns: Vec<usize>) -> Self {
        let key = relation.key.clone().unwrap_or_else(|| (0..relation.visible).collect());
        let is_whole_row = columns.iter().copied().eq(0..relation.visible);
        Self { relation: relation.id, columns, width: relation.visible, is_whole_row, key, prefix: Vec::new() }
    }

    /// Takes over those of the conditions that fix a prefix of the key, and leaves the others.
    pub(super) fn narrow(&mut self, conditions: &mut Vec<Expr>) {
        let mut keys: usize = self.prefix.iter().map(|wanted| wanted.constants.len()).product();
        while let Some(&key_column) = self.key.get(self.prefix.len()) {
            let on_key = conditions.iter().enumerate().filter_map(|(index, condition)| {
                let (column, wanted) = Wanted::of(condition)?;
                (self.columns[column] == key_column).then_some((index, wanted))
            });
            let Some((index, wanted)) = on_key.min_by_key(|(_, wanted)| wanted.constants.len()) else { return };
            keys = keys.saturating_mul(wanted.constants.len());
            if keys > MAX_KEYS && !self.prefix.is_empty() {
                return;
            }
            conditions.remove(index);
            self.prefix.push(wanted);
        }
    }

    /// Gives these of its present columns instead.
    pub(super) fn project(&mut self, columns: &[usize]) {
        self.columns = columns.iter().map(|&column| self.columns[column]).collect();
        self.is_whole_row = self.columns.iter().copied().eq(0..self.width);
    }

    pub(super) fn is_whole_table(&self) -> bool {
        self.prefix.is_empty() && self.is_whole_row
    }

    /// The rows, in the order of their keys.
    pub(super) fn read<'a>(
        &'a self,
        table: &'a Table,
        parameters: &[Value],
        functions: &Functions,
    ) -> Result<impl Iterator<Item = (Row, Diff)> + use<'a>> {
        let mut writer = RowWriter::default();
        let prefixes = self.prefixes(&mut writer, parameters, functions)?.into_iter();
        let rows = prefixes.flat_map(|prefix| table.with_prefix(prefix));
        Ok(rows.map(move |(row, copies)| (self.given(&mut writer, row), copies)))
    }

    /// The first `enough` of the same. For one key, these loops take much less time than those iterators do to set up.
    pub(super) fn gather(
        &self,
        table: &Table,
        parameters: &[Value],
        functions: &Functions,
        enough: usize,
    ) -> Result<Vec<(Row, Diff)>> {
        let (mut writer, mut rows) = (RowWriter::default(), Vec::new());
        for prefix in self.prefixes(&mut writer, parameters, functions)? {
            for (row, copies) in &mut table.with_prefix(prefix) {
                if rows.len() == enough {
                    return Ok(rows);
                }
                rows.push((self.given(&mut writer, row), copies));
            }
        }
        Ok(rows)
    }

    fn given(&self, writer: &mut RowWriter, row: &[u8]) -> Row {
        if self.is_whole_row { Row::from_bytes(row) } else { select_columns(writer, row, &self.columns) }
    }

    fn prefixes(&self, writer: &mut RowWriter, parameters: &[Value], functions: &Functions) -> Result<Prefixes> {
        let mut prefixes: Prefixes = smallvec![Row::EMPTY];
        for wanted in &self.prefix {
            let mut longer = Prefixes::new();
            for constant in &wanted.constants {
                let value = evaluate(constant, parameters, functions)?;
                for prefix in prefixes.iter().filter(|_| wanted.null_matches || !value.is_null()) {
                    writer.packed(prefix.bytes());
                    writer.value(&value);
                    longer.push(writer.finish());
                }
            }
            prefixes = longer;
        }
        prefixes.sort_unstable();
        prefixes.dedup();
        Ok(prefixes)
    }
}

impl Wanted {
    /// The column that a condition compares with constants, if that is all it does.
    fn of(condition: &Expr) -> Option<(usize, Self)> {
        let ExprKind::Call { function, arguments } = &condition.kind else { return None };
        let null_matches = *function == Function::Same;
        match (function, arguments.as_slice()) {
            (Function::Equal | Function::Same, [constant, column]) if is_constant(constant) => {
                Self::among(column, std::slice::from_ref(constant), null_matches)
            }
            (Function::Equal | Function::Same | Function::In, [column, constants @ ..]) => {
                Self::among(column, constants, null_matches)
            }
            (Function::IsNull, [column]) => {
                Self::among(column, &[Expr::literal(Value::Null, column.data_type.clone())], true)
            }
            (Function::Or, [first, others @ ..]) => {
                let (column, mut wanted) = Self::of(first)?;
                for other in others {
                    let alike =
                        |other: &(usize, Self)| (other.0, other.1.null_matches) == (column, wanted.null_matches);
                    wanted.constants.extend(Self::of(other).filter(alike)?.1.constants);
                }
                Some((column, wanted))
            }
            _ => None,
        }
    }

    fn among(operand: &Expr, constants: &[Expr], null_matches: bool) -> Option<(usize, Self)> {
        let column = match &operand.kind {
            ExprKind::Call { function: Function::Cast, arguments } if !operand.can_fail() => {
                arguments.first().filter(|inner| packs_alike(&inner.data_type, &operand.data_type))?.as_column()?
            }
            _ => operand.as_column()?,
        };
        let usable = |constant: &Expr| is_constant(constant) && packs_alike(&constant.data_type, &operand.data_type);
        constants.iter().all(usable).then(|| (column, Self { constants: constants.to_vec(), null_matches }))
    }
}

/// Whether equal values of the two types have equal bytes.
fn packs_alike(a: &DataType, b: &DataType) -> bool {
    match (a, b) {
        (DataType::Decimal { .. }, DataType::Decimal { .. }) => a.scale() == b.scale(),
        _ => a == b || (a.is_integer() && b.is_integer()),
    }
}
