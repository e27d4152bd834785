//! How a join packs the rows of one side, and unpacks them from its results.

use super::chunk::Chunk;
use super::scalars::Scalars;
use crate::expr::Expr;
use crate::operators::Update;
use crate::operators::join::Side;
use crate::plan::physical::Operator;
use crate::plan::{Inequality, JoinKey};
use crate::value::{Batch, Column, DataType, PackedRows, Row, RowWriter, SortOrder, Value};

/// Which input of a join.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hand {
    Left = 0,
    Right = 1,
}

impl Hand {
    pub(super) const BOTH: [Self; 2] = [Self::Left, Self::Right];

    /// Something of this side and the same of the other, with the left one first.
    #[inline(always)]
    pub(super) fn in_order<T>(self, own: T, other: T) -> [T; 2] {
        if self == Self::Left { [own, other] } else { [other, own] }
    }

    pub(super) fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }

    pub(super) fn key(self, key: &JoinKey) -> &Expr {
        match self {
            Self::Left => &key.left,
            Self::Right => &key.right,
        }
    }

    pub(super) fn operand(self, inequality: &Inequality) -> &Expr {
        match self {
            Self::Left => &inequality.left,
            Self::Right => &inequality.right,
        }
    }

    #[inline]
    pub(super) fn side(self, row: Row) -> Side<Row, Row> {
        match self {
            Self::Left => Side::Left(row),
            Self::Right => Side::Right(row),
        }
    }
}

/// Where a side's columns are held. One that is also a key is held only there.
pub(super) struct Layout {
    /// For each column, the key that it is.
    keys: Vec<Option<usize>>,
    key_types: Vec<DataType>,
    pub(super) value_types: Vec<DataType>,
    /// Stands for a row that is absent.
    nulls: Row,
}

impl Layout {
    pub(super) fn new(input: &Operator, join_keys: &[JoinKey], hand: Hand) -> Self {
        let mut keys = Vec::new();
        let mut value_types = Vec::new();
        for (column, field) in input.columns.iter().enumerate() {
            let key = join_keys.iter().position(|key| hand.key(key).as_column() == Some(column));
            if key.is_none() {
                value_types.push(field.data_type.clone());
            }
            keys.push(key);
        }
        let key_types = join_keys.iter().map(|key| hand.key(key).data_type.clone()).collect();
        let nulls = Row::from_values(value_types.iter().map(|_| &Value::Null));
        Self { keys, key_types, value_types, nulls }
    }

    pub(super) fn unpack_keys<'a>(&self, keys: impl IntoIterator<Item = &'a Row>) -> Batch {
        Batch::unpack(&self.key_types, keys)
    }

    /// The side's columns, which are NULL where its row is absent.
    pub(super) fn unpack<'a>(
        &'a self,
        keys: &Batch,
        rows: impl Iterator<Item = Option<&'a Row>> + Clone,
    ) -> Vec<Column> {
        let values = Batch::unpack(&self.value_types, rows.clone().map(|row| row.unwrap_or(&self.nulls)));
        self.assemble(keys, &values, &rows.map(|row| row.is_none()).collect::<Vec<_>>())
    }

    /// The same from its keys and its values, which may be anything where its row is absent.
    pub(super) fn assemble(&self, keys: &Batch, values: &Batch, absent: &[bool]) -> Vec<Column> {
        let mut values = values.columns().iter();
        let column = |key: &Option<usize>| key.map(|key| keys.column(key)).or_else(|| values.next());
        self.keys.iter().filter_map(column).map(|column| column.without(absent)).collect()
    }

    /// Those of the side's columns that are no keys.
    pub(super) fn values_of(&self, rows: &Batch) -> Vec<Column> {
        let held = rows.columns().iter().zip(&self.keys).filter(|(_, key)| key.is_none());
        held.map(|(column, _)| column.clone()).collect()
    }

    /// One row's values.
    pub(super) fn values(&self, key: &Row, row: &Row) -> Vec<Value> {
        let columns = self.unpack(&self.unpack_keys([key]), [Some(row)].into_iter());
        Batch::new(columns, 1).row_values(0)
    }
}

