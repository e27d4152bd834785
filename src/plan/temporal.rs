//! Temporal filters: the comparisons in a predicate between a row's value and the clock.

use serde::{Deserialize, Serialize};

use super::scalar::{all_of, as_binary, columns_in, has_outer, test};
use crate::expr::{Expr, ExprKind, Function};
use crate::value::time::MICROS_PER_DAY;
use crate::value::{DataType, Value};

/// Months differ in length by three days, and a time zone's offset can change by one.
const CALENDAR_LAG: i64 = 4 * MICROS_PER_DAY;

/// `value > bound`, or another inequality.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClockTest {
    /// It reads the row, and not the clock.
    pub(crate) value: Expr,
    pub(crate) comparison: Function,
    /// It reads the clock, and not the row.
    pub(crate) bound: Expr,
    /// The bound never falls below what it was so many microseconds ago. `None` if it may move in any way.
    pub(crate) lag: Option<i64>,
    /// Whether it drops the rows that fail it. Otherwise it adds a column with its truth.
    pub(crate) filters: bool,
}

/// A predicate, as tests to run in turn and then a filter on the columns that they leave.
pub(super) struct Split {
    pub(super) tests: Vec<ClockTest>,
    pub(super) rest: Option<Expr>,
}

impl ClockTest {
    /// Whether it is true of the values above the bound.
    pub(crate) fn holds_above(&self) -> bool {
        matches!(self.comparison, Function::Greater | Function::GreaterOrEqual)
    }

    /// Whether a row that it has dropped is gone for good.
    pub(crate) fn expires(&self) -> bool {
        self.filters && self.holds_above() && self.lag.is_some()
    }

    fn of(term: &Expr, filters: bool) -> Option<Self> {
        let (function, left, right) = as_binary(term)?;
        let (value, comparison, bound) = isolate(left.clone(), function.clone(), right.clone())?;
        value.data_type.packs_like(&bound.data_type).then(|| Self {
            lag: lag_of(&bound),
            value,
            comparison,
            bound,
            filters,
        })
    }
}

/// `None` if the predicate, over rows of this width, uses the clock in any other way.
pub(super) fn split(predicate: &Expr, width: usize) -> Option<Split> {
    let mut predicate = predicate.clone();
    predicate.rewrite(&mut equality_as_range);

    let mut tests = Vec::new();
    let mut others = Vec::new();
    for term in predicate.conjuncts() {
        match ClockTest::of(term, true) {
            Some(test) => tests.push(test),
            None => others.push(term.clone()),
        }
    }
    // The first one holds a stream's events, so it should be one that lets them go.
    tests.sort_by_key(|test| !test.expires());

    let mut next_column = width;
    for term in &mut others {
        term.rewrite(&mut |part| {
            if let Some(test) = ClockTest::of(part, false) {
                tests.push(test);
                *part = Expr::column(next_column, DataType::Boolean);
                next_column += 1;
            }
        });
    }
    if others.iter().any(Expr::reads_clock) {
        return None;
    }
    Some(Split { tests, rest: all_of(others) })
}

/// Whether every row that passes the predicate fails it for good in the end.
pub(super) fn expires(predicate: &Expr) -> bool {
    predicate.reads_clock() && split(predicate, 0).is_some_and(|split| split.tests.iter().any(ClockTest::expires))
}

fn equality_as_range(expr: &mut Expr) {
    let (joint, bounds) = match as_binary(expr) {
        Some((Function::Equal, ..)) => (Function::And, [Function::GreaterOrEqual, Function::LessOrEqual]),
        Some((Function::NotEqual, ..)) => (Function::Or, [Function::Greater, Function::Less]),
        _ => return,
    };
    let bounds = bounds.map(|function| test(function, expr.children().to_vec()));
    if ClockTest::of(&bounds[0], true).is_some() {
        *expr = test(joint, bounds.into());
    }
}

