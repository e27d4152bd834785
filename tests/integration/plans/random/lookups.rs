//! An event meets the tables as they stand at its own step, and nothing later revises it.

use fastrand::Rng;

use super::data::{Data, Row, draw_row, schema, values_of};
use super::domain::{Cell, Domain, SEEDS_FOR_EVERY_TYPE};
use super::queries::Generator;
use super::{engine_for, rows_of, seeds, sorted, steps_per_commit};

const STEPS: usize = 20;

type RowsOfEvent = dyn Fn(&Data, Row) -> Vec<Vec<Cell>>;

/// A query on the stream `probes`, and the rows that it makes of one event.
struct Lookup {
    sql: String,
    rows_of_event: Box<RowsOfEvent>,
}

/// A filter and a value, either of which may have subqueries.
fn by_subqueries(generator: &mut Generator) -> Lookup {
    let scope = ["p".to_owned()];
    let value = generator.value(&scope, 2);
    let condition = generator.condition(&scope, 2);
    let sql = format!("SELECT p.a, {} AS b FROM probes p WHERE {}", value.sql, condition.sql);
    let rows_of_event = move |data: &Data, event: Row| {
        if condition.holds(data, &[event]) { vec![vec![event[0], value.of(data, &[event])]] } else { Vec::new() }
    };
    Lookup { sql, rows_of_event: Box::new(rows_of_event) }
}

fn by_join(generator: &mut Generator) -> Lookup {
    let table = generator.query(&[], 1);
    let condition = generator.join_condition(&["p".to_owned(), "t".to_owned()]);
    let is_outer = generator.rng.bool();
    let kind = if is_outer { "LEFT" } else { "INNER" };
    let sql = format!("SELECT p.a, t.b FROM probes p {kind} JOIN ({}) t ON {}", table.sql, condition.sql);
    let rows_of_event = move |data: &Data, event: Row| {
        let matches = table.run(data, &[]).into_iter().filter(|&row| condition.holds(data, &[event, row]));
        let rows: Vec<Vec<Cell>> = matches.map(|row| vec![event[0], row[1]]).collect();
        if rows.is_empty() && is_outer { vec![vec![event[0], None]] } else { rows }
    };
    Lookup { sql, rows_of_event: Box::new(rows_of_event) }
}

/// Returns how many rows were compared.
fn check_lookups(seed: u64) -> usize {
    let domain = Domain::for_seed(seed);
    let mut generator = Generator::new(seed, &domain);
    let lookups = [by_join, by_join, by_subqueries, by_subqueries].map(|draw| draw(&mut generator));

    let mut engine = engine_for(seed);
    let name = domain.type_name();
    engine.execute(&format!("{} CREATE STREAM probes (a {name}, b {name}, c {name})", schema(&domain))).unwrap();
    for (view, Lookup { sql, .. }) in lookups.iter().enumerate() {
        let script = format!("CREATE STREAM s{view} AS {sql}; CREATE TABLE v{view} AS SELECT * FROM s{view}");
        engine.execute(&script).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{sql}"));
    }

    let mut rng = Rng::with_seed(seed);
    let mut data = Data::default();
    let mut expected = vec![Vec::new(); lookups.len()];
    for step in 1..=STEPS {
        data.change(&mut engine, &domain, &mut rng);
        let event = draw_row(&domain, &mut rng);
        engine.insert("probes", &values_of(&event, &domain, &mut rng)).unwrap();
        for (rows, lookup) in expected.iter_mut().zip(&lookups) {
            rows.extend((lookup.rows_of_event)(&data, event));
        }
        if step % steps_per_commit(seed) == 0 {
            assert_eq!(engine.commit().unwrap().problems, [], "seed {seed}");
        }
    }

    let rows_seen = expected.iter().map(Vec::len).sum();
    for (view, (expected, lookup)) in expected.into_iter().zip(&lookups).enumerate() {
        let rows = rows_of(&mut engine, &format!("v{view}"), &[&domain; 2]);
        assert_eq!(rows, sorted(expected), "seed {seed}: {}", lookup.sql);
    }
    rows_seen
}

#[test]
fn lookups_and_subqueries_of_streams_see_the_tables_of_their_own_step() {
    assert!(seeds(0..SEEDS_FOR_EVERY_TYPE).map(check_lookups).sum::<usize>() > 0);
}
