//! Aggregates whose rows are folded before the exchange, which takes 64 rows of one commit on one worker.

use std::collections::BTreeMap;

use fastrand::Rng;
use millpond::{Decimal, Engine, Value};

use super::{Row, Source, assert_view, commit, count, values};
use crate::plans::random::domain::Domain::Numbers;
use crate::plans::random::domain::{Cell, Domain, Type};
use crate::plans::random::scalars::Aggregate::{Count, CountDistinct, Max, Min, Sum};
use crate::plans::random::{engine_for, pick, seeds};

/// Folding pauses after it has not paid on 2,048 rows, and then leaves out 15 tries.
const ROWS_THAT_PAUSE: i64 = 2100;
const PAUSED_COMMITS: usize = 15;

/// How the keys of one commit lie, which decides how its rows are grouped.
#[derive(Clone, Copy, Debug)]
enum Keys {
    /// Integers that are grouped by their offset from the least.
    Close,
    /// The same at either end of the range, where an offset could overflow.
    CloseToLeast,
    CloseToGreatest,
    /// Integers that must be hashed.
    Spread,
    /// With NULLs among them, even integers are packed.
    WithNulls,
    /// Too many groups for folding to pay.
    Unique,
}

impl Keys {
    fn draw(self, id: i64, rng: &mut Rng) -> Cell {
        match self {
            Self::Close => Some(rng.i64(-5..10)),
            Self::CloseToLeast => Some(i64::MIN + rng.i64(0..5)),
            Self::CloseToGreatest => Some(i64::MAX - rng.i64(0..5)),
            Self::Spread => Some(pick(rng, &[i64::MIN, -1 << 40, -5, 0, 9, 1 << 40, i64::MAX])),
            Self::WithNulls => pick(rng, &[None, Some(0), Some(1), Some(i64::MIN)]),
            Self::Unique => Some(id),
        }
    }
}

fn check_views(engine: &mut Engine, t: &Source, s: &Source, case: &str) {
    let totals = |(key, rows): (Cell, Vec<Row>)| {
        let of_even_ids = rows.iter().filter(|row| row.id % 2 == 0).map(|row| row.value);
        vec![key, count(&rows), Count.of(values(&rows)), Sum.of(values(&rows)), Sum.of(of_even_ids)]
    };
    assert_view(engine, "totals", &[&Numbers; 5], t.groups().into_iter().map(totals).collect(), case);

    let all: Vec<Row> = t.rows().collect();
    let kinds = CountDistinct.of(all.iter().map(|row| row.key));
    assert_view(engine, "overall", &[&Numbers; 3], vec![vec![count(&all), Sum.of(values(&all)), kinds]], case);

    let extremes = |(key, rows): (Cell, Vec<Row>)| vec![key, Min.of(values(&rows)), Max.of(values(&rows))];
    assert_view(engine, "extremes", &[&Numbers; 3], s.groups().into_iter().map(extremes).collect(), case);
}

#[test]
fn integer_keys_fold_however_they_lie_and_again_after_a_pause() {
    let folding = [Keys::Close, Keys::CloseToLeast, Keys::CloseToGreatest, Keys::Spread, Keys::WithNulls];
    for seed in seeds(0..2) {
        let mut rng = Rng::with_seed(seed);
        let mut engine = engine_for(seed);
        let mut t = Source::table(&mut engine, "t", &Numbers, &Numbers);
        let mut s = Source::stream(&mut engine, "s", &Numbers, &Numbers);
        let views = "
            CREATE TABLE totals AS SELECT k, COUNT(*) AS n, COUNT(v) AS known, SUM(v) AS total,
                SUM(v) FILTER (WHERE id % 2 = 0) AS even FROM t GROUP BY k;
            CREATE TABLE overall AS SELECT COUNT(*) AS n, SUM(v) AS total, COUNT(DISTINCT k) AS kinds FROM t;
            CREATE TABLE extremes AS SELECT k, MIN(v) AS low, MAX(v) AS high FROM s GROUP BY k;";
        engine.execute(views).unwrap();

        let during_pause = folding.into_iter().cycle().take(PAUSED_COMMITS);
        let commits = folding.into_iter().chain([Keys::Unique]).chain(during_pause).chain(folding);
        let mut next_id = 0;
        for (number, keys) in commits.enumerate() {
            let len = if let Keys::Unique = keys { ROWS_THAT_PAUSE } else { rng.i64(200..250) };
            let row = |id| {
                let value = if rng.u8(..7) == 0 { None } else { Some(rng.i64(-1000..1000)) };
                Row { id, key: keys.draw(id, &mut rng), value }
            };
            let rows: Vec<Row> = (next_id..next_id + len).map(row).collect();
            next_id += len;
            t.write(&mut engine, &rows, &mut rng);
            s.write(&mut engine, &rows, &mut rng);
            commit(&mut engine);
            // A wrong fold stays wrong, so a look now and then finds it.
            if number % folding.len() == 0 {
                check_views(&mut engine, &t, &s, &format!("seed {seed}, commit {number}"));
            }
        }

        // Retractions are folded too. These empty two groups, and thin out the others that are large.
        t.delete_where(&mut engine, |row| match row.key {
            None | Some(0) => true,
            Some(key) => key < 10 && row.id % 8 != 0,
        });
        commit(&mut engine);
        check_views(&mut engine, &t, &s, &format!("seed {seed}, after deletes"));
    }
}

