//! Keys and values of many kinds, and enough of them to reach the paths that only size opens.
//!
//! The recomputation works on positions in a sorted list of data, so it uses no order or hash of the library's.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use millpond::typed::{Dataflow, Float, TableInput, View};
use serde::{Deserialize, Serialize};

use super::{grouped, sorted};

/// A program's own type, with the counterpart of each kind of SQL type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Datum {
    Boolean(bool),
    Integer(i64),
    Decimal(i128),
    Double(Float),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Option<i32>>),
    Map(BTreeMap<String, i32>),
    Record { name: String, weight: Option<Float> },
    Null,
}

/// In rising order: the edge cases, with this many long texts among them.
fn data(texts: usize) -> Vec<Datum> {
    let mut data = vec![Datum::Boolean(false), Datum::Boolean(true)];
    data.extend([i64::MIN, -1, 0, i64::MAX].map(Datum::Integer));
    data.extend([i128::MIN, i128::MAX].map(Datum::Decimal));
    data.extend([f64::NEG_INFINITY, -5e-324, 0.0, f64::INFINITY, f64::NAN].map(|x| Datum::Double(Float(x))));
    data.push(Datum::Text(String::new()));
    data.extend((0..texts).map(|number| Datum::Text(format!("a text that differs only at its end: {number:05}"))));
    data.extend([vec![], vec![0], vec![255; 30]].map(Datum::Bytes));
    data.extend([vec![], vec![None], vec![Some(1), None]].map(Datum::List));
    data.extend([BTreeMap::new(), BTreeMap::from([("a".to_owned(), 1)])].map(Datum::Map));
    data.extend([None, Some(Float(0.0))].map(|weight| Datum::Record { name: "a".to_owned(), weight }));
    data.push(Datum::Null);
    data
}

/// A table of ids with a key and a value, and what it has been given, as positions in `data`.
struct Source {
    input: TableInput<u32, (Datum, Datum)>,
    rows: BTreeMap<u32, (usize, usize)>,
}

impl Source {
    fn upsert(&mut self, id: u32, (key, value): (usize, usize), data: &[Datum], rng: &mut Rng) {
        // There is one zero and one NaN, whatever their signs.
        let mut datum = |position: usize| match &data[position] {
            Datum::Double(Float(x)) if (*x == 0.0 || x.is_nan()) && rng.bool() => Datum::Double(Float(-x)),
            datum => datum.clone(),
        };
        self.input.upsert(id, (datum(key), datum(value)));
        self.rows.insert(id, (key, value));
    }

    fn delete_where(&mut self, mut goes: impl FnMut() -> bool) {
        for (id, _) in self.rows.extract_if(.., |_, _| goes()) {
            self.input.delete(id);
        }
    }
}

struct Views {
    /// Folded before the exchange.
    counts: View<Datum, i64>,
    /// The same from the live values, which are in a bag.
    kept_counts: View<Datum, i64>,
    distinct_counts: View<Datum, i64>,
    greatest: View<Datum, Datum>,
    top: View<Datum, Datum>,
    /// The sum of the products of the ids of every two rows with one key.
    products: View<(), i128>,
}

fn build(workers: usize) -> (Dataflow, Source, Views) {
    let (flow, (input, views)) = Dataflow::build(workers, |graph| {
        let (input, rows) = graph.table::<u32, (Datum, Datum)>();
        let groups = rows.map(|_, row| row).group_by(|key, _| key.clone());
        let ids = rows.map(|id, (key, _)| (key, i64::from(id)));
        let views = Views {
            counts: groups.clone().count().view(),
            kept_counts: groups.clone().multiset().count().view(),
            distinct_counts: groups.clone().distinct(Datum::clone).count().view(),
            greatest: groups.clone().max(Datum::clone).view(),
            top: groups.top(2, Datum::clone).view(),
            products: ids.join(ids).map(|_, (a, b)| ((), a * b)).group_by(|_, _| ()).sum(|product| *product).view(),
        };
        (input, views)
    })
    .unwrap();
    (flow, Source { input, rows: BTreeMap::new() }, views)
}

fn check(views: &Views, source: &Source, data: &[Datum], case: &str) {
    let groups = grouped(source.rows.values().copied());
    let counts = |count: fn(&[usize]) -> usize| -> Vec<(Datum, i64)> {
        groups.iter().map(|(&key, values)| (data[key].clone(), count(values) as i64)).collect()
    };
    assert_eq!(views.counts.rows(), counts(<[usize]>::len), "{case}");
    assert_eq!(views.kept_counts.rows(), counts(<[usize]>::len), "{case}");
    assert_eq!(views.distinct_counts.rows(), counts(|values| BTreeSet::from_iter(values).len()), "{case}");

    let last = |count: usize| -> Vec<(Datum, Datum)> {
        let rows =
            groups.iter().flat_map(|(&key, values)| values.iter().rev().take(count).map(move |&value| (key, value)));
        sorted(rows).into_iter().map(|(key, value)| (data[key].clone(), data[value].clone())).collect()
    };
    assert_eq!(views.greatest.rows(), last(1), "{case}");
    assert_eq!(views.top.rows(), last(2), "{case}");

    let ids = grouped(source.rows.iter().map(|(&id, &(key, _))| (key, i128::from(id))));
    let products = ids.values().map(|ids| ids.iter().sum::<i128>().pow(2)).sum();
    assert_eq!(views.products.get(&()), Some(products), "{case}");
}

/// A bag is hashed past 32 values, and a join pauses after 131,072 pairs.
#[test]
fn a_hot_key_of_a_programs_own_type_equals_recomputation() {
    let data = data(40);
    for (seed, workers, hot_rows) in [(1, 1, 400), (2, 3, 100)] {
        let mut rng = Rng::with_seed(seed);
        let (mut flow, mut source, views) = build(workers);
        let hot_key = rng.usize(..data.len());
        for (commit, ids) in [0..hot_rows + 300, hot_rows - 10..hot_rows + 100].into_iter().enumerate() {
            source.delete_where(|| rng.u8(..10) == 0);
            for id in ids {
                let key = if id < hot_rows { hot_key } else { rng.usize(..data.len()) };
                source.upsert(id, (key, rng.usize(..data.len())), &data, &mut rng);
            }
            assert_eq!(flow.commit().unwrap().problems, []);
            check(&views, &source, &data, &format!("seed {seed}, commit {commit}"));
        }
    }
}

/// Writes go to the workers in pieces of 4,096, and a hash table has 8,192 entries in a page.
#[test]
fn many_keys_of_a_programs_own_type_equal_recomputation() {
    let data = data(8300);
    let mut rng = Rng::with_seed(1);
    let (mut flow, mut source, views) = build(1);
    for key in 0..data.len() {
        source.upsert(key as u32, (key, rng.usize(..data.len())), &data, &mut rng);
    }
    flow.commit().unwrap();
    check(&views, &source, &data, "when full");

    source.delete_where(|| rng.u8(..10) == 0);
    flow.commit().unwrap();
    check(&views, &source, &data, "after deletes");
}