/// The same inequality with the row's value alone on the left, and the clock on the right.
fn isolate(left: Expr, comparison: Function, right: Expr) -> Option<(Expr, Function, Expr)> {
    let reversed = match comparison {
        Function::Less => Function::Greater,
        Function::LessOrEqual => Function::GreaterOrEqual,
        Function::Greater => Function::Less,
        Function::GreaterOrEqual => Function::LessOrEqual,
        _ => return None,
    };
    match (left.reads_clock(), right.reads_clock()) {
        (false, true) if is_of_row(&left) && is_of_clock(&right) => Some((left, comparison, right)),
        (false, true) => isolate(right, reversed, left),
        (true, false) if is_of_clock(&left) && is_of_row(&right) => Some((right, reversed, left)),
        // An age, as in `NOW() - at < INTERVAL '1 hour'`.
        (true, false) if right.as_literal().is_some() => {
            let (later, earlier) = as_difference(&left)?;
            let limit = right.cast(&DataType::BigInt).ok()?;
            let moved = |function, time| Expr::call(function, vec![time, limit], DataType::BigInt);
            if is_of_clock(&later) && is_of_row(&earlier) {
                Some((earlier, reversed, moved(Function::Subtract, later)))
            } else if is_of_row(&later) && is_of_clock(&earlier) {
                Some((later, comparison, moved(Function::Add, earlier)))
            } else {
                None
            }
        }
        _ => None,
    }
}

/// The two `BIGINT`s that an integer or the length of an interval is the difference of.
fn as_difference(expr: &Expr) -> Option<(Expr, Expr)> {
    let number = |time: &Expr| match time.data_type {
        DataType::Int | DataType::BigInt => time.clone().cast(&DataType::BigInt).ok(),
        DataType::Date => Some(named("UNIX_DATE", time, DataType::Int).cast(&DataType::BigInt).ok()?),
        DataType::Timestamp | DataType::TimestampTz => Some(named("EPOCH_US", time, DataType::BigInt)),
        _ => None,
    };
    let ExprKind::Call { function, arguments } = &expr.kind else { return None };
    match (function, arguments.as_slice()) {
        (Function::Named(name), [length]) if name == "SORT_KEY" => as_difference(length),
        (Function::Cast(_), [inner]) if inner.data_type.packs_like(&expr.data_type) => as_difference(inner),
        (Function::Subtract, [later, earlier]) if expr.data_type.is_integer() => number(later).zip(number(earlier)),
        (Function::Named(name), [later, earlier]) if name == "-" && expr.data_type == DataType::Interval => {
            number(later).zip(number(earlier))
        }
        _ => None,
    }
}

fn named(name: &str, argument: &Expr, result: DataType) -> Expr {
    Expr::call(Function::Named(name.to_owned()), vec![argument.clone()], result)
}

fn is_of_row(expr: &Expr) -> bool {
    !expr.is_volatile() && !has_outer(expr) && !expr.contains(|part| matches!(part.kind, ExprKind::Variable(_)))
}

fn is_of_clock(expr: &Expr) -> bool {
    let is_variable = |part: &Expr| matches!(part.kind, ExprKind::Variable(_));
    expr.reads_clock()
        && !expr.is_random()
        && columns_in([expr]).is_empty()
        && !has_outer(expr)
        && !expr.contains(is_variable)
}

/// See [`ClockTest::lag`].
fn lag_of(bound: &Expr) -> Option<i64> {
    if bound.is_clock() {
        return Some(0);
    }
    let ExprKind::Call { function, arguments } = &bound.kind else { return None };
    let moving = arguments.iter().position(Expr::reads_clock)?;
    let is_counted =
        |data_type: &DataType| data_type.is_integer() || data_type.is_timestamp() || *data_type == DataType::Date;
    if !is_counted(&bound.data_type) || arguments[moving + 1..].iter().any(Expr::reads_clock) {
        return None;
    }
    let has_months = |argument: &Expr| match argument.as_literal() {
        Some(Value::Interval(interval)) => interval.months() != 0,
        _ => false,
    };
    let name = if let Function::Named(name) = function { name.as_str() } else { "" };
    let own = match (function, name, moving) {
        (Function::Cast(_) | Function::Add, ..) | (Function::Subtract, _, 0) => 0,
        (_, "+" | "-", 0) if arguments.iter().any(has_months) => CALENDAR_LAG,
        (_, "+" | "-", 0) | (_, "DATE_TRUNC" | "TIME_BUCKET", 1) | (_, "UNIX_DATE" | "EPOCH_US", 0) => 0,
        (_, "TIMESTAMPADD" | "TIMESTAMPSUB" | "DATEADD" | "DATESUB", 2) | (_, "TIMEZONE", 1) => CALENDAR_LAG,
        _ => return None,
    };
    Some(own + lag_of(&arguments[moving])?)
}