/// A number of eighths, which is exact both as a double and as a decimal, or a double that is not finite.
#[derive(Clone, Copy)]
enum Addend {
    Eighths(i128),
    NotFinite(f64),
}

impl Addend {
    /// Large ones hide the others in a running sum of doubles, until they are retracted.
    fn draw(rng: &mut Rng) -> Self {
        match rng.u8(..100) {
            0 => Self::NotFinite(pick(rng, &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY])),
            1..5 => Self::Eighths(pick(rng, &[1 << 90, -1 << 90, 1 << 60])),
            _ => Self::Eighths(rng.i128(-1000..1000)),
        }
    }

    fn eighths(self) -> i128 {
        if let Self::Eighths(eighths) = self { eighths } else { 0 }
    }

    fn is_small(self) -> bool {
        matches!(self, Self::Eighths(-1000..1000))
    }
}

/// The sum as a double, rounded once, and that of the finite addends as a decimal.
fn sums(addends: &[Addend]) -> [Value; 2] {
    let eighths: i128 = addends.iter().map(|addend| addend.eighths()).sum();
    let mut double = eighths as f64 / 8.0;
    for addend in addends {
        if let Addend::NotFinite(x) = addend {
            double += x;
        }
    }
    [double.into(), Decimal::new(eighths * 125, 3).into()]
}

#[test]
fn folded_sums_of_doubles_and_decimals_are_exact_under_packed_keys() {
    for seed in seeds(0..2) {
        let mut rng = Rng::with_seed(seed);
        let keys: [Domain; 2] = ["VARCHAR", "DOUBLE"].map(|name| Type::named(name).small_domain(&mut rng));
        let mut engine = engine_for(seed);
        let script = "
            CREATE TABLE t (id BIGINT PRIMARY KEY, a VARCHAR, b DOUBLE, x DOUBLE, d DECIMAL(38, 3));
            CREATE TABLE sums AS SELECT a, b, SUM(x) AS x, SUM(d) AS d FROM t GROUP BY a, b;";
        engine.execute(script).unwrap();

        let mut rows = BTreeMap::<i64, ([Cell; 2], Addend)>::new();
        for number in 0..4 {
            if number % 2 == 0 {
                let mut records = Vec::new();
                for id in 300 * number..300 * number + 900 {
                    let key = keys.each_ref().map(|domain| domain.draw(&mut rng));
                    let addend = Addend::draw(&mut rng);
                    let [x, d] = sums(&[addend]);
                    records.push(vec![
                        id.into(),
                        keys[0].input(key[0], &mut rng),
                        keys[1].input(key[1], &mut rng),
                        x,
                        d,
                    ]);
                    rows.insert(id, (key, addend));
                }
                engine.insert_all("t", records).unwrap();
            } else {
                let gone = rows.extract_if(.., |_, (_, addend)| !addend.is_small() || rng.bool());
                engine.delete_all("t", gone.map(|(id, _)| id)).unwrap();
            }
            commit(&mut engine);

            let mut groups = BTreeMap::<[Cell; 2], Vec<Addend>>::new();
            for (key, addend) in rows.values() {
                groups.entry(*key).or_default().push(*addend);
            }
            // As text, in which a NaN equals itself.
            let expected: BTreeMap<_, _> =
                groups.iter().map(|(key, addends)| (*key, format!("{:?}", sums(addends)))).collect();
            let answer = engine.query("SELECT * FROM sums", ()).unwrap();
            let entry = |row: Vec<Value>| ([keys[0].cell(&row[0]), keys[1].cell(&row[1])], format!("{:?}", &row[2..]));
            assert_eq!(answer.len(), expected.len(), "seed {seed}, commit {number}");
            assert_eq!(answer.iter().map(entry).collect::<BTreeMap<_, _>>(), expected, "seed {seed}, commit {number}");
        }
    }
}
