//! Types, and the values of each that are most likely to break something.

use fastrand::Rng;

use super::pick;
use crate::value::time::DATES;
use crate::value::{DataType, Decimal, Field, Interval, Value};

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", "a", "é", "Ab 1é😀", " a b ", "aaa", ",", "a,b,,", "%", "_%\\", "\\", "$1", "${", "(a)(b)?", "[", "a*",
    "\\Qa", "\\u00e9", "12", "-1.50", "1e400", "true", "hex", "utf8", "base64", "0x1", "YQ==", "km", "DESC",
    "LITTLE_ENDIAN", "day", "months", "week", "ns", "UTC", "Asia/Tokyo", "-09:30", "2024-02-29",
    "9999-12-31T23:59:59.999", "12:30", "yyyy-MM-dd", "HH:mm", "YYYY w e G zzz XXX", "%Y %j %V",
    "{\"a\": [1, \"é\"]}", "[1, null]", "$.a[0]", "$[", "http://u@h:1/p?a=%C3#f", "%e",
    "infinity", "1 mon -2 days", "\\1", "gi", "%s %5d %.2f", "%2$L %I", "FMDay DD HH24:MI:SS.US", "9,999.00", "{a,0}",
];

/// Each is as `JSONB` keeps it.
const DOCUMENTS: &[&str] =
    &["null", "-1.50", "true", "\"é\"", "[]", "{}", "[1, null, [2]]", "{\"a\": [1, {\"b\": null}]}"];

pub(super) fn types() -> Vec<DataType> {
    use DataType::*;
    let decimal = |precision, scale| Decimal { precision, scale };
    let pair = Struct([Field::new("a", Int), Field::new("b", Varchar)].into());
    let mut types = vec![Null, Boolean, Int, BigInt, Double, Varchar, Bytes, Date, Time, Timestamp, pair];
    types.extend([TimestampTz, Interval, Uuid, Json, Jsonb]);
    types.extend([decimal(4, 2), decimal(38, 0), decimal(38, 38), decimal(20, 10)]);
    types.extend([Int, Varchar, decimal(4, 2), Null].map(DataType::array));
    types.push(DataType::map(Varchar, BigInt));
    types
}

/// A type that suits a parameter of a signature, such as `count BIGINT?`. `T` and the like become `generic`.
pub(super) fn type_for(rng: &mut Rng, parameter: &str, generic: &DataType) -> DataType {
    let name = parameter.split(' ').nth(1).unwrap_or_default();
    let stem = name.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let fitting: Vec<_> =
        types().into_iter().filter(|known| known.to_string().split(['(', '<']).next() == Some(stem)).collect();
    match stem {
        "ARRAY" => DataType::array(generic.clone()),
        _ if fitting.is_empty() => generic.clone(),
        _ => pick(rng, &fitting),
    }
}

pub(super) fn value(rng: &mut Rng, data_type: &DataType) -> Value {
    let small = rng.i64(-3..5);
    let mut int = |edges: &[i64]| if rng.bool() { small } else { pick(rng, edges) };
    let present = match data_type {
        DataType::Null => Value::Null,
        DataType::Boolean => Value::Boolean(small > 0),
        DataType::Int => Value::Int(int(&[0, -1, 40, i32::MIN.into(), i32::MAX.into()])),
        DataType::BigInt => Value::Int(int(&[0, -1, 64, 1 << 40, i64::MIN, i64::MAX])),
        DataType::Date => Value::Date(int(&[19_782, *DATES.start(), *DATES.end(), i64::MIN, i64::MAX])),
        DataType::Time => Value::Time(int(&[45_000_000_000, 86_399_999_999]).abs()),
        DataType::Timestamp | DataType::TimestampTz => {
            Value::from_i64(int(&[1_710_054_000_000_000, 253_402_300_799_999_999, i64::MIN, i64::MAX]), data_type)
        }
        DataType::Interval => {
            let [months, days] = [(); 2].map(|()| int(&[0, 0, i32::MIN.into(), i32::MAX.into()]) as i32);
            Interval::new(months, days, int(&[0, 90_000_000, i64::MIN, i64::MAX])).map_or(Value::Null, Value::Interval)
        }
        DataType::Uuid => Value::Uuid([pick(rng, &[0, 127, 255]); 16]),
        DataType::Json | DataType::Jsonb => Value::Json(pick(rng, DOCUMENTS).into()),
        DataType::Double => Value::Double(pick(
            rng,
            &[0.0, 0.5, 0.5, -1.5, 0.1, 3.0, 1e19, 5e-324, f64::MAX, f64::NEG_INFINITY, f64::NAN],
        )),
        DataType::Decimal { precision, scale } => {
            let most = Decimal::power_of_ten(*precision) - 1;
            Value::Decimal(Decimal::new(pick(rng, &[small.into(), 150, most, -most]), *scale))
        }
        DataType::Varchar => pick(rng, TEXTS).into(),
        DataType::Bytes => Value::Bytes((0..pick(rng, &[0, 1, 4, 8])).map(|_| pick(rng, &[0, 1, 255])).collect()),
        DataType::Array(element) => Value::Array((0..small).map(|_| value(rng, element)).collect()),
        DataType::Map(key, item) => {
            let entries = (0..small).map(|_| (value(rng, key), value(rng, item)));
            Value::map(entries.filter(|(key, _)| !key.is_null()).collect())
        }
        DataType::Struct(fields) => Value::Struct(fields.iter().map(|field| value(rng, &field.data_type)).collect()),
    };
    if rng.u8(..6) == 0 { Value::Null } else { present }
}

/// The parameters of a signature such as `F(a INT, b MAP<K, V>) -> INT`, less some of the optional ones.
pub(super) fn parameters<'a>(rng: &mut Rng, signature: &'a str) -> Vec<&'a str> {
    let list = signature.split_once('(').unwrap().1.rsplit_once(") ->").unwrap().0;
    let named = list.split(", ").filter(|parameter| parameter.starts_with(char::is_lowercase));
    let given: Vec<_> = named.take_while(|parameter| !parameter.contains('?') || rng.bool()).collect();
    given.into_iter().flat_map(|one| vec![one; if one.ends_with("...") { rng.usize(1..4) } else { 1 }]).collect()
}
