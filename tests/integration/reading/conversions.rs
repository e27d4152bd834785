use std::collections::BTreeMap;

use millpond::{Decimal, Format, Value};
use serde::{Deserialize, Serialize};

use super::engine_with;

const EVERYTHING: &str = "CREATE TABLE t (
    ID BIGINT PRIMARY KEY, Kind VARCHAR, price DECIMAL(30, 2), ratio DOUBLE, day DATE, at TIMESTAMP, raw BYTES,
    tags ARRAY<VARCHAR>, sizes MAP<VARCHAR, INT>, place STRUCT<Lat DOUBLE, name VARCHAR>
);";

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Item {
    kind: Kind,
    id: u64,
    price: Decimal,
    ratio: Option<f32>,
    day: String,
    at: i64,
    raw: Vec<u8>,
    tags: Vec<Option<String>>,
    sizes: BTreeMap<String, u8>,
    place: Place,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
enum Kind {
    Teapot,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Place {
    name: String,
    lat: f64,
}

fn item() -> Item {
    Item {
        kind: Kind::Teapot,
        id: 7,
        price: Decimal::new(10_i128.pow(25) + 1, 2),
        ratio: None,
        day: "2025-03-01".into(),
        at: 1_740_787_200_500,
        raw: vec![0, 1, 255],
        tags: vec![Some("a".into()), None],
        sizes: [("s".into(), 1), ("m".into(), 2)].into(),
        place: Place { name: "pond".into(), lat: -0.5 },
    }
}

#[test]
fn a_struct_reads_back_whatever_the_order_and_case_of_its_fields() {
    let mut engine = engine_with(EVERYTHING);
    engine.insert("t", &item()).unwrap();
    assert_eq!(engine.query("SELECT * FROM t", ()).unwrap().deserialize::<Item>().unwrap(), [item()]);
    let texts = engine.query("SELECT at, price FROM t", ()).unwrap().deserialize::<(String, String)>().unwrap();
    assert_eq!(texts, [("2025-03-01T00:00:00.500Z".into(), "100000000000000000000000.01".into())]);
}

#[test]
fn values_that_were_read_can_be_written() {
    let mut engine = engine_with(EVERYTHING);
    engine.insert("t", &item()).unwrap();
    let mut row: Vec<Value> = engine.query("SELECT * FROM t", ()).unwrap().into_iter().next().unwrap();
    row[0] = 8.into();
    engine.insert("t", &row).unwrap();
    assert_eq!(Vec::from_iter(engine.query("SELECT * FROM t WHERE id = $1", (8,)).unwrap()), [row]);
}

#[test]
fn a_value_that_does_not_fit_is_refused_by_column() {
    let mut engine = engine_with("CREATE TABLE t (id INT PRIMARY KEY, cents INT); INSERT INTO t VALUES (300, NULL);");
    let refusals = [
        engine.insert("t", &(1, 1_i64 << 40)).unwrap_err(),
        engine.insert("t", &(1, 2.5)).unwrap_err(),
        engine.insert("t", &(1, 2, 3)).unwrap_err(),
        engine.insert("t", &BTreeMap::from([("id", 1), ("cent", 2)])).unwrap_err(),
        engine.query("SELECT id FROM t", ()).unwrap().deserialize::<u8>().unwrap_err(),
        engine.query("SELECT * FROM t", ()).unwrap().deserialize::<(i32, i32)>().unwrap_err(),
        engine.query("SELECT * FROM t", ()).unwrap().deserialize::<i32>().unwrap_err(),
    ];
    insta::assert_snapshot!(refusals.map(|error| error.to_string()).join("\n"));
}

#[test]
fn rows_are_written_as_files_have_them() {
    let mut engine =
        engine_with("CREATE TABLE t (a VARCHAR, b INT); INSERT INTO t VALUES ('x,y', NULL), ('x,y', NULL);");
    let mut text = Vec::new();
    engine.query("SELECT * FROM t", ()).unwrap().write_to(&mut text, Format::Csv).unwrap();
    assert_eq!(String::from_utf8(text).unwrap(), "a,b\n\"x,y\",\n\"x,y\",\n");
}
