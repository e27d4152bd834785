//! Where ksqlDB gives a form another meaning than PostgreSQL and DuckDB do.
//!
//! In its dialect, a call of a function that is listed here goes to the variant of that name, such as `KSQLDB.ROUND`.

use super::{BUILT_IN, Definition};
use crate::expr::Expr;
use crate::value::{DataType, Dialect, Value};

pub(super) const VARIANT_PREFIX: &str = "KSQLDB.";

/// Only the reference shows the texts.
#[cfg_attr(not(test), expect(dead_code))]
pub(super) struct Difference {
    /// The functions that have a variant. Casts and operators have none, since they ask the [`Dialect`] itself.
    pub(super) functions: &'static [&'static str],
    /// False for arguments with which the two meanings are the same.
    applies: fn(&[Expr]) -> bool,
    pub(super) example: &'static str,
    pub(super) standard: &'static str,
    pub(super) ksqldb: &'static str,
}

const fn row(functions: &'static [&'static str], [example, standard, ksqldb]: [&'static str; 3]) -> Difference {
    Difference { functions, applies: |_| true, example, standard, ksqldb }
}

impl Difference {
    const fn when(self, applies: fn(&[Expr]) -> bool) -> Self {
        Self { applies, ..self }
    }
}

/// Each has an expression, and its value as text in either dialect. The tests run them.
pub(super) const DIFFERENCES: &[Difference] = &[
    row(&[], ["CAST(1.7 AS INT)", "2", "1"]),
    row(&[], ["TRY_CAST('1' AS BOOLEAN)", "true", "false"]),
    row(&[], ["CAST(1e7 AS VARCHAR)", "10000000", "1.0E7"]),
    row(&[], ["CAST(TIMESTAMP '2024-05-17 09:30' AS VARCHAR)", "2024-05-17 09:30:00", "2024-05-17T09:30:00.000"]),
    row(&[], ["HOUR(CAST('2024-05-17 09:30:00+02' AS TIMESTAMP))", "9", "7"]),
    row(&[], ["DATE '2024-05-17' < '2024-05-17 09:30'", "false", "true"]),
    row(&[], [r"LENGTH(CAST('\x00ff' AS BYTES))", "2", "6"]),
    row(&[], ["CAST(STRUCT(a := 1) AS VARCHAR)", "{'a': 1}", "Struct{a=1}"]),
    row(&[], ["1.0 / 3", "0.3333333333333333", "0.333333333333"]),
    row(&["ROUND", "TRUNC"], ["ROUND(-2.5e0) / 4", "-0.75", "0"]),
    row(&["FLOOR", "CEIL"], ["FLOOR(5) / 2", "2.5", "2"]).when(|x| !has_type(x, 0, &DataType::Double)),
    row(&["DATE_PART"], ["EXTRACT(MINUTE FROM TIME '09:30') / 60", "0.5", "0"])
        .when(|x| !x.first().and_then(Expr::as_text).is_some_and(|unit| unit.eq_ignore_ascii_case("epoch"))),
    row(&["TIMEZONE"], ["HOUR(TIMESTAMP '2024-05-17 09:30' AT TIME ZONE 'Asia/Tokyo')", "0", "18"])
        .when(|x| !has_type(x, 1, &DataType::TimestampTz)),
    row(&["NOW", "TO_TIMESTAMP"], ["TYPEOF(NOW())", "TIMESTAMPTZ", "TIMESTAMP"]).when(|x| x.len() < 2),
    row(&["UUID"], ["TYPEOF(UUID())", "UUID", "VARCHAR"]),
    row(&["TO_JSON"], ["TYPEOF(TO_JSON(1))", "JSON", "VARCHAR"]),
    row(&["SUBSTRING"], ["SUBSTRING('hello', 0, 3)", "he", "hel"])
        .when(|x| !is_at_least(x, 1, 1) || !is_at_least(x, 2, 0)),
    row(&["TRIM", "LTRIM", "RTRIM"], [r"LENGTH(TRIM(E'\ta'))", "2", "1"]).when(|x| x.len() == 1),
    row(&["REPLACE"], ["REPLACE('ab', '', '-')", "ab", "-a-b-"]).when(|x| may_be_empty(x, 1)),
    row(&["LPAD", "RPAD"], ["LPAD('ab', 3, '')", "ab", "NULL"]).when(|x| !is_at_least(x, 1, 0) || may_be_empty(x, 2)),
    row(&["CHR"], ["CHR(-1)", "a failure", "NULL"]).when(may_be_no_character),
    row(&["INITCAP"], ["INITCAP('ann-marie')", "Ann-Marie", "Ann-marie"]),
    row(&["REGEXP_REPLACE"], [r"REGEXP_REPLACE('abab', '(a)', '\1$1')", "a$1bab", "1ab1ab"]).when(|x| x.len() == 3),
    row(&["REGEXP_EXTRACT", "REGEXP_EXTRACT_ALL"], ["REGEXP_EXTRACT('a.', '.b')", "", "NULL"]),
    row(&["INSTR", "ARRAY_CONTAINS", "JSON_VALID"], ["INSTR(NULL, 'a')", "NULL", "0"]).when(|x| x.len() <= 2),
    row(&["ARRAY_DISTINCT", "ARRAY_INTERSECT"], ["ARRAY_LENGTH(ARRAY_DISTINCT([1, NULL]))", "1", "2"]),
    row(&["GENERATE_SERIES"], ["ARRAY_LENGTH(GENERATE_SERIES(3, 1))", "0", "3"]).when(may_count_down),
    row(&["[:]"], ["ARRAY_LENGTH([1, 2, 3][2:5])", "2", "NULL"]),
    row(&["JSON_EXTRACT_STRING"], ["JSON_EXTRACT_STRING('[1, 2]', '$[-1]')", "2", "NULL"])
        .when(|x| x.get(1).and_then(Expr::as_text).is_none_or(|path| path.contains("[-"))),
];

