//! Record batches, in and out.

use std::sync::Arc;

use millpond::arrow_array::types::{Int8Type, Int32Type};
use millpond::arrow_array::*;
use millpond::{Engine, ErrorKind};

use super::{Folder, engine, select};

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn numbers(values: &[i64]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

fn batches_of(engine: &mut Engine, query: &str) -> Vec<RecordBatch> {
    engine.query(query, ()).unwrap().to_arrow().collect::<Result<_, _>>().unwrap()
}

#[test]
fn every_type_makes_the_round_trip() {
    let cells = [
        ("BOOLEAN", "TRUE"),
        ("INT", "-7"),
        ("BIGINT", "9223372036854775807"),
        ("DOUBLE", "'NaN'"),
        ("DECIMAL(38, 10)", "-1234567890123456789012345678.0123456789"),
        ("VARCHAR", "'naïve'"),
        ("VARCHAR", "''"),
        ("BYTES", "'AAH/'"),
        ("DATE", "'0001-01-01'"),
        ("DATE", "'infinity'"),
        ("TIME", "'23:59:59.999999'"),
        ("TIMESTAMP", "'9999-12-31 01:02:03.000004'"),
        ("TIMESTAMPTZ", "'-infinity'"),
        ("INTERVAL", "'1 month -2 days 00:00:03.000004'"),
        ("UUID", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"),
        ("JSON", r#"'{"b": 1, "a": [null]}'"#),
        ("JSONB", r#"'"text"'"#),
        ("ARRAY<ARRAY<INT>>", "ARRAY[ARRAY[1, NULL], NULL]"),
        ("MAP<VARCHAR, DATE>", "MAP('k' := DATE '2020-02-29')"),
        (
            "STRUCT<a INT, b ARRAY<UUID>, c JSON>",
            "STRUCT(a := 1, b := ARRAY[UUID 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'], c := '[1]'::JSON)",
        ),
    ];
    for (data_type, value) in cells {
        let mut engine = engine(&format!(
            "CREATE TABLE a (id INT PRIMARY KEY, v {data_type}); CREATE TABLE b (id INT PRIMARY KEY, v {data_type});
             INSERT INTO a VALUES (1, NULL), (2, CAST({value} AS {data_type})), (3, NULL);"
        ));
        // A slice has an offset into its buffers.
        let whole = batches_of(&mut engine, "SELECT * FROM a").remove(0);
        engine.insert_arrow("b", [whole.slice(1, 2), whole.slice(0, 1)]).unwrap();
        let [a, b] = ["a", "b"].map(|table| select(&mut engine, &format!("SELECT * FROM {table}")));
        assert_eq!(a, b, "{data_type}");
    }
}

#[test]
fn the_arrays_of_other_programs_are_read() {
    let lists = || [Some(vec![Some(1), None]), None];
    let arrays: [(&str, ArrayRef, &str); 14] = [
        ("INT", Arc::new(Int8Array::from(vec![Some(-8), None])), "-8"),
        ("BIGINT", Arc::new(UInt64Array::from(vec![Some(8), None])), "8"),
        ("BIGINT", Arc::new(Float64Array::from(vec![Some(2.0), None])), "2"),
        (
            "VARCHAR",
            Arc::new(StringViewArray::from(vec![Some("more than twelve bytes"), None])),
            "more than twelve bytes",
        ),
        ("VARCHAR", Arc::new(DictionaryArray::<Int8Type>::from_iter([Some("tea"), None])), "tea"),
        ("VARCHAR", Arc::new(NullArray::new(2)), "NULL"),
        ("DATE", Arc::new(Date64Array::from(vec![Some(-86_400_000), None])), "1969-12-31"),
        ("TIME", Arc::new(Time32SecondArray::from(vec![Some(61), None])), "00:01:01"),
        ("DATE", Arc::new(LargeStringArray::from(vec![Some("2020-02-29"), None])), "2020-02-29"),
        ("TIMESTAMP", Arc::new(TimestampSecondArray::from(vec![Some(60), None])), "1970-01-01T00:01:00"),
        ("INTERVAL", Arc::new(DurationNanosecondArray::from(vec![Some(1_500_000_000), None])), "00:00:01.5"),
        (
            "DECIMAL(5, 2)",
            Arc::new(Decimal32Array::from(vec![Some(15), None]).with_precision_and_scale(3, 1).unwrap()),
            "1.50",
        ),
        ("ARRAY<BIGINT>", Arc::new(LargeListArray::from_iter_primitive::<Int32Type, _, _>(lists())), "[1, NULL]"),
        (
            "ARRAY<BIGINT>",
            Arc::new(FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(lists(), 2)),
            "[1, NULL]",
        ),
    ];
    for (data_type, array, shown) in arrays {
        let mut engine = engine(&format!("CREATE TABLE t (id INT PRIMARY KEY, v {data_type});"));
        engine.insert_arrow("t", [batch([("V", array), ("id", numbers(&[1, 2]))])]).unwrap();
        let found = select(&mut engine, "SELECT v FROM t");
        assert!(found[0].starts_with(shown) && found[1] == "NULL", "{data_type}: {found:?}");
    }
}

#[test]
fn a_bad_row_or_column_is_named_and_nothing_is_written() {
    let mut engine = engine("CREATE TABLE t (id INT PRIMARY KEY, cents INT DEFAULT 5 CHECK (cents > 0));");
    let good = || batch([("id", numbers(&[1, 2]))]);
    let refused = [
        (batch([("id", numbers(&[3, 1 << 40]))]), ErrorKind::Type, "row 4: column id"),
        (batch([("id", numbers(&[3])), ("cents", numbers(&[0]))]), ErrorKind::Check, "row 3"),
        (batch([("id", numbers(&[3])), ("cent", numbers(&[1]))]), ErrorKind::UnknownColumn, "did you mean cents?"),
        (batch([("cents", numbers(&[1]))]), ErrorKind::Data, "no id"),
    ];
    for (bad, kind, text) in refused {
        let error = engine.insert_arrow("t", [good(), bad]).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
    }
    assert!(batches_of(&mut engine, "SELECT * FROM t").is_empty());
    engine.insert_arrow("t", [good()]).unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM t"), ["1,5", "2,5"]);
}

#[test]
fn the_changes_of_a_table_keep_another_equal_to_it() {
    for key in ["PRIMARY KEY", ""] {
        let mut engine =
            engine(&format!("CREATE TABLE a (id INT {key}, n INT); CREATE TABLE b (id INT {key}, n INT);"));
        let changes = engine.subscribe("a").unwrap();
        let writes = [
            "INSERT INTO a VALUES (1, 1), (2, 2), (3, 3), (3, 3)",
            "UPDATE a SET n = 9 WHERE id = 1",
            "DELETE FROM a WHERE id = 2",
        ];
        for write in writes {
            engine.execute(write).and_then(|_| engine.commit()).unwrap();
        }
        let batches = changes.take(4).flat_map(|changes| changes.unwrap().to_arrow()).map(Result::unwrap);
        let seen = engine.transaction(|tx| tx.insert_arrow("b", batches).map(|_| select(tx, "SELECT * FROM b")));
        let [a, b] = ["a", "b"].map(|table| select(&mut engine, &format!("SELECT * FROM {table}")));
        assert_eq!([&seen.unwrap().0, &b], [&a, &a], "{key}");
    }
}

#[test]
fn a_large_batch_gives_the_same_views_whether_or_not_they_see_steps_and_after_a_restart() {
    let ids: Vec<i64> = (0..80_000).map(|n| n % 30_000).collect();
    let rows = batch([("id", numbers(&ids)), ("n", numbers(&(0..80_000).collect::<Vec<_>>()))]);
    for changelog in ["", "CREATE STREAM s AS SELECT * FROM v;"] {
        let folder = Folder::with(&[]);
        let mut engine = folder.stored().build().unwrap();
        let tables =
            "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT); CREATE TABLE v AS SELECT COUNT(*), MIN(n) FROM t;";
        engine.execute(&format!("{tables} {changelog}")).unwrap();
        assert_eq!(engine.insert_arrow("t", [&rows]).unwrap(), 80_000);
        assert_eq!(engine.replace_arrow("t", [rows.slice(50_001, 29_999)]).unwrap(), 1);
        engine.commit().unwrap();
        drop(engine);

        let mut engine = folder.stored().build().unwrap();
        assert_eq!(select(&mut engine, "SELECT * FROM v"), ["29999,50001"]);
        let batches = batches_of(&mut engine, "SELECT * FROM t");
        assert!(batches.len() > 1 && batches.iter().map(RecordBatch::num_rows).sum::<usize>() == 29_999);
    }
}

#[test]
fn rows_that_are_converted_on_several_threads_keep_their_order_and_their_numbers() {
    let mut engine = Engine::builder().workers(3).build().unwrap();
    engine.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT);").unwrap();
    let ids: Vec<i64> = (0..100_000).map(|n| n % 2).collect();
    let mut counts: Vec<i64> = (0..100_000).collect();
    let good = batch([("id", numbers(&ids)), ("n", numbers(&counts))]);
    counts[50_000] = 1 << 40;
    counts[99_000] = 1 << 40;
    let bad = batch([("id", numbers(&ids)), ("n", numbers(&counts))]);

    let error = engine.insert_arrow("t", [good.slice(0, 0), good.slice(0, 7), bad]).unwrap_err();
    assert!(error.to_string().contains("row 50008:"), "{error}");
    assert_eq!(engine.insert_arrow("t", [good]).unwrap(), 100_000);
    assert_eq!(select(&mut engine, "SELECT * FROM t"), ["0,99998", "1,99999"]);
}

#[test]
fn a_load_keeps_the_steps_before_an_error_and_counts_rows_from_its_start() {
    let mut engine = engine("CREATE TABLE t (n INT);");
    let values: Vec<i64> = (0..300_000).chain([i64::MAX]).collect();
    let refusal = engine.load_arrow("t", [batch([("n", numbers(&values))])]).unwrap_err();
    assert!(refusal.to_string().contains("row 300001"), "{refusal}");
    assert_eq!(select(&mut engine, "SELECT COUNT(*) > 0, COUNT(*) = MAX(n) + 1 FROM t"), ["true,true"]);

    engine.cancel_queries_when(|| true);
    let refusal = engine.load_arrow("t", [batch([("n", numbers(&[1]))])]).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Cancelled);
}

#[test]
fn keys_are_deleted_by_their_columns_names() {
    let mut engine =
        engine("CREATE TABLE t (a INT, b INT, v INT, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 2, 0), (2, 1, 0);");
    engine.delete_arrow("t", [batch([("b", numbers(&[2])), ("v", numbers(&[9])), ("a", numbers(&[1]))])]).unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM t"), ["2,1,0"]);
    let refusal = engine.delete_arrow("t", [batch([("a", numbers(&[2]))])]).unwrap_err();
    assert_eq!(refusal.message(), "the batch has no column called b");
}
