//! One read of one table, narrowed by what a query says about its key or an index's.

use smallvec::{SmallVec, smallvec};

use super::constant::evaluate;
use super::key_terms::{Bound, Wanted};
use super::stored_rows::after_all_with;
use super::table::Table;
use crate::Result;
use crate::expr::{Expr, Functions};
use crate::plan::{Relation, RelationId};
use crate::runtime::Diff;
use crate::value::{Row, RowWriter, SortOrder, Value};

/// Lists on several key columns multiply. Past this many keys, the further columns are left to a filter.
const MAX_KEYS: usize = 1 << 16;

/// Most queries ask for one key.
type Prefixes = SmallVec<[Row; 1]>;

/// Some columns of the rows whose key starts with given values, and goes on within a range.
#[derive(Clone)]
pub(super) struct Scan {
    pub(super) relation: RelationId,
    /// The table's columns that the scan gives.
    columns: Vec<usize>,
    /// How many columns the table has.
    width: usize,
    /// Whether the scan gives all of them, in order.
    is_whole_row: bool,
    /// The order that it reads in: an index's columns, or the table's key, or else all its columns.
    key: Vec<usize>,
    /// The table's own order, if that is another.
    own_key: Option<Vec<usize>>,
    /// The columns of each index of the table.
    indexes: Vec<Vec<usize>>,
    /// What is asked of each of the first key columns.
    prefix: Vec<Wanted>,
    /// On the key column after those.
    bounds: Vec<Bound>,
    key_may_repeat: bool,
    is_backwards: bool,
}

impl Scan {
    pub(super) fn new(relation: &Relation, indexes: Vec<Vec<usize>>, columns: Vec<usize>) -> Self {
        let key = relation.key.clone().unwrap_or_else(|| (0..relation.visible).collect());
        let is_whole_row = columns.iter().copied().eq(0..relation.visible);
        Self {
            relation: relation.id,
            columns,
            width: relation.visible,
            is_whole_row,
            key,
            own_key: None,
            indexes,
            prefix: Vec::new(),
            bounds: Vec::new(),
            key_may_repeat: relation.key_may_repeat,
            is_backwards: false,
        }
    }

    /// Reads only the keys that the conditions allow. It takes over those that fix a prefix, and leaves the others.
    pub(super) fn narrow(&mut self, conditions: &mut Vec<Expr>) {
        if self.prefix.is_empty() && self.bounds.is_empty() && self.own_key.is_none() {
            self.choose_key(conditions);
        }
        self.narrow_by_key(conditions);
    }

    /// Turns to the index that the conditions say most about, unless they say as much about the table's own key.
    fn choose_key(&mut self, conditions: &[Expr]) {
        let merit = |key: &[usize]| {
            let mut trial = Self { key: key.to_vec(), ..self.clone() };
            trial.narrow_by_key(&mut conditions.to_vec());
            (trial.prefix.len(), !trial.bounds.is_empty())
        };
        let Some(best) = self.indexes.iter().max_by_key(|index| merit(index)) else { return };
        let own = merit(&self.key);
        if own.0 < self.key.len() && merit(best) > own {
            self.own_key = Some(std::mem::replace(&mut self.key, best.clone()));
        }
    }

    fn narrow_by_key(&mut self, conditions: &mut Vec<Expr>) {
        while let Some(&key_column) = self.key.get(self.prefix.len()) {
            let is_column = |column: usize| self.columns[column] == key_column;
            // Of the conditions on this column, the one with the fewest values.
            let usable =
                conditions.iter().enumerate().filter_map(|(index, term)| Some((index, Wanted::of(term, &is_column)?)));
            let fewest = usable.min_by_key(|(_, wanted)| wanted.constants.len());
            let is_affordable = |wanted: &Wanted| {
                self.prefix.is_empty() || self.prefix_count().saturating_mul(wanted.constants.len()) <= MAX_KEYS
            };
            let Some((index, wanted)) = fewest.filter(|(_, wanted)| is_affordable(wanted)) else {
                self.bounds.extend(conditions.iter().filter_map(|term| Bound::of(term, &is_column)));
                return;
            };
            if wanted.is_exact {
                conditions.remove(index);
            }
            self.prefix.push(wanted);
            self.bounds.clear();
        }
    }

