//! What the library can write, it can read back.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::{Duration, SystemTime};

use millpond::{Engine, ErrorKind, Interval};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::engine_with;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Holder<T> {
    v: T,
}

#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(data_type: &str, value: T) {
    let mut engine = engine_with(&format!("CREATE TABLE t (v {data_type})"));
    let row = Holder { v: value };
    engine.insert("t", &row).unwrap();
    engine.commit().unwrap();
    let found = engine.query("SELECT * FROM t WHERE v = $1", (&row.v,)).unwrap();
    assert_eq!(found.deserialize::<Holder<T>>().unwrap(), [row], "{data_type}");
}

#[test]
fn chrono_s_types() {
    let instant: chrono::DateTime<chrono::Utc> = "2024-02-29T13:05:06.789012Z".parse().unwrap();
    for data_type in ["TIMESTAMP", "TIMESTAMPTZ"] {
        round_trip(data_type, instant);
        round_trip(data_type, instant.fixed_offset());
        round_trip(data_type, instant.naive_utc());
    }
    round_trip("DATE", instant.date_naive());
    round_trip("TIME", instant.time());
    round_trip("INTERVAL", chrono::TimeDelta::microseconds(-1_500_001));
}

#[test]
fn jiff_s_types() {
    let instant: jiff::Timestamp = "2024-02-29T13:05:06.789012Z".parse().unwrap();
    let clock = instant.to_zoned(jiff::tz::TimeZone::UTC).datetime();
    for data_type in ["TIMESTAMP", "TIMESTAMPTZ"] {
        round_trip(data_type, instant);
        round_trip(data_type, clock);
    }
    round_trip("TIMESTAMPTZ", instant.in_tz("Asia/Tokyo").unwrap());
    round_trip("DATE", clock.date());
    round_trip("TIME", clock.time());
    round_trip("INTERVAL", jiff::SignedDuration::from_micros(-90_000_001));
}

#[test]
fn time_s_types() {
    let instant = time::macros::datetime!(2024-02-29 13:05:06.789012 +02:00);
    for data_type in ["TIMESTAMP", "TIMESTAMPTZ"] {
        round_trip(data_type, instant);
        round_trip(data_type, time::PrimitiveDateTime::new(instant.date(), instant.time()));
    }
    round_trip("DATE", instant.date());
    round_trip("TIME", instant.time());
    round_trip("INTERVAL", time::Duration::microseconds(1_500_001));
}

#[test]
fn the_standard_library_s_types() {
    for data_type in ["TIMESTAMP", "TIMESTAMPTZ"] {
        round_trip(data_type, SystemTime::UNIX_EPOCH + Duration::from_micros(1_709_211_906_789_012));
    }
    round_trip("INTERVAL", Duration::from_micros(90_000_001));
    round_trip("INTERVAL", Interval::new(14, -3, 5).unwrap());
    round_trip("BIGINT", 1_u64 << 62);
    round_trip("DECIMAL(20, 0)", u64::MAX);
}

#[test]
fn identifiers_decimals_and_documents() {
    let id = uuid::Uuid::from_u128(0xa0ee_bc99_9c0b_4ef8_bb6d_6bb9_bd38_0a11);
    for data_type in ["UUID", "VARCHAR"] {
        round_trip(data_type, id);
    }
    round_trip("DECIMAL(28, 8)", "12345678901234567890.12345678".parse::<rust_decimal::Decimal>().unwrap());
    for data_type in ["JSON", "JSONB"] {
        for document in [json!({"a": [1, 2.5, null], "b": {"c": "x"}}), json!([]), json!(u64::MAX), json!(true)] {
            round_trip(data_type, document);
        }
    }
    round_trip("STRUCT<a BIGINT, b ARRAY<VARCHAR>>", json!({"a": 1, "b": ["x"]}));
}

#[test]
fn flattened_structs() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Stamp {
        at: chrono::DateTime<chrono::Utc>,
        price: rust_decimal::Decimal,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Sale {
        id: u64,
        #[serde(flatten)]
        stamp: Stamp,
        #[serde(flatten)]
        others: BTreeMap<String, String>,
    }
    let mut engine =
        engine_with("CREATE TABLE t (id BIGINT PRIMARY KEY, at TIMESTAMPTZ, price DECIMAL(6, 2), shop VARCHAR)");
    let stamp = Stamp { at: "2024-02-29T13:05:06.000001Z".parse().unwrap(), price: "12.50".parse().unwrap() };
    let sale = Sale { id: 7, stamp, others: [("shop".to_owned(), "north".to_owned())].into() };
    engine.insert("t", &sale).unwrap();
    engine.commit().unwrap();
    assert_eq!(engine.query("SELECT * FROM t", ()).unwrap().deserialize::<Sale>().unwrap(), [sale]);
}

#[test]
fn a_row_without_its_key_is_refused() {
    let mut engine = engine_with("CREATE TABLE t (id INT PRIMARY KEY, v INT)");
    let error = engine.insert("t", &Holder { v: 1 }).unwrap_err();
    assert!(error.message().contains("id"), "{error}");
}

#[test]
fn a_parameter_is_not_cut_to_fit_a_column() {
    let mut engine = engine_with(
        "CREATE TABLE t (n INT PRIMARY KEY, price DECIMAL(4, 1), day DATE); INSERT INTO t VALUES (2, 1.3, '2024-03-04');",
    );
    let count = |engine: &mut Engine, condition: &str, value: serde_json::Value| {
        engine.query(&format!("SELECT * FROM t WHERE {condition}"), (value,)).map(|rows| rows.len())
    };
    assert_eq!(count(&mut engine, "price = $1", json!(1.25)).unwrap(), 0);
    assert_eq!(count(&mut engine, "price > $1", json!("1.25")).unwrap(), 1);
    assert_eq!(count(&mut engine, "price < $1", json!(100_000)).unwrap(), 1);
    assert_eq!(count(&mut engine, "n < $1", json!(1_i64 << 40)).unwrap(), 1);
    assert_eq!(count(&mut engine, "n = ANY($1)", json!([1, 2])).unwrap(), 1);
    assert_eq!(count(&mut engine, "day = $1", json!("2024-03-04T10:00:00")).unwrap_err().kind(), ErrorKind::Type);
}
