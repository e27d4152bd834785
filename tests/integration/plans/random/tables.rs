//! Table views equal their queries run afresh.

use fastrand::Rng;

use super::data::{Data, schema};
use super::domain::{Domain, SEEDS_FOR_EVERY_TYPE};
use super::queries::{Generator, Query};
use super::{engine_for, rows_of, seeds, sorted, steps_per_commit};

const VIEWS: usize = 6;
const STEPS: usize = 20;

/// Returns how many rows were compared.
fn check_views(seed: u64, generate: impl Fn(&mut Generator) -> Query) -> usize {
    let domain = Domain::for_seed(seed);
    let mut generator = Generator::new(seed, &domain);
    let queries: Vec<Query> = (0..VIEWS).map(|_| generate(&mut generator)).collect();

    let mut engine = engine_for(seed);
    engine.execute(&schema(&domain)).unwrap();
    for (view, query) in queries.iter().enumerate() {
        let created = engine.execute(&format!("CREATE TABLE v{view} AS {}", query.sql));
        created.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{}", query.sql));
    }

    let mut rng = Rng::with_seed(seed);
    let mut data = Data::default();
    let mut rows_seen = 0;
    for _ in 0..STEPS / steps_per_commit(seed) {
        for _ in 0..steps_per_commit(seed) {
            data.change(&mut engine, &domain, &mut rng);
        }
        assert_eq!(engine.commit().unwrap().problems, [], "seed {seed}");
        for (view, query) in queries.iter().enumerate() {
            let expected = sorted(query.run(&data, &[]).into_iter().map(Vec::from).collect());
            let rows = rows_of(&mut engine, &format!("v{view}"), &[&domain; 3]);
            assert_eq!(rows, expected, "seed {seed}: {}\n{data:?}", query.sql);
            rows_seen += expected.len();
        }
    }
    rows_seen
}

#[test]
fn views_of_every_form_equal_recomputation_at_every_commit() {
    let check = |seed| check_views(seed, |generator| generator.query(&[], 3));
    assert!(seeds(0..SEEDS_FOR_EVERY_TYPE).map(check).sum::<usize>() > 0);
}

#[test]
fn window_functions_equal_recomputation_at_every_commit() {
    let check = |seed| check_views(seed, |generator| generator.over(&[], 0));
    assert!(seeds(0..SEEDS_FOR_EVERY_TYPE).map(check).sum::<usize>() > 0);
}
