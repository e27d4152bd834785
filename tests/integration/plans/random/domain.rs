//! The SQL values that the recomputation's integers stand for.
//!
//! A domain lists values of one type in rising order, and a cell is a position in that list. Equality, order, grouping
//! and extremes give the same on positions as on values. So one recomputation over integers serves every type, and
//! what it knows of a type's order is written here, and not taken from the engine.

use std::collections::HashMap;
use std::rc::Rc;

use fastrand::Rng;
use millpond::{Decimal, Interval, Value};

/// NULL, or a number, a truth value or a position in a [`Domain`].
pub type Cell = Option<i64>;

/// How many values a column has in the tests of few rows, so that rows often match.
pub const FEW_VALUES: usize = 4;

/// Of every so many seeds, the first few have plain numbers, and then each type has one.
pub const SEEDS_FOR_EVERY_TYPE: u64 = SEEDS_FOR_NUMBERS + TYPE_COUNT as u64;
const TYPE_COUNT: usize = 18;
const SEEDS_FOR_NUMBERS: u64 = 6;

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// Longer than the 23 bytes that a packed row holds inline.
const LONG: &str = "a long text that needs an allocation, ";

/// The values of a type, in rising order: edge cases, any number of ordinary values, and more edge cases.
pub struct Type {
    pub name: &'static str,
    low: fn() -> Vec<Value>,
    /// Rises with its argument, from 0 to 99,999.
    ordinary: Option<fn(i64) -> Value>,
    high: fn() -> Vec<Value>,
}

pub static TYPES: [Type; TYPE_COUNT] = [
    Type { name: "BOOLEAN", low: || vec![false.into()], ordinary: None, high: || vec![true.into()] },
    Type {
        name: "INT",
        low: || each([i32::MIN, -257, -256, -1, 0]),
        ordinary: Some(|n| Value::Int(n + 1)),
        high: || each([1 << 24, i32::MAX]),
    },
    Type {
        name: "BIGINT",
        low: || each([i64::MIN, i64::MIN + 1, -(1 << 32), -1, 0]),
        ordinary: Some(|n| Value::Int((n + 1) * 1_000_003)),
        high: || each([1 << 53, (1 << 53) + 1, i64::MAX - 1, i64::MAX]),
    },
    Type {
        name: "DOUBLE",
        low: || each([f64::NEG_INFINITY, -1.5, -5e-324, 0.0]),
        ordinary: Some(|n| Value::Double((n + 1) as f64 / 10.0)),
        high: || each([f64::MAX, f64::INFINITY, f64::NAN]),
    },
    Type {
        name: "DECIMAL(9, 2)",
        low: || each([-999_999_999, -100, -1, 0].map(|units| Decimal::new(units, 2))),
        ordinary: Some(|n| Decimal::new((7 * n + 1).into(), 2).into()),
        high: || each([Decimal::new(999_999_999, 2)]),
    },
    Type {
        name: "DECIMAL(38, 4)",
        low: || each([1 - 10_i128.pow(38), -(1 << 64), -(1 << 63), 0].map(|units| Decimal::new(units, 4))),
        ordinary: Some(|n| Decimal::new(i128::from(n + 1) << 60, 4).into()),
        high: || each([1 << 100, 10_i128.pow(38) - 1].map(|units| Decimal::new(units, 4))),
    },
    Type {
        name: "VARCHAR",
        low: || each(["", "\0", "A", "a", "a\0", "a\u{1}"]),
        ordinary: Some(|n| format!("b{n:05}").into()),
        high: || each(["it's", "é", "\u{10ffff}"]),
    },
    // Texts on both sides of the inline length, and long ones that differ only at their ends.
    Type {
        name: "VARCHAR",
        low: || each([20, 21, 22, 23, 24, LONG.len()].map(|len| &LONG[..len])),
        ordinary: Some(|n| format!("{LONG}{n:05}").into()),
        high: || each([format!("{LONG}a"), format!("{LONG}b"), LONG.repeat(40).replace(", a", ", c")]),
    },
    Type {
        name: "BYTES",
        low: || each([vec![], vec![0_u8], vec![0, 0], vec![0, 255], vec![1]]),
        ordinary: Some(|n| [&[2][..], &n.to_be_bytes()].concat().into()),
        high: || each([vec![255_u8], vec![255, 0], vec![255; 30]]),
    },
    Type {
        name: "DATE",
        low: || each([-719_162, -1, 0].map(Value::Date)),
        ordinary: Some(|n| Value::Date(n + 1)),
        high: || each([Value::Date(2_932_000)]),
    },
    Type {
        name: "TIME",
        low: || each([0, 1].map(Value::Time)),
        ordinary: Some(|n| Value::Time((n + 1) * 500)),
        high: || each([60_000_000, MICROS_PER_DAY - 1].map(Value::Time)),
    },
    Type {
        name: "TIMESTAMP",
        low: || each([-719_162 * MICROS_PER_DAY, -1, 0].map(Value::Timestamp)),
        ordinary: Some(|n| Value::Timestamp(1_700_000_000_000_000 + n * 1001)),
        high: || each([Value::Timestamp(2_932_000 * MICROS_PER_DAY + 999)]),
    },
    Type {
        name: "TIMESTAMPTZ",
        low: || each([i64::MIN, -1, 0].map(Value::TimestampTz)),
        ordinary: Some(|n| Value::TimestampTz(1_700_000_000_000_000 + n)),
        high: || each([Value::TimestampTz(i64::MAX)]),
    },
    // A month sorts as 30 days.
    Type {
        name: "INTERVAL",
        low: || vec![interval(-1, 0, 0), interval(0, -29, 0), interval(0, 0, -1), interval(0, 0, 0)],
        ordinary: Some(|n| interval(0, 0, (n + 1) * 1001)),
        high: || vec![interval(0, 1, 0), interval(0, 0, 2 * MICROS_PER_DAY), interval(1, 0, 0), interval(0, 31, 0)],
    },
    Type {
        name: "UUID",
        low: || each([0, 1].map(uuid)),
        ordinary: Some(|n| uuid((n as u128 + 1) << 70)),
        high: || each([(1 << 127) - 1, 1 << 127, u128::MAX].map(uuid)),
    },
    // Inside a value, as outside, NULL is the greatest.
    Type {
        name: "ARRAY<VARCHAR>",
        low: || {
            each([vec![], vec![""], vec!["", ""], vec!["a"], vec!["a", "b"]].map(|texts| Value::Array(each(texts))))
        },
        ordinary: Some(|n| Value::Array(each(["b".to_owned(), format!("{LONG}{n:05}")]))),
        high: || each([vec![Some("b"), None], vec![None]].map(|texts| Value::Array(each(texts)))),
    },
    Type {
        name: "MAP<VARCHAR, INT>",
        low: || vec![map(&[]), map(&[("a", Some(-1))]), map(&[("a", Some(-1)), ("b", Some(0))])],
        ordinary: Some(|n| map(&[("a", Some(n)), (LONG, Some(1))])),
        high: || vec![map(&[("a", None)]), map(&[("b", Some(0))])],
    },
    Type {
        name: "STRUCT<x DOUBLE, y VARCHAR>",
        low: || vec![fields(Some(-1.0), Some(LONG)), fields(Some(0.0), Some("")), fields(Some(0.0), None)],
        ordinary: Some(|n| fields(Some((n / 2 + 1) as f64), Some(["a", "b"][n as usize % 2]))),
        high: || vec![fields(Some(f64::NAN), Some("a")), fields(None, Some("a")), fields(None, None)],
    },
];

