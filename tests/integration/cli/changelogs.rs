//! `compact` and `diff`, against plain maps.

use std::collections::BTreeMap;

use super::Scratch;

/// A key of two columns, which may be NULL, with its value and its version.
type Table = BTreeMap<String, (Option<String>, u32)>;

fn random_log(random: &mut fastrand::Rng, length: usize) -> String {
    let mut record = || {
        let (a, b) = (random.choice(["", "1", "01", "x"]).unwrap(), random.u8(..3));
        let value = random.choice(["", "1.50", "007", "tea"]).unwrap();
        format!("{a},{b},{value},{},{}\n", random.u32(5..15), random.u8(..4) == 0)
    };
    "a,b,value,version,__deleted\n".to_owned() + &(0..length).map(|_| record()).collect::<String>()
}

fn apply(table: &mut Table, log: &str, by_version: bool) {
    for record in log.lines().skip(1) {
        let cells: Vec<&str> = record.split(',').collect();
        let (key, version) = (cells[..2].join(","), cells[3].parse().unwrap_or(0));
        let value = (cells.get(4) != Some(&"true")).then(|| cells[2].to_owned());
        if !by_version || table.get(&key).is_none_or(|(_, held)| *held <= version) {
            let version = if by_version || value.is_some() { version } else { 0 };
            table.insert(key, (value, version));
        }
    }
}

fn table(log: &str, by_version: bool) -> Table {
    let mut table = Table::new();
    apply(&mut table, log, by_version);
    table
}

fn live(mut table: Table) -> Table {
    table.retain(|_, (value, _)| value.is_some());
    table
}

#[test]
fn a_compacted_log_has_one_record_for_each_key_and_gives_the_same_table() {
    for seed in 0..6 {
        let log = random_log(&mut fastrand::Rng::with_seed(seed), 40);
        let by_version = seed % 2 == 1;
        let expected = table(&log, by_version);
        let scratch = Scratch::with(&[("log.csv", &log)]);
        let command = format!("compact log.csv --key a,B {}", if by_version { "--version version" } else { "" });

        let compacted = scratch.run(&command).success();
        assert_eq!(table(&compacted, by_version), expected, "seed {seed}");
        assert_eq!(compacted.lines().count(), 1 + expected.len(), "seed {seed}");
        let rows = scratch.run(&format!("{command} --drop-tombstones")).success();
        assert_eq!(table(&rows, by_version), live(expected), "seed {seed}");
    }
}

#[test]
fn applying_the_difference_to_one_table_gives_the_other() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let old = random_log(&mut random, seed as usize * 4);
        let new = old.clone() + random_log(&mut random, 8).split_once('\n').unwrap().1;
        let diff =
            Scratch::with(&[("old.csv", &old), ("new.csv", &new)]).run("diff old.csv new.csv --key a,b").success();

        let [old, new] = [old, new].map(|log| live(table(&log, false)));
        let mut patched = old.clone();
        apply(&mut patched, &diff, false);
        let changed = patched.keys().filter(|key| old.get(*key) != new.get(*key)).count();
        assert_eq!((diff.lines().count() - 1, live(patched)), (changed, new), "seed {seed}");
    }
}

#[test]
fn a_misspelt_key_and_overwriting_the_log_are_refused() {
    let scratch = Scratch::with(&[("log.csv", "order_id,cents\n1,2\n")]);
    assert!(scratch.run("compact log.csv --key orderid").failure(1).contains("did you mean order_id?"));
    assert!(scratch.run("compact log.csv --key order_id --output log.csv").failure(1).contains("is an input"));
}
