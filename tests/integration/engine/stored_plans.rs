//! What a state directory keeps of the catalog and its plans.

use std::fs;

use millpond::{DataType, Engine, ErrorKind, Functions, Value};

use super::fuzz::{frames, sealed};
use super::{Folder, printed, select};

const TOTALS: &str = "
    CREATE STREAM sales (shop INT, cents BIGINT);
    CREATE TABLE totals AS SELECT shop, SUM(cents) AS cents FROM sales GROUP BY shop;";

impl Folder {
    fn checkpointing(&self) -> Engine {
        self.durable(1).checkpoint_every(1).build().unwrap()
    }

    /// Changes the text of the checkpoint's manifest, and makes its checksums right.
    fn edit_manifest(&self, from: &str, to: &str) {
        self.edit("state/checkpoint", |file| {
            let frame = frames(file).remove(0);
            let payload = &file[frame.start + 12..frame.end - 4];
            let start = payload.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1;
            let manifest = str::from_utf8(&payload[start..]).unwrap();
            assert!(manifest.contains(from) && from.len() == to.len(), "{manifest}");
            let payload = [&payload[..start], manifest.replace(from, to).as_bytes()].concat();
            file.splice(frame, sealed(&payload));
        });
    }
}

#[test]
fn state_that_was_saved_for_another_operator_is_refused() {
    let forgeries = [
        (
            "key (INT)",
            "key (INX)",
            "was saved for aggregate, key (INX), value (invertible SUM(BIGINT)), but its plan has",
        ),
        ("\"id\":0", "\"id\":7", "was saved for nothing"),
    ];
    for (from, to, reason) in forgeries {
        let folder = Folder::with(&[]);
        let mut engine = folder.checkpointing();
        engine.execute(&format!("{TOTALS} INSERT INTO sales VALUES (1, 5);")).unwrap();
        engine.commit().unwrap();
        drop(engine);

        folder.edit_manifest(from, to);
        let before = folder.contents();
        let error = folder.durable(1).build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::State);
        assert!(error.message().contains("state 0 of totals") && error.message().contains(reason), "{error}");
        assert_eq!(folder.contents(), before);
    }
}

#[test]
fn a_checkpoint_keeps_nothing_of_what_came_and_went() {
    let folder = Folder::with(&[]);
    let size = || fs::metadata(folder.path("state/checkpoint")).unwrap().len();
    let mut engine = folder.checkpointing();
    engine.execute(TOTALS).unwrap();
    let before = size();
    for n in 0..25 {
        let script = format!(
            "CREATE TYPE t{n} AS INT; DEFINE n = '{n}'; CREATE TABLE v AS SELECT cents + {n} AS c FROM totals;
             DROP TABLE v; DROP TYPE t{n}; UNDEFINE n;"
        );
        engine.execute(&script).unwrap();
    }
    assert!(size() < before + 32, "{before} bytes became {}", size());
}

#[test]
fn a_script_that_is_run_again_repeats_no_definition() {
    let script = "
        DEFINE least = '1'; CREATE TYPE money AS BIGINT;
        CREATE TABLE gone (n INT); DROP TABLE gone;
        CREATE TABLE t (id INT PRIMARY KEY); ALTER TABLE t ADD COLUMN cents money;
        CREATE TABLE v AS SELECT id FROM t; CREATE OR REPLACE TABLE v AS SELECT * FROM t WHERE id > ${least};
        DEFINE least = '9';
        CREATE STREAM s (n INT);
        INSERT INTO t VALUES (1, 10), (2, 20); INSERT INTO s VALUES (3), (4);
        SELECT * FROM v; SELECT SUM(n) FROM s;";
    for checkpoint_every in [1, 1000] {
        let folder = Folder::with(&[]);
        for _ in 0..3 {
            let replay = folder.replay(script).engine(folder.durable(2).checkpoint_every(checkpoint_every));
            assert_eq!(printed(replay), ["-: 2,20", "-: 7"]);
        }
    }
}

#[test]
fn what_a_session_defined_can_be_added_to_the_script() {
    let folder = Folder::with(&[]);
    let definitions = format!("CREATE TYPE money AS BIGINT; {TOTALS}");
    let mut engine = folder.checkpointing();
    engine.execute(&format!("{definitions} INSERT INTO sales VALUES (1, 5);")).unwrap();
    engine.commit().unwrap();
    drop(engine);
    let replay = folder.replay(&format!("{} SELECT * FROM totals;", definitions.to_lowercase()));
    assert_eq!(printed(replay.engine(folder.durable(1))), ["-: 1,5"]);
}

#[test]
fn the_deepest_plans_and_every_literal_are_stored_as_they_are() {
    let folder = Folder::with(&[]);
    let mut stages = vec!["c0 AS (SELECT * FROM s)".to_owned()];
    stages.extend((1..100).map(|n| format!("c{n} AS (SELECT DISTINCT n + 1 AS n FROM c{})", n - 1)));
    let nested = format!("{}n{}", "ABS(".repeat(50), ")".repeat(50));
    let script = format!(
        "CREATE STREAM s (n INT);
         CREATE TABLE deep AS WITH {} SELECT {nested} AS n FROM c99;
         CREATE TABLE literals AS SELECT n, CAST('NaN' AS DOUBLE) AS a, 0.1e0 + 0.2e0 AS b, CAST('-Infinity' AS DOUBLE) AS c,
             -9999999999999999999999999999999999.9999 AS d, TO_BYTES('ff00', 'hex') AS e, MAP('k' := ARRAY[NULL, 1]) AS f FROM s;
         INSERT INTO s VALUES (1);",
        stages.join(", ")
    );
    let mut engine = folder.checkpointing();
    engine.execute(&script).unwrap();
    let literals = select(&mut engine, "SELECT a, b, c, d, e, f FROM literals");
    drop(engine);

    let mut engine = folder.checkpointing();
    engine.execute("INSERT INTO s VALUES (2)").unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM deep"), ["100", "101"]);
    assert_eq!(select(&mut engine, "SELECT a, b, c, d, e, f FROM literals WHERE n = 2"), literals);
}

#[test]
fn a_function_that_a_stored_view_calls_must_be_added_as_it_was() {
    let with_result = |result: DataType| {
        let mut functions = Functions::default();
        functions.add_scalar("SAME", &[DataType::BigInt], result, |values: &[Value]| Ok(values[0].clone())).unwrap();
        functions
    };
    let folder = Folder::with(&[]);
    let open = |functions| folder.durable(1).functions(functions).build();
    let script = "CREATE STREAM s (n BIGINT); CREATE TABLE v AS SELECT SAME(n) AS n FROM s; INSERT INTO s VALUES (4);";
    let mut engine = open(with_result(DataType::BigInt)).unwrap();
    engine.execute(script).unwrap();
    engine.commit().unwrap();
    drop(engine);

    for (functions, reason) in
        [(Functions::default(), "no function SAME"), (with_result(DataType::Double), "not declared as it was")]
    {
        let error = open(functions).unwrap_err();
        assert!(error.kind() == ErrorKind::State && error.message().contains(reason), "{error}");
    }
    assert_eq!(select(&mut open(with_result(DataType::BigInt)).unwrap(), "SELECT * FROM v"), ["4"]);
}
