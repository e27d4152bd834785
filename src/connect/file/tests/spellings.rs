//! Values as people write them.

use super::*;

/// What one cell reads as, which must be the same in CSV and in a JSON string.
fn cell(data_type: &str, options: &str, text: &str) -> String {
    let declaration = format!("STREAM s (v {data_type}) WITH (KAFKA_TOPIC='t'{options})");
    let csv = read(&declaration, "a.tsv", format!("v\n{text}\n")).remove(0);
    let json = read(&declaration, "a.jsonl", format!("\n{}\n", serde_json::json!({"v": text}))).remove(0);
    assert_eq!(csv, json);
    csv[3..].to_owned()
}

#[track_caller]
fn check(data_type: &str, options: &str, cases: &[(&str, &str)]) {
    let (texts, expected): (Vec<&str>, Vec<&str>) = cases.iter().copied().unzip();
    assert_lines(texts.into_iter().map(|text| cell(data_type, options, text)).collect(), &expected);
}

#[test]
fn numbers() {
    let integers = [
        ("-9223372036854775808", "-9223372036854775808"),
        ("9223372036854775807", "9223372036854775807"),
        ("9223372036854775808", "…out of range"),
        (" +12 ", "12"),
        ("12.0", "12"),
        ("1.2E3", "1200"),
        ("1,234,567", "1234567"),
        ("1,000", "1000"),
        ("(12)", "-12"),
        ("１２", "12"),
        ("\u{2212}3", "-3"),
        ("12.5", "…it is not a whole number"),
        ("1.000", "…DECIMAL_SEPARATOR=','…"),
        ("NA", "column v: cannot read \"NA\" as BIGINT: if it marks a missing value, add WITH (NULL='NA')"),
    ];
    check("BIGINT", "", &integers);
    check("INT", "", &[("2147483648", "…declare a BIGINT"), ("-2147483648", "-2147483648")]);
    let doubles = [
        ("12,5", "12.5"),
        ("1.234,5", "1234.5"),
        ("1\u{a0}234,5", "1234.5"),
        ("1,234.5", "1234.5"),
        ("1.234", "1.234"),
        ("0,125", "0.125"),
        ("1,234", "…thousands or decimals…DECIMAL_SEPARATOR…"),
        ("1,2,3", "…as DOUBLE"),
        ("1e999", "…out of range"),
        ("-inf", "-Infinity"),
    ];
    check("DOUBLE", "", &doubles);
    check(
        "DOUBLE",
        ", DECIMAL_SEPARATOR=','",
        &[("1,234", "1.234"), ("1.234", "1234.0"), ("1.5", "…separator of this input is ','…")],
    );
    check(
        "DECIMAL(5, 2)",
        "",
        &[("-.5", "-0.50"), ("1.005", "1.01"), ("999.995", "…out of range"), ("1e-9999", "0.00")],
    );
}

#[test]
fn the_first_records_settle_what_one_value_leaves_open() {
    let source = "STREAM s (x DOUBLE, d DATE)";
    let agreeing = "x;d\n1.234;03/04/2024\n2,5;25/04/2024\n";
    assert_lines(read(source, "a.csv", agreeing), &["2: 1234.0 2024-04-03", "3: 2.5 2024-04-25"]);
    let at_odds = read(source, "a.csv", format!("{agreeing}1.5;04/25/2024\n"));
    assert_lines(at_odds, &["2! column d: …DATE_FORMAT…", "3: 2.5 2024-04-25", "4: 1.5 2024-04-25"]);
}

#[test]
fn dates_and_times() {
    let same_day = [
        "2024-03-04",
        "2024/3/4",
        "04.03.2024",
        "4 Mar 2024",
        "March 4, 2024",
        "04-MAR-2024",
        "20240304",
        "2024-03-04 00:00",
    ];
    check("DATE", "", &same_day.map(|text| (text, "2024-03-04")));
    check(
        "DATE",
        "",
        &[("03/04/2024", "…DATE_FORMAT='d/M/yyyy'…"), ("2023-02-29", "…no such day"), ("45355", "…serial numbers…")],
    );
    check("DATE", ", DATE_FORMAT='M/d/yyyy'", &[("03/04/2024", "2024-03-04")]);
    let same_instant = [
        "2024-03-04T13:05:00Z",
        "2024-03-04 13:05:00.000000",
        "2024-03-04T18:35+05:30",
        "2024-03-04 08:05:00 -0500",
        "4 March 2024 1:05 PM",
        "Mon, 04 Mar 2024 13:05:00 GMT",
        "1709557500000",
    ];
    check("TIMESTAMP", "", &same_instant.map(|text| (text, "2024-03-04T13:05:00.000")));
    check("TIMESTAMP", "", &[("2024-03-04 13:05:00.000999", "2024-03-04T13:05:00.000999"), ("-infinity", "-infinity")]);
    check("TIMESTAMPTZ", "", &[("2024-03-04T18:35+05:30", "2024-03-04T13:05:00.000Z")]);
    check("TIMESTAMP", ", TIMESTAMP_FORMAT='epoch_seconds'", &[("1709557500.25", "2024-03-04T13:05:00.250")]);
    check(
        "TIMESTAMP",
        ", TIMESTAMP_FORMAT='yyyyMMddHHmm'",
        &[("202403041305", "2024-03-04T13:05:00.000"), ("202413041305", "column v: …")],
    );
    check("TIME", "", &[("9:30", "09:30:00"), ("12:00:01.5 am", "00:00:01.500"), ("24:00:00", "…as TIME")]);
}

#[test]
fn booleans_bytes_and_nested_values() {
    check("BOOLEAN", "", &[("TRUE", "true"), ("no", "false"), ("1", "true"), ("maybe", "…as BOOLEAN")]);
    check("BYTES", "", &[("YQ==", "YQ=="), ("a!", "…not base64")]);
    let nested =
        [(r#"[{"A": {"2": 1.5}}, null]"#, "[({2=1.5}), NULL]"), (r#"[{"a": {"x": 1}}]"#, "…: \"x\" is no INT")];
    check("ARRAY<STRUCT<a MAP<INT, DOUBLE>>>", "", &nested);
}

#[test]
fn any_json_is_text() {
    let lines = read(
        "STREAM s (v VARCHAR)",
        "a.jsonl",
        "{\"v\":1.50}\n{\"v\":{\"a b\": [1, true]}}\n{\"v\":\"\\ud83d\\ude00\\n\"}\n",
    );
    assert_lines(lines, &["1: \"1.50\"", r#"2: "{\"a b\":[1,true]}""#, "3: \"😀\\n\""]);
}