/// Packs one side's rows as keys and values.
pub(super) struct Packer {
    pub(super) hand: Hand,
    pub(super) layout: Layout,
    pub(super) keys: Scalars,
    /// The keys in which NULL matches nothing.
    pub(super) strict_keys: Vec<usize>,
    /// Whether a row that can match nothing is needed all the same.
    pub(super) keeps_unmatched: bool,
}

/// The keys in which NULL matches nothing.
pub(super) fn strict_keys(keys: &[JoinKey]) -> Vec<usize> {
    (0..keys.len()).filter(|&key| !keys[key].nulls_match).collect()
}

/// True for each row that has a NULL in any of these columns, or empty if none has.
pub(super) fn matchless<'a>(needed: impl Iterator<Item = &'a Column>) -> Vec<bool> {
    let mut matchless = Vec::new();
    for column in needed.filter(|column| column.has_nulls()) {
        matchless.resize(column.len(), false);
        for (row, is_matchless) in matchless.iter_mut().enumerate() {
            *is_matchless |= column.is_null(row);
        }
    }
    matchless
}

impl Packer {
    /// Which rows can match nothing, as [`matchless`] has it.
    pub(super) fn matchless(&self, keys: &[Column], also_needed: &[Column]) -> Vec<bool> {
        matchless(self.strict_keys.iter().map(|&key| &keys[key]).chain(also_needed))
    }

    /// `make` gets the packed value and the number of its row. A row with a NULL in `also_needed` matches nothing.
    #[inline]
    pub(super) fn pack<D>(
        &self,
        chunk: &Chunk,
        also_needed: &[Column],
        mut make: impl FnMut(Row, &mut RowWriter, usize) -> D,
    ) -> Vec<Update<(Row, D)>> {
        let keys = self.keys.eval(chunk);
        let matchless = self.matchless(&keys, also_needed);
        let values = self.layout.values_of(&chunk.batch);

        let mut packed_keys = PackedRows::new(&keys);
        let mut packed_values = PackedRows::new(&values);
        let mut writer = RowWriter::default();
        let mut updates = Vec::with_capacity(chunk.len());
        for row in 0..chunk.len() {
            let is_matchless = matchless.get(row) == Some(&true);
            if is_matchless && !self.keeps_unmatched {
                continue;
            }
            let mut key = packed_keys.get(row);
            if is_matchless {
                // No row of the other side has a key that ends so.
                writer.packed(key.bytes());
                writer.int(self.hand as i64);
                key = writer.finish();
            }
            let value = packed_values.get(row);
            updates.push(((key, make(value, &mut writer, row)), chunk.steps[row], chunk.diffs[row]));
        }
        updates
    }
}

/// Packs one side's values of a join's bounds, so that a pair passes them if each row's low is at most the other's high.
///
/// The first bound gives the left's low and the right's high, and the second the other two.
pub(super) struct SpanPacker {
    pub(super) hand: Hand,
    pub(super) bounds: Vec<Inequality>,
}

impl SpanPacker {
    /// `operands` has the side's column for each bound.
    pub(super) fn low(&self, writer: &mut RowWriter, operands: &[Column], row: usize) -> Row {
        let index = self.hand as usize;
        self.write(writer, operands, row, index);
        // No packed value begins another, so one more byte puts it after only its equals.
        if self.bounds.get(index).is_some_and(|bound| bound.is_strict) {
            writer.packed(&[0]);
        }
        writer.finish()
    }

    pub(super) fn high(&self, writer: &mut RowWriter, operands: &[Column], row: usize) -> Row {
        self.write(writer, operands, row, 1 - self.hand as usize);
        writer.finish()
    }

    fn write(&self, writer: &mut RowWriter, operands: &[Column], row: usize, index: usize) {
        if let Some(bound) = self.bounds.get(index) {
            let order = SortOrder { descending: bound.is_less == (index == 1), nulls_first: false };
            writer.sort_key(&operands[index], row, order);
        }
    }
}