    /// Reads in the direction of an order of its columns, if the rows then come in that order, but for one that is
    /// NULL there and may come first. Gives whether they do.
    pub(super) fn follow(&mut self, order: &[(Option<usize>, SortOrder)]) -> bool {
        let fixed = self.key.iter().zip(&self.prefix).filter(|(_, wanted)| wanted.constants.len() == 1);
        let fixed: Vec<Option<usize>> = fixed.map(|(&column, _)| Some(column)).collect();
        let free: Vec<Option<usize>> =
            self.key.iter().copied().map(Some).filter(|column| !fixed.contains(column)).collect();
        let order = order.iter().map(|&(column, order)| (column.map(|column| self.columns[column]), order));
        let (columns, orders): (Vec<_>, Vec<_>) =
            order.filter(|(column, _)| !fixed.contains(column)).take(free.len()).unzip();
        if columns != free || self.key_may_repeat || self.own_key.is_some() {
            return false;
        }
        self.is_backwards = match orders[..] {
            [SortOrder { descending: true, .. }] => true,
            _ => orders.iter().all(|order| order.descending && order.nulls_first),
        };
        self.is_backwards || orders.iter().all(|order| *order == SortOrder::default())
    }

    /// A guess at how many of a table's rows it reads. It takes any range to be short.
    pub(super) fn estimate(&self, table: &Table) -> usize {
        if self.prefix.is_empty() && self.bounds.is_empty() {
            table.len()
        } else {
            self.prefix_count().min(table.len())
        }
    }

    fn prefix_count(&self) -> usize {
        self.prefix.iter().map(|wanted| wanted.constants.len()).fold(1, usize::saturating_mul)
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
        self.prefix.is_empty() && self.bounds.is_empty() && self.is_whole_row
    }

    /// Starts a read of the table, for these parameters.
    pub(super) fn read<'a>(
        &'a self,
        table: &'a Table,
        parameters: &[Value],
        functions: &Functions,
    ) -> Result<Reading<'a>> {
        let table =
            if self.own_key.is_some() { table.index(&self.key).expect("it comes with the schema") } else { table };
        let mut reading = Reading {
            scan: self,
            table,
            prefixes: self.prefixes(parameters, functions)?,
            start: Row::EMPTY,
            end: None,
        };
        for bound in &self.bounds {
            let value = evaluate(&bound.constant, parameters, functions)?;
            let packed = Row::from_values([&value]);
            let place = if bound.is_upper == bound.is_strict { Some(packed) } else { after_all_with(&packed) };
            match place {
                Some(place) if !value.is_null() && bound.is_upper => {
                    reading.end = reading.end.into_iter().chain([place]).min()
                }
                Some(place) if !value.is_null() => reading.start = reading.start.max(place),
                _ => reading.prefixes.clear(),
            }
        }
        Ok(reading)
    }

    /// The scan's columns of a row.
    fn output(&self, writer: &mut RowWriter, row: &[u8]) -> Row {
        if self.is_whole_row { Row::from_bytes(row) } else { writer.select(row, &self.columns) }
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
    /// What follows a prefix is at least `start`, and less than any `end`.
    start: Row,
    end: Option<Row>,
}

impl Reading<'_> {
    /// The rows, as they are asked for.
    pub(super) fn into_rows(mut self) -> impl Iterator<Item = (Row, Diff)> {
        if self.scan.is_backwards {
            self.prefixes.reverse();
        }
        let Self { scan, table, prefixes, start, end } = self;
        let mut rows = prefixes.into_iter().flat_map(move |prefix| {
            let after_prefix = |rest: &Row| Row::from_bytes(&[prefix.bytes(), rest.bytes()].concat());
            let end = end.as_ref().map(after_prefix).or_else(|| after_all_with(&prefix));
            table.between(after_prefix(&start), end, scan.is_backwards)
        });
        let mut writer = RowWriter::default();
        // An index changes no answer, not even the order of its rows.
        let mut sorted = Vec::new();
        if let Some(key) = &scan.own_key {
            sorted.extend(&mut rows);
            sorted.sort_by_cached_key(|(row, _)| (writer.select(row, key), row.clone()));
        }
        sorted.into_iter().chain(rows).map(move |(row, copies)| (scan.output(&mut writer, &row), copies))
    }

    /// The first `count` different rows. For one key, these loops take much less time than the iterators of
    /// [`Self::into_rows`] take to set up.
    pub(super) fn first(self, count: usize) -> Vec<(Row, Diff)> {
        if !self.scan.bounds.is_empty() || self.scan.is_backwards || self.scan.own_key.is_some() {
            return self.into_rows().take(count).collect();
        }
        let mut writer = RowWriter::default();
        let mut rows = Vec::new();
        for prefix in self.prefixes {
            for (row, copies) in &mut self.table.with_prefix(prefix) {
                if rows.len() == count {
                    return rows;
                }
                rows.push((self.scan.output(&mut writer, &row), copies));
            }
        }
        rows
    }
}
