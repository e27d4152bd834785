//! Files, the library and SQL's functions read, fit and write values in one way.

use millpond::{DataType, Decimal, Engine, ErrorKind, Format, Functions, Value};
use serde::Serialize;

use super::engine_with;

/// What a column of this type holds once the library has written `value` to it.
fn inserted(data_type: &str, value: impl Serialize) -> millpond::Result<String> {
    let mut engine = engine_with(&format!("CREATE TABLE t (v {data_type})"));
    engine.insert("t", &(value,))?;
    Ok(only_value(&mut engine, "SELECT v FROM t"))
}

fn only_value(engine: &mut Engine, query: &str) -> String {
    engine.query(query, ()).unwrap().into_iter().next().unwrap()[0].to_string()
}

#[test]
fn the_library_reads_text_as_files_do() {
    let cases = [
        ("BOOLEAN", "1", "true"),
        ("BOOLEAN", "off", "false"),
        ("INT", "12.0", "12"),
        ("BIGINT", "1,200", "1200"),
        ("INT", "", "NULL"),
        ("DECIMAL(38, 2)", "123456789012345678901234567890.125", "123456789012345678901234567890.13"),
        ("DATE", "4 Mar 2024", "2024-03-04"),
        ("DATE", "9999-12-31", "9999-12-31"),
        ("TIME", "1:05 PM", "13:05:00"),
        ("TIMESTAMP", "2024-03-04T18:35+05:30", "2024-03-04T13:05:00.000"),
        ("TIMESTAMP", "2024-03-04T18:08+5:3", "2024-03-04T13:05:00.000"),
        ("BYTES", "YQ", "YQ=="),
        ("ARRAY<BOOLEAN>", r#"[1, "no"]"#, "[true, false]"),
    ];
    for (data_type, text, expected) in cases {
        assert_eq!(inserted(data_type, text).unwrap(), expected, "{text} as {data_type}");
    }
}

#[test]
fn the_library_refuses_the_text_that_files_refuse() {
    let cases = [
        ("BOOLEAN", "maybe", ""),
        ("BOOLEAN", "tr", ""),
        ("INT", "NA", ""),
        ("DOUBLE", "1e999", ": it is out of range"),
        ("DATE", "2024", ""),
        ("DATE", "03/04/2024", ": the day or the month may come first"),
        ("DATE", "2024-03-04 13:05", ": it has a time of day"),
        ("TIMESTAMP", "2024-03-04T23:59:60+01:00", ""),
        ("TIMESTAMP", "2024-03-04T13:05:00+25:30", ""),
    ];
    for (data_type, text, reason) in cases {
        let error = inserted(data_type, text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Type);
        assert_eq!(error.message(), format!("'{text}' does not fit the type {data_type}{reason}"));
    }
}

#[test]
fn a_value_fits_where_its_json_would() {
    assert_eq!(inserted("BOOLEAN", 1).unwrap(), "true");
    assert_eq!(inserted("INT", 2.0).unwrap(), "2");
    assert_eq!(inserted("BIGINT", Decimal::new(1200, 2)).unwrap(), "12");
    assert_eq!(inserted("DECIMAL(20, 19)", 0.1).unwrap(), "0.1000000000000000000");
    assert_eq!(inserted("VARCHAR", Decimal::new(150, 2)).unwrap(), "1.50");
    assert_eq!(inserted("VARCHAR", [1, 2]).unwrap(), "[1,2]");
    assert_eq!(inserted("DATE", 19_786).unwrap(), "2024-03-04");
    assert_eq!(inserted("DATE", Value::Timestamp(86_400_000_000)).unwrap(), "1970-01-02");
    assert_eq!(inserted("MAP<INT, DATE>", [("7", 1)]).unwrap(), "{7=1970-01-02}");
    assert!(inserted("BOOLEAN", 2).is_err());
    assert!(inserted("DATE", 1_709_557_500_000_i64).is_err());
}

#[test]
fn a_nested_misfit_names_its_part() {
    let error = inserted("ARRAY<ARRAY<INT>>", [[1.0, 2.5]]).unwrap_err();
    assert!(error.message().ends_with(r#"ARRAY<ARRAY<INT>>: "2.5" is no INT: it is not a whole number"#), "{error}");
    let error = inserted("STRUCT<lat INT, lon INT>", serde_json::json!({"lat": 1, "lng": 2})).unwrap_err();
    assert!(error.message().ends_with("there is no field called lng"), "{error}");
}

#[test]
fn a_function_result_is_fitted_as_a_row_is() {
    let mut functions = Functions::new();
    functions.add_scalar("truth", &[DataType::Varchar], DataType::Boolean, |text| Ok(text[0].clone())).unwrap();
    let mut engine = Engine::builder().workers(1).functions(functions).build().unwrap();
    assert_eq!(only_value(&mut engine, "SELECT TRUTH('1')"), "true");
    let error = engine.query("SELECT TRUTH('maybe')", ()).unwrap_err();
    assert!(error.message().contains("returned 'maybe', which is not of its type BOOLEAN"), "{error}");
}

#[test]
fn names_ignore_case_beyond_ascii() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Season {
        été: i32,
    }
    let mut engine = engine_with("CREATE TABLE t (`ÉTÉ` INT); INSERT INTO t VALUES (1);");
    assert_eq!(engine.query("SELECT * FROM t", ()).unwrap().deserialize::<Season>().unwrap(), [Season { été: 1 }]);
    assert_eq!(only_value(&mut engine, "SELECT STRUCT(`ÉTÉ` := 2)->`été`"), "2");
}

#[test]
fn to_json_escapes_as_files_do() {
    let mut engine = engine_with("CREATE TABLE t (v VARCHAR)");
    engine.insert("t", &("\u{8}\"\n",)).unwrap();
    let mut file = Vec::new();
    engine.query("SELECT v FROM t", ()).unwrap().write_to(&mut file, Format::JsonLines).unwrap();
    let function = only_value(&mut engine, "SELECT TO_JSON(STRUCT(v := v)) FROM t");
    assert_eq!(function, r#"{"v":"\u0008\"\n"}"#);
    assert_eq!(String::from_utf8(file).unwrap(), function + "\n");
}

#[test]
fn dates_and_times_are_written_in_iso_8601_as_far_as_it_goes() {
    let texts = [
        Value::Date(-719_529),
        Value::Date(2_932_896),
        Value::Date(2_932_897),
        Value::Time(250_000),
        Value::Timestamp(-1),
        Value::Timestamp(i64::MAX),
    ];
    let expected = ["-000001-12-31", "9999-12-31", "2932897", "00:00:00.250", "1969-12-31T23:59:59.999999", "infinity"];
    assert_eq!(texts.map(|value| value.to_string()), expected);
}
