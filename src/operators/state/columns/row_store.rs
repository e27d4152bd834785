//! Rows held as narrow columns.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};

use super::PAGE;
use super::bitmap::Bitmap;
use super::numbers::NONE;
use super::strings::Strings;
use super::words::Words;
use crate::runtime::abort;
use crate::spill::{Account, Pressure};
use crate::value::{Batch, Column, DataType, Pieces, Row, RowReader, Value, Values, double_of_rank, double_rank};
use crate::{Error, ErrorKind};

/// A row's number in a store.
pub(crate) type Address = u32;

/// What a row weighs without its strings.
const ROW_WEIGHT: usize = 16;

/// Rows are only ever added, a batch at a time, and read by their addresses.
///
/// Its owner adds up the [weight](Self::weight_of) of those that it no longer needs. Once that is much of the whole,
/// it copies the others to a new store.
pub(crate) struct RowStore {
    columns: Vec<StoredColumn>,
    len: usize,
}

/// Each part is used by some kinds of values, and is empty for the others.
struct StoredColumn {
    /// With no rows. It has the type, and the kind of values.
    blank: Column,
    /// Once there is a NULL, 1 for each.
    nulls: Option<Words>,
    words: Words,
    /// Once a decimal needs more than a word, what each needs beyond it.
    high_words: Option<Words>,
    /// Text as it is, or boxed values packed.
    strings: Strings,
}

/// One value as it is stored.
#[derive(PartialEq, Hash)]
enum Cell<'a> {
    Null,
    Words(i64, i64),
    Bytes(Cow<'a, [u8]>),
}