fn each(values: impl IntoIterator<Item: Into<Value>>) -> Vec<Value> {
    values.into_iter().map(Into::into).collect()
}

fn interval(months: i32, days: i32, micros: i64) -> Value {
    Value::Interval(Interval::new(months, days, micros).unwrap())
}

fn uuid(bits: u128) -> Value {
    Value::Uuid(bits.to_be_bytes())
}

fn map(entries: &[(&str, Option<i64>)]) -> Value {
    Value::Map(entries.iter().map(|&(key, value)| (key.into(), value.into())).collect())
}

fn fields(x: Option<f64>, y: Option<&str>) -> Value {
    Value::Struct(vec![x.into(), y.into()])
}

impl Type {
    pub fn named(name: &str) -> &'static Self {
        TYPES.iter().find(|data_type| data_type.name == name).expect("a type of the list")
    }

    /// All the edge cases, and this many ordinary values if the type has any.
    pub fn domain(&self, ordinary: usize) -> Domain {
        let mut values = (self.low)();
        if let Some(value) = self.ordinary {
            values.extend((0..ordinary as i64).map(value));
        }
        values.extend((self.high)());
        Domain::listing(self.name, values)
    }

    /// A few of the edge cases.
    pub fn small_domain(&self, rng: &mut Rng) -> Domain {
        let mut values = [(self.low)(), (self.high)()].concat();
        while values.len() > FEW_VALUES {
            values.remove(rng.usize(..values.len()));
        }
        Domain::listing(self.name, values)
    }
}

/// What the cells of a column stand for.
#[derive(Clone)]
pub enum Domain {
    /// `BIGINT`s, each of which stands for itself.
    Numbers,
    Listed(Rc<List>),
}

pub struct List {
    type_name: &'static str,
    values: Vec<Value>,
    /// By each value's `Debug` text, which tells apart even what the engine takes to be equal.
    positions: HashMap<String, i64>,
}

impl Domain {
    fn listing(type_name: &'static str, values: Vec<Value>) -> Self {
        let positions = values.iter().map(|value| format!("{value:?}")).zip(0..).collect();
        Self::Listed(Rc::new(List { type_name, values, positions }))
    }

    /// The small domain of a seed.
    pub fn for_seed(seed: u64) -> Self {
        match (seed % SEEDS_FOR_EVERY_TYPE).checked_sub(SEEDS_FOR_NUMBERS) {
            Some(index) => TYPES[index as usize].small_domain(&mut Rng::with_seed(seed)),
            None => Self::Numbers,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Numbers => "BIGINT",
            Self::Listed(list) => list.type_name,
        }
    }