/// What a call of this function means in a dialect.
pub(super) fn variant<'a>(standard: &'a Definition, arguments: &[Expr], dialect: Dialect) -> &'a Definition {
    let name = standard.names[0].as_str();
    let applies = |difference: &Difference| difference.functions.contains(&name) && (difference.applies)(arguments);
    if dialect == Dialect::Ksqldb && DIFFERENCES.iter().any(applies) {
        &BUILT_IN[&format!("{VARIANT_PREFIX}{name}")]
    } else {
        standard
    }
}

fn has_type(arguments: &[Expr], at: usize, data_type: &DataType) -> bool {
    arguments.get(at).is_some_and(|argument| argument.data_type == *data_type)
}

fn integer(argument: &Expr) -> Option<i64> {
    if let Value::Int(n) = argument.as_literal()? { Some(*n) } else { None }
}

/// Whether an argument is absent, or a constant that is no less than `least`.
fn is_at_least(arguments: &[Expr], at: usize, least: i64) -> bool {
    arguments.get(at).is_none_or(|argument| integer(argument).is_some_and(|n| n >= least))
}

fn may_be_empty(arguments: &[Expr], at: usize) -> bool {
    arguments.get(at).is_some_and(|argument| argument.as_text().is_none_or(str::is_empty))
}

fn may_be_no_character(arguments: &[Expr]) -> bool {
    let is_character = |code: i64| u32::try_from(code).ok().and_then(char::from_u32).is_some();
    !has_type(arguments, 0, &DataType::Varchar) && !arguments.first().and_then(integer).is_some_and(is_character)
}

/// Whether a series of numbers may end before its start, or step away from its end.
fn may_count_down(arguments: &[Expr]) -> bool {
    let is_of_times = has_type(arguments, 2, &DataType::Interval);
    let rises = arguments.first().and_then(integer).is_some_and(|start| is_at_least(arguments, 1, start));
    let is_alike = is_of_times || (rises && is_at_least(arguments, 2, 1));
    !is_alike
}