impl RowStore {
    pub(crate) fn new(types: &[DataType]) -> Self {
        Self { columns: types.iter().map(StoredColumn::new).collect(), len: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn width(&self) -> usize {
        self.columns.len()
    }

    pub(crate) fn types(&self) -> Vec<DataType> {
        self.columns.iter().map(|column| column.blank.data_type().clone()).collect()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.columns.iter().map(StoredColumn::bytes).sum()
    }

    /// About what it costs to copy every row.
    pub(crate) fn weight(&self) -> usize {
        self.len * ROW_WEIGHT + self.columns.iter().map(|column| column.strings.total()).sum::<usize>()
    }

    pub(crate) fn mean_weight(&self) -> usize {
        self.weight() / self.len.max(1)
    }

    #[inline]
    pub(crate) fn weight_of(&self, address: Address) -> usize {
        let with_strings = self.columns.iter().filter(|column| column.strings.total() > 0);
        ROW_WEIGHT + with_strings.map(|column| column.strings.likely_len(address as usize)).sum::<usize>()
    }

    /// Gives the address of the first. Those of the others follow it.
    pub(crate) fn append(&mut self, rows: &Batch) -> Address {
        if self.len + rows.len() >= NONE as usize {
            let error = Error::new(ErrorKind::Limit, "an operator has more than 4 billion rows on one worker");
            abort(error.with_hint("use more workers"));
        }
        for (stored, column) in self.columns.iter_mut().zip(rows.columns()) {
            stored.append(column, self.len);
        }
        self.len += rows.len();
        (self.len - rows.len()) as Address
    }

    pub(crate) fn gather(&self, addresses: &[Address]) -> Batch {
        self.gather_columns(addresses, 0..self.width())
    }

    /// All the rows, in order.
    pub(super) fn pages(&self) -> impl Iterator<Item = Batch> {
        let addresses = |start: usize| (start as Address..self.len.min(start + PAGE) as Address).collect::<Vec<_>>();
        (0..self.len).step_by(PAGE).map(move |start| self.gather(&addresses(start)))
    }

    /// Starts to load a row, but for its strings.
    #[inline(always)]
    pub(crate) fn fetch(&self, address: Address) {
        for column in &self.columns {
            column.words.fetch(address as usize);
        }
    }

    /// Equal rows have equal hashes.
    #[inline]
    pub(super) fn hash_of(&self, address: Address, hasher: &impl BuildHasher) -> u64 {
        let mut hasher = hasher.build_hasher();
        self.columns.iter().for_each(|column| column.cell(address).hash(&mut hasher));
        hasher.finish()
    }

    #[inline]
    pub(super) fn are_equal(&self, a: Address, b: Address) -> bool {
        self.columns.iter().all(|column| column.cell(a) == column.cell(b))
    }

    pub(crate) fn gather_columns(&self, addresses: &[Address], columns: impl IntoIterator<Item = usize>) -> Batch {
        Batch::new(columns.into_iter().map(|column| self.columns[column].gather(addresses)).collect(), addresses.len())
    }

    /// Keeps only some rows, in their order.
    pub(crate) fn retain(&mut self, kept: &Bitmap, account: &Account) {
        for column in &mut self.columns {
            column.all_words().for_each(|words| words.retain(kept, account, |word| word));
            column.strings.retain(kept, account);
        }
        self.len = kept.count();
    }

    /// As [`Words::prefetch`], for rows that are all there.
    pub(crate) fn prefetch(&mut self, addresses: &[Address]) {
        for column in &mut self.columns {
            column.all_words().for_each(|words| words.prefetch(addresses.iter().copied()));
            column.strings.prefetch(addresses);
        }
    }

    pub(crate) fn forget_fetched(&mut self) {
        for column in &mut self.columns {
            column.all_words().for_each(Words::forget_fetched);
            column.strings.forget_fetched();
        }
    }

    pub(crate) fn spill(&mut self, pressure: Pressure<'_>) {
        for column in &mut self.columns {
            column.all_words().for_each(|words| words.spill(pressure));
            column.strings.spill(pressure);
        }
    }
}

impl StoredColumn {
    fn new(data_type: &DataType) -> Self {
        Self {
            blank: Column::repeat(data_type, &Value::Null, 0),
            nulls: None,
            words: Words::default(),
            high_words: None,
            strings: Strings::default(),
        }
    }

    fn bytes(&self) -> usize {
        let words = self.nulls.iter().chain(&self.high_words).chain([&self.words]);
        words.map(Words::bytes).sum::<usize>() + self.strings.bytes()
    }

    fn all_words(&mut self) -> impl Iterator<Item = &mut Words> {
        self.nulls.iter_mut().chain(&mut self.high_words).chain([&mut self.words])
    }

    /// `len` is how many values it has so far.
    fn append(&mut self, column: &Column, len: usize) {
        match column.values() {
            _ if matches!(self.blank.values(), Values::Null(_)) => return,
            Values::Null(nulls) => {
                return self.append(&Column::repeat(self.blank.data_type(), &Value::Null, *nulls), len);
            }
            Values::Boolean(values) => self.words.extend(&words_of(values, i64::from)),
            Values::Int(values) => self.words.extend(values),
            Values::Double(values) => self.words.extend(&words_of(values, |x| double_rank(x) as i64)),
            Values::Decimal(values) => {
                // The low word is signed, so the high one makes up for a negative one.
                let high_word = |units: i128| ((units - i128::from(units as i64)) >> 64) as i64;
                let is_wide = values.iter().fold(0, |bits, &units| bits | high_word(units)) != 0;
                let high_words = if is_wide { words_of(values, high_word) } else { Vec::new() };
                extend_sparse(&mut self.high_words, &high_words, len..len + values.len());
                self.words.extend(&words_of(values, |units| units as i64));
            }
            Values::Text(texts) => {
                let (bytes, ends) = texts.parts();
                self.strings.extend(bytes, ends);
            }
            Values::Boxed(_) => {
                let Pieces { bytes, ends } = column.pack().iter().map(Row::bytes).collect();
                self.strings.extend(&bytes, &ends);
            }
        }
        extend_sparse(&mut self.nulls, &words_of(column.nulls(), i64::from), len..len + column.len());
    }

    #[inline(always)]
    fn cell(&self, address: Address) -> Cell<'_> {
        let word = |words: &Words| words.get(address as usize);
        match self.blank.values() {
            _ if self.nulls.as_ref().is_some_and(|nulls| word(nulls) != 0) => Cell::Null,
            Values::Null(_) => Cell::Null,
            Values::Text(_) | Values::Boxed(_) => Cell::Bytes(self.strings.get(address as usize)),
            _ => Cell::Words(word(&self.words), self.high_words.as_ref().map_or(0, word)),
        }
    }

    fn gather(&self, addresses: &[Address]) -> Column {
        let values = match self.blank.values() {
            Values::Null(_) => Values::Null(addresses.len()),
            Values::Boolean(_) => Values::Boolean(self.words.gather(addresses, |word| word != 0)),
            Values::Int(_) => Values::Int(self.words.gather(addresses, |word| word)),
            Values::Double(_) => Values::Double(self.words.gather(addresses, |word| double_of_rank(word as u64))),
            Values::Decimal(_) => {
                let mut values = self.words.gather(addresses, i128::from);
                if let Some(high_words) = &self.high_words {
                    for (units, high) in values.iter_mut().zip(high_words.gather(addresses, i128::from)) {
                        *units += high << 64;
                    }
                }
                Values::Decimal(values)
            }
            Values::Text(_) => Values::Text(self.strings.gather(addresses).into_texts()),
            Values::Boxed(_) => {
                let packed = self.strings.gather(addresses);
                let data_type = std::slice::from_ref(self.blank.data_type());
                return Batch::read(data_type, packed.iter().map(RowReader::new).collect()).column(0).clone();
            }
        };
        let nulls = self.nulls.as_ref().map(|nulls| nulls.gather(addresses, |word| word != 0));
        Column::new(self.blank.data_type().clone(), values, nulls.unwrap_or_default())
    }
}

#[inline(always)]
fn words_of<T: Copy>(values: &[T], word: impl Fn(T) -> i64) -> Vec<i64> {
    values.iter().map(|&value| word(value)).collect()
}

/// For words that are kept only once one is not zero. `more` are those of the `rows`, or empty if all are zero.
fn extend_sparse(words: &mut Option<Words>, more: &[i64], rows: std::ops::Range<usize>) {
    if !more.is_empty() {
        words.get_or_insert_with(|| Words::zeros(rows.start)).extend(more);
    } else if let Some(words) = words {
        words.fill_to(rows.end, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Decimal;

    fn random_row(random: &mut fastrand::Rng, is_tame: bool) -> Vec<Value> {
        let spread = if is_tame { 5 } else { 100_000 };
        let units = if is_tame { random.i128(-9..9) } else { random.i128(..) >> random.u32(2..70) };
        let mut row = vec![
            Value::Boolean(random.bool()),
            Value::Int(random.i64(-spread..spread)),
            Value::Double(random.f64() - 0.5),
            Value::Decimal(Decimal::new(units, 2)),
            Value::from(format!("é number {}", random.i64(..spread) % spread)),
            Value::Array(vec![Value::Int(random.i64(0..spread)); random.usize(..4)]),
            Value::Null,
        ];
        if !is_tame {
            row[random.usize(..7)] = Value::Null;
        }
        row
    }

    #[test]
    fn gives_back_the_rows_that_it_took() {
        use DataType::{BigInt, Boolean, Double, Null, Varchar};
        let decimal = DataType::Decimal { precision: 38, scale: 2 };
        let types = [Boolean, BigInt, Double, decimal, Varchar, DataType::array(BigInt), Null];
        let mut random = fastrand::Rng::with_seed(1);
        let mut store = RowStore::new(&types);
        let mut expected = Vec::new();
        for (len, is_tame) in [(1, true), (PAGE + 5, true), (0, false), (100, false), (PAGE, true), (PAGE, false)] {
            let rows: Vec<_> = (0..len).map(|_| random_row(&mut random, is_tame)).collect();
            let batch = Batch::from_values(&types, &rows);
            assert_eq!(store.append(&batch) as usize, expected.len());
            expected.extend(batch.pack());
        }

        let addresses: Vec<Address> = (0..expected.len() as Address).collect();
        assert_eq!(store.gather(&addresses).pack(), expected);

        let account = Account::cramped();
        store.spill(Pressure::total(&account));
        let kept = Bitmap::of(expected.len(), |_| random.bool());
        store.retain(&kept, &account);
        let expected = kept.within(0..expected.len()).into_iter().map(|address| expected[address as usize].clone());
        assert!(store.gather(&addresses[..kept.count()]).pack().into_iter().eq(expected));
    }

    #[test]
    fn repeated_text_is_held_once() {
        let rows: Vec<_> = (0..4 * PAGE).map(|row| vec![Value::from(format!("{:40}", row % 200))]).collect();
        let mut store = RowStore::new(&[DataType::Varchar]);
        store.append(&Batch::from_values(&[DataType::Varchar], &rows));
        assert!(store.bytes() < 3 * rows.len());
    }
}