    /// How many values are drawn from.
    pub fn len(&self) -> i64 {
        match self {
            Self::Numbers => FEW_VALUES as i64,
            Self::Listed(list) => list.values.len() as i64,
        }
    }

    /// Any value, or now and then NULL.
    pub fn draw(&self, rng: &mut Rng) -> Cell {
        if rng.u8(..7) == 0 { None } else { Some(rng.i64(0..self.len())) }
    }

    fn value(&self, cell: Cell) -> Value {
        match (self, cell) {
            (Self::Listed(list), Some(position)) => list.values[position as usize].clone(),
            _ => cell.into(),
        }
    }

    /// A cell's value, in any of the forms that must mean the same.
    pub fn input(&self, cell: Cell, rng: &mut Rng) -> Value {
        let value = self.value(cell);
        if rng.bool() { with_other_signs(value) } else { value }
    }

    /// The cell of a value that the engine gave.
    pub fn cell(&self, value: &Value) -> Cell {
        match (self, value) {
            (_, Value::Null) => None,
            (Self::Numbers, Value::Int(number)) => Some(*number),
            (Self::Listed(list), _) if let Some(position) = list.positions.get(&format!("{value:?}")) => {
                Some(*position)
            }
            _ => panic!("{value:?} is not in the domain of {}", self.type_name()),
        }
    }

    pub fn literal(&self, cell: Cell) -> String {
        format!("CAST({} AS {})", literal(&self.value(cell)), self.type_name())
    }

    /// The cell that a number, which is not negative, is shown as in a column of this domain.
    pub fn wrap(&self, number: Cell) -> Cell {
        match self {
            Self::Numbers => number,
            Self::Listed(_) => Some(number? % self.len()),
        }
    }

    /// The same in SQL: from an expression of a number to one of this domain.
    pub fn wrap_sql(&self, number: &str) -> String {
        if let Self::Numbers = self {
            return number.to_owned();
        }
        let literals: Vec<String> = (0..self.len()).map(|position| self.literal(Some(position))).collect();
        format!("(ARRAY[{}][({number}) % {} + 1])", literals.join(", "), self.len())
    }

    /// From an expression of this domain to one of its cell, as a number.
    pub fn number_sql(&self, value: &str) -> String {
        if let Self::Numbers = self {
            return value.to_owned();
        }
        let case = |position| format!("WHEN {} THEN {position}", self.literal(Some(position)));
        let cases: Vec<String> = (0..self.len()).map(case).collect();
        format!("CAST(CASE {value} {} END AS BIGINT)", cases.join(" "))
    }
}

/// There is one zero and one NaN, whatever their signs.
fn with_other_signs(value: Value) -> Value {
    match value {
        Value::Double(x) if x == 0.0 || x.is_nan() => Value::Double(-x),
        Value::Struct(fields) => Value::Struct(fields.into_iter().map(with_other_signs).collect()),
        value => value,
    }
}

/// SQL that gives the value once it is cast to its type.
fn literal(value: &Value) -> String {
    let clock =
        |micros: i64, pattern: &str| jiff::Timestamp::from_microsecond(micros).unwrap().strftime(pattern).to_string();
    match value {
        Value::Null => "NULL".to_owned(),
        Value::Boolean(truth) => truth.to_string(),
        Value::Int(number) => format!("CAST('{number}' AS BIGINT)"),
        Value::Double(x) => format!("CAST('{x:e}' AS DOUBLE)"),
        Value::Decimal(decimal) => {
            let one = 10_u128.pow(decimal.scale().into());
            let sign = if decimal.units() < 0 { "-" } else { "" };
            let units = decimal.units().unsigned_abs();
            format!("'{sign}{}.{:02$}'", units / one, units % one, usize::from(decimal.scale()))
        }
        Value::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Bytes(bytes) => format!("X'{}'", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()),
        Value::Date(days) => format!("DATE '{}'", clock(days * MICROS_PER_DAY, "%F")),
        Value::Time(micros) => format!("TIME '{}'", clock(*micros, "%T%.6f")),
        Value::Timestamp(micros) => format!("TIMESTAMP '{}'", clock(*micros, "%F %T%.6f")),
        Value::TimestampTz(i64::MIN) => "'-infinity'".to_owned(),
        Value::TimestampTz(i64::MAX) => "'infinity'".to_owned(),
        Value::TimestampTz(micros) => format!("'{}'", clock(*micros, "%F %T%.6f+00")),
        Value::Interval(span) => {
            format!("'{} months {} days {} microseconds'", span.months(), span.days(), span.micros())
        }
        Value::Uuid(bytes) => format!("'{:032x}'", u128::from_be_bytes(*bytes)),
        Value::Array(items) => format!("ARRAY[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Map(entries) => {
            let entry = |(key, value): &(Value, Value)| format!("{} := {}", literal(key), literal(value));
            format!("MAP({})", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        Value::Struct(fields) => format!("STRUCT(x := {}, y := {})", literal(&fields[0]), literal(&fields[1])),
        _ => panic!("no type of the list has {value:?}"),
    }
}
