//! Numbers for keys, so that what is known of each key can be kept in plain vectors.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::bitmap::Bitmap;
use super::dense::Dense;
use super::hash_index::HashIndex;
use super::numbers::NONE;
use super::rising::Rising;
use super::row_store::RowStore;
use crate::spill::{Account, Pressure};
use crate::value::{Batch, DataType};

/// Keys are numbered from zero, batch after batch. Within a batch, one whose hash is taken may be out of order.
pub(crate) type KeyNumber = u32;

/// A set of keys that is searched a batch at a time.
///
/// Exports and generated ids come in the order of their keys. While keys do not fall, each is the last one or a new
/// one, so the index is built only when one does.
pub(crate) struct KeySet {
    keys: RowStore,
    index: Index,
    /// How many keys it had when it last chose the kind of its index.
    len_at_choice: usize,
    seed: u64,
    account: Account,
}

enum Index {
    Unbuilt,
    Rising(Rising),
    Dense(Dense),
    Hashed(HashIndex),
}

impl KeySet {
    pub(crate) fn new(types: &[DataType], account: &Account) -> Self {
        Self {
            keys: RowStore::new(types),
            index: Index::Unbuilt,
            len_at_choice: 0,
            seed: RandomState::default().hash_one(()),
            account: account.clone(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        let of_index = match &self.index {
            Index::Unbuilt => 0,
            Index::Rising(rising) => rising.bytes(),
            Index::Dense(dense) => dense.bytes(),
            Index::Hashed(index) => index.bytes(),
        };
        self.keys.bytes() + of_index
    }

    pub(crate) fn spill(&mut self, pressure: Pressure<'_>) {
        self.keys.spill(pressure);
        match &mut self.index {
            Index::Unbuilt => {}
            Index::Rising(rising) => rising.spill(pressure),
            Index::Dense(dense) => dense.spill(pressure),
            Index::Hashed(index) => index.spill(pressure),
        }
    }

    /// The keys, each at its number.
    pub(crate) fn keys(&self) -> &RowStore {
        &self.keys
    }

    /// The number of each key, or [`NONE`].
    pub(crate) fn find(&mut self, keys: &Batch) -> Vec<KeyNumber> {
        if self.len() == 0 { vec![NONE; keys.len()] } else { self.number(keys, |_| false) }
    }

    /// The same, but the key of a row that `adds` is given a number if it has none.
    pub(crate) fn number(&mut self, keys: &Batch, adds: impl Fn(usize) -> bool) -> Vec<KeyNumber> {
        if keys.is_empty() {
            return Vec::new();
        }
        if matches!(self.index, Index::Unbuilt) {
            if let Some(numbers) = self.number_rising(keys, &adds) {
                return numbers;
            }
            self.choose_index();
        } else if matches!(self.index, Index::Hashed(_)) && self.len() > 2 * self.len_at_choice {
            self.choose_index();
        }

        if let Index::Rising(rising) = &mut self.index {
            if let Some((numbers, added)) = rising.number(keys, &adds) {
                self.keys.append(&some_of(keys, &added));
                return numbers;
            }
            self.choose_unordered_index();
        }
        if let Index::Dense(dense) = &mut self.index {
            if let Some((numbers, added)) = dense.number(keys, &adds, self.keys.len(), &self.account) {
                self.keys.append(&some_of(keys, &added));
                return numbers;
            }
            self.len_at_choice = self.len();
            self.index = Index::Hashed(self.hashed());
        }
        self.number_hashed(keys, adds)
    }

    fn choose_index(&mut self) {
        match Rising::of(&self.keys, &self.account) {
            Some(rising) => self.index = Index::Rising(rising),
            None => self.choose_unordered_index(),
        }
    }

    fn choose_unordered_index(&mut self) {
        self.len_at_choice = self.len();
        match Dense::of(&self.keys, &self.account) {
            Some(dense) => self.index = Index::Dense(dense),
            None if matches!(self.index, Index::Hashed(_)) => {}
            None => self.index = Index::Hashed(self.hashed()),
        }
    }

    /// A key is first taken for any that has its hash. The few for which that is wrong are then looked up again.
    fn number_hashed(&mut self, keys: &Batch, adds: impl Fn(usize) -> bool) -> Vec<KeyNumber> {
        let Index::Hashed(index) = &mut self.index else { unreachable!("the index has been chosen") };
        let hashes = keys.hashes(self.seed);
        index.prepare(&hashes, &self.account);
        let mut numbers = vec![NONE; keys.len()];
        let mut added = Vec::with_capacity(keys.len());
        let mut found = Vec::with_capacity(keys.len());
        for (row, (&hash, number)) in hashes.iter().zip(&mut numbers).enumerate() {
            index.slots.fetch_slot_ahead(&hashes, row);
            if let Some(likely) = index.slots.find(hash, |_| true) {
                *number = likely as KeyNumber;
                found.push(row as u32);
            } else if adds(row) {
                let next = self.keys.len() + added.len();
                index.insert(hash, next);
                *number = next as KeyNumber;
                added.push(row as u32);
            }
        }
        self.keys.append(&some_of(keys, &added));

        for row in self.mistaken(keys, &found, &numbers) {
            numbers[row] = self.number_one(&keys.slice(row..row + 1), hashes[row], adds(row));
        }
        numbers
    }

    /// `None` if some key is less than the one before it.
    fn number_rising(&mut self, keys: &Batch, adds: impl Fn(usize) -> bool) -> Option<Vec<KeyNumber>> {
        let last = (self.len() as KeyNumber).checked_sub(1);
        let first_order = last.map_or(Ordering::Less, |last| self.keys.gather(&[last]).compare(0..1, keys, 0)[0]);
        let orders = keys.compare_neighbours();
        if first_order.is_gt() || orders.contains(&Ordering::Greater) {
            return None;
        }

        let mut numbers = vec![NONE; keys.len()];
        let mut added = vec![0; keys.len()];
        let mut count = 0;
        let mut current = last.unwrap_or(NONE);
        // Without a branch, since which rows add a key may be hard to predict.
        for (row, number) in numbers.iter_mut().enumerate() {
            let order = if row == 0 { first_order } else { orders[row - 1] };
            current = if order.is_eq() { current } else { NONE };
            let is_new = (current == NONE) & adds(row);
            current = if is_new { (self.len() + count) as KeyNumber } else { current };
            added[count] = row as u32;
            count += usize::from(is_new);
            *number = current;
        }
        self.keys.append(&some_of(keys, &added[..count]));
        Some(numbers)
    }

    /// Those of some rows whose numbers stand for other keys.
    fn mistaken(&self, keys: &Batch, rows: &[u32], numbers: &[KeyNumber]) -> Vec<usize> {
        let likely: Vec<KeyNumber> = rows.iter().map(|&row| numbers[row as usize]).collect();
        let orders = self.keys.gather(&likely).compare(0..rows.len(), &some_of(keys, rows), 0);
        rows.iter().zip(orders).filter(|(_, order)| order.is_ne()).map(|(&row, _)| row as usize).collect()
    }

    #[cold]
    fn number_one(&mut self, key: &Batch, hash: u32, adds: bool) -> KeyNumber {
        let Index::Hashed(index) = &mut self.index else { return NONE };
        let is_key = |number: usize| self.keys.gather(&[number as KeyNumber]).compare(0..1, key, 0)[0].is_eq();
        match index.slots.find(hash, is_key) {
            Some(number) => number as KeyNumber,
            None if adds => {
                index.insert(hash, self.keys.len());
                self.keys.append(key)
            }
            None => NONE,
        }
    }

    /// Keeps only some keys. Each gets its position among them as its number.
    pub(crate) fn retain(&mut self, kept: &Bitmap) {
        if kept.count() == self.len() {
            return;
        }
        let had_index = !matches!(self.index, Index::Unbuilt);
        self.index = Index::Unbuilt;
        self.keys.retain(kept, &self.account);
        if had_index && kept.count() > 0 {
            self.choose_index();
        }
    }

    fn hashed(&self) -> HashIndex {
        HashIndex::of(self.keys.pages().map(|page| page.hashes(self.seed)), self.len(), &self.account)
    }
}

/// For rows that rise.
fn some_of(batch: &Batch, rows: &[u32]) -> Batch {
    if rows.len() == batch.len() { batch.clone() } else { batch.take(rows) }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::seeds::for_seeds;
    use crate::value::{Column, Value};

    /// Numbers some keys, each of which must keep its number, and checks that no number is skipped or shared.
    fn check(
        set: &mut KeySet,
        expected: &mut HashMap<Vec<Value>, KeyNumber>,
        types: &[DataType],
        rows: Vec<Vec<Value>>,
        adds: &[bool],
    ) {
        let numbers = set.number(&Batch::from_values(types, &rows), |row| adds[row]);
        for ((row, &adds), number) in rows.into_iter().zip(adds).zip(numbers) {
            if adds {
                expected.entry(row.clone()).or_insert(number);
            }
            assert_eq!(number, expected.get(&row).copied().unwrap_or(NONE));
        }
        let mut taken: Vec<KeyNumber> = expected.values().copied().collect();
        taken.sort_unstable();
        assert!(taken.into_iter().eq(0..set.len() as KeyNumber));
    }

    #[test]
    fn agrees_with_the_standard_map_whether_or_not_keys_rise() {
        let types = [DataType::BigInt, DataType::Varchar];
        let key = |n: i64| vec![Value::Int(n / 3), if n % 3 == 2 { Value::Null } else { (n % 3).to_string().into() }];
        let mut random = fastrand::Rng::with_seed(1);
        let account = Account::cramped();
        let mut set = KeySet::new(&types, &account);
        let mut expected = HashMap::new();
        for batch in 0..40 {
            let is_rising = batch < 10;
            let chosen = (0..100).map(|at| if is_rising { (batch * 100 + at + 1) / 2 } else { random.i64(0..2000) });
            let rows: Vec<_> = chosen.map(key).collect();
            let adds: Vec<bool> = rows.iter().map(|_| random.bool()).collect();
            check(&mut set, &mut expected, &types, rows, &adds);
            assert_eq!(matches!(set.index, Index::Unbuilt), is_rising);

            if batch % 3 == 0 {
                set.spill(Pressure::total(&account));
            }
            if batch % 7 == 6 {
                set.retain(&Bitmap::of(set.len(), |key| key % 2 == 0));
                expected.retain(|_, number| *number % 2 == 0);
                expected.values_mut().for_each(|number| *number /= 2);
            }
        }
    }

    #[test]
    fn integers_keep_their_numbers_as_they_crowd_together_and_spread_out() {
        let mut random = fastrand::Rng::with_seed(1);
        let account = Account::cramped();
        let mut set = KeySet::new(&[DataType::BigInt], &account);
        let mut expected = HashMap::new();
        let mut kinds = Vec::new();
        for batch in 0..60 {
            let mut rows: Vec<_> = (0..200).map(|_| [Value::Int(random.i64(-500..500 + 20 * batch))]).collect();
            let mut adds: Vec<bool> = rows.iter().map(|_| random.bool()).collect();
            rows.extend([Value::Int(-500), Value::Null, Value::Int(i64::MIN), Value::Int(i64::MAX)].map(|odd| [odd]));
            adds.extend([true, batch == 50, batch == 50, batch == 50]);
            let rows: Vec<_> = rows.into_iter().map(Vec::from).collect();
            check(&mut set, &mut expected, &[DataType::BigInt], rows, &adds);
            if batch % 4 == 0 {
                set.spill(Pressure::total(&account));
            }
            kinds.push(matches!(set.index, Index::Dense(_)));
        }
        assert!(!kinds[0] && kinds[49] && !kinds[50], "{kinds:?}");
    }

    #[test]
    fn new_integers_that_rise_take_a_few_bits_each_until_one_falls() {
        for_seeds(10, |rng| {
            let account = Account::cramped();
            let mut set = KeySet::new(&[DataType::BigInt], &account);
            let mut expected = HashMap::new();
            let first = rng.choice([i64::MIN + 9, -500, i64::MAX - 1_000_000]).unwrap();
            let mut last = first;
            for batch in 0..40 {
                let mut rows = vec![(Value::Int(first), true), (Value::Null, false)];
                for _ in 0..500 {
                    last += if rng.u8(..) == 0 { 100 } else { rng.i64(0..4) };
                    rows.push((Value::Int(rng.i64(first - 9..last + 9)), batch == 30));
                    rows.push((Value::Int(last), true));
                }
                let (keys, adds): (Vec<_>, Vec<_>) = rows.into_iter().map(|(key, adds)| (vec![key], adds)).unzip();
                // The first batch rises, so that no index is built before there are keys.
                if batch == 0 {
                    check(&mut set, &mut expected, &[DataType::BigInt], keys[..1].to_vec(), &adds);
                }
                check(&mut set, &mut expected, &[DataType::BigInt], keys, &adds);
                assert_eq!(matches!(set.index, Index::Rising(_)), batch < 30);
                if batch % 4 == 0 {
                    set.spill(Pressure::total(&account));
                }
            }
        });
    }

    #[test]
    fn keys_with_one_hash_get_their_own_numbers() {
        let mut random = fastrand::Rng::with_seed(1);
        let batch = |keys: Vec<i64>| Batch::new(vec![Column::big_ints(keys.clone())], keys.len());
        let account = Account::cramped();
        let mut set = KeySet::new(&[DataType::BigInt], &account);
        set.seed = 1;
        let keys: Vec<i64> = (0..200_000).map(|_| random.i64(..)).collect();
        let mut hashed: Vec<_> = batch(keys.clone()).hashes(set.seed).into_iter().zip(keys).collect();
        hashed.sort_unstable();
        let twins = hashed.windows(2).find(|pair| pair[0].0 == pair[1].0).unwrap();
        let [low, high] = [twins[0].1, twins[1].1];

        assert_eq!(set.number(&batch(vec![high, low, low, high, low]), |row| row != 1), [0, NONE, 1, 0, 1]);
        set.spill(Pressure::total(&account));
        assert_eq!(set.find(&batch(vec![low, high])), [1, 0]);
    }
}
