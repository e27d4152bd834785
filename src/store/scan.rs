//! One read of one table, narrowed by what a query says about its key.

use smallvec::{SmallVec, smallvec};

use super::constant::{evaluate, is_constant};
use super::table::{Table, select_columns};
use crate::Result;
use crate::expr::{Expr, ExprKind, Function, Functions};
use crate::plan::{Relation, RelationId};
use crate::runtime::Diff;
use crate::value::{Row, RowWriter, Value};

/// Lists on several key columns multiply. Past this many keys, the further columns are left to a filter.
const MAX_KEYS: usize = 1 << 16;

/// Most queries ask for one key.
type Prefixes = SmallVec<[Row; 1]>;

/// Some columns of the rows whose key starts with given values.
pub(super) struct Scan {
    pub(super) relation: RelationId,
    /// The table's columns that the scan gives.
    columns: Vec<usize>,
    /// How many columns the table has.
    width: usize,
    /// Whether the scan gives all of them, in order.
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
            // Of the conditions on this column, the one with the fewest values.
            let usable =
                conditions.iter().enumerate().filter_map(|(index, condition)| Some((index, Wanted::of(condition)?)));
            let on_key = usable.filter(|(_, (column, _))| self.columns[*column] == key_column);
            let Some((index, (_, wanted))) = on_key.min_by_key(|(_, (_, wanted))| wanted.constants.len()) else {
                return;
            };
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

    /// Readers have only the visible ones.
    pub(super) fn reads_hidden_column(&self) -> bool {
        self.columns.iter().any(|&column| column >= self.width)
    }

    pub(super) fn is_whole_table(&self) -> bool {
        self.prefix.is_empty() && self.is_whole_row
    }

    /// Starts a read of the table, for these parameters.
    pub(super) fn read<'a>(
        &'a self,
        table: &'a Table,
        parameters: &[Value],
        functions: &Functions,
    ) -> Result<Reading<'a>> {
        Ok(Reading { scan: self, table, prefixes: self.prefixes(parameters, functions)? })
    }

    /// The scan's columns of a row.
    fn output(&self, writer: &mut RowWriter, row: &[u8]) -> Row {
        if self.is_whole_row { Row::from_bytes(row) } else { select_columns(writer, row, &self.columns) }
    }

    /// Every combination of the wanted values, packed and in order.
    fn prefixes(&self, parameters: &[Value], functions: &Functions) -> Result<Prefixes> {
        let mut writer = RowWriter::default();
        let mut prefixes: Prefixes = smallvec![Row::EMPTY];
        for wanted in &self.prefix {
            let mut longer = Prefixes::new();
            for constant in &wanted.constants {
                let value = evaluate(constant, parameters, functions)?;
                if value.is_null() && !wanted.null_matches {
                    continue;
                }
                for prefix in &prefixes {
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

/// A scan whose prefixes are known. Its rows come in the order of their keys.
pub(super) struct Reading<'a> {
    scan: &'a Scan,
    table: &'a Table,
    prefixes: Prefixes,
}

impl Reading<'_> {
    /// The rows, as they are asked for.
    pub(super) fn into_rows(self) -> impl Iterator<Item = (Row, Diff)> {
        let mut writer = RowWriter::default();
        let rows = self.prefixes.into_iter().flat_map(|prefix| self.table.with_prefix(prefix));
        rows.map(move |(row, copies)| (self.scan.output(&mut writer, row), copies))
    }

    /// The first `count` different rows. For one key, these loops take much less time than the iterators of
    /// [`Self::into_rows`] take to set up.
    pub(super) fn first(self, count: usize) -> Vec<(Row, Diff)> {
        let mut writer = RowWriter::default();
        let mut rows = Vec::new();
        for prefix in self.prefixes {
            for (row, copies) in &mut self.table.with_prefix(prefix) {
                if rows.len() == count {
                    return rows;
                }
                rows.push((self.scan.output(&mut writer, row), copies));
            }
        }
        rows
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
                    let (other_column, more) = Self::of(other)?;
                    if other_column != column || more.null_matches != wanted.null_matches {
                        return None;
                    }
                    wanted.constants.extend(more.constants);
                }
                Some((column, wanted))
            }
            _ => None,
        }
    }

    fn among(operand: &Expr, constants: &[Expr], null_matches: bool) -> Option<(usize, Self)> {
        let column = match &operand.kind {
            ExprKind::Call { function: Function::Cast(_), arguments } if !operand.can_fail() => {
                arguments.first().filter(|inner| inner.data_type.packs_like(&operand.data_type))?.as_column()?
            }
            _ => operand.as_column()?,
        };
        let usable = |constant: &Expr| is_constant(constant) && constant.data_type.packs_like(&operand.data_type);
        if !constants.iter().all(usable) {
            return None;
        }
        Some((column, Self { constants: constants.to_vec(), null_matches }))
    }
}
