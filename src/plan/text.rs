//! Calls and orders as text, for `explain` and for the names of computed columns.

use super::{Frame, OverCall, Ranking};
use crate::expr::{AggregateCall, Expr, TableCall};
use crate::value::{Field, SortOrder, Value};

/// What a mark join adds.
pub(super) const HAS_MATCH: &str = "has_match";

/// The longest name that is made from an expression. Names are made of names, and must not grow with the plan.
const MAX_NAME_CHARS: usize = 48;

/// The text of an expression, in a form that can stand inside another.
pub(super) fn as_name(contents: &str) -> String {
    let name = crate::wording::abridged(contents, MAX_NAME_CHARS);
    let function = name.split('(').next().unwrap_or_default();
    let is_call = name.ends_with(')') && !function.is_empty() && !function.contains(' ');
    if is_call || !name.contains(' ') { name } else { format!("[{name}]") }
}

pub(super) fn list<'a>(expressions: impl IntoIterator<Item = &'a Expr>, columns: &[Field]) -> String {
    let texts: Vec<String> = expressions.into_iter().map(|expr| expr.display(columns)).collect();
    texts.join(", ")
}

pub(super) fn order_text(order: &[(Expr, SortOrder)], columns: &[Field]) -> String {
    let keys: Vec<String> = order.iter().map(|(key, order)| key.display(columns) + &direction(*order)).collect();
    keys.join(", ")
}

/// What follows a sort key in SQL.
pub(super) fn direction(order: SortOrder) -> String {
    let descending = if order.descending { " DESC" } else { "" };
    let nulls = if order.nulls_first { " NULLS FIRST" } else { "" };
    format!("{descending}{nulls}")
}

pub(super) fn aggregate_text(call: &AggregateCall, columns: &[Field]) -> String {
    let distinct = if call.distinct { "DISTINCT " } else { "" };
    let arguments = if call.arguments.is_empty() { "*".to_owned() } else { list(&call.arguments, columns) };
    let mut text = format!("{}({distinct}{arguments}", call.function.0);
    if !call.order.is_empty() {
        text += &format!(" ORDER BY {}", order_text(&call.order, columns));
    }
    match &call.filter {
        Some(filter) => format!("{text}) FILTER (WHERE {})", filter.display(columns)),
        None => text + ")",
    }
}

pub(super) fn explode_text(call: &TableCall, columns: &[Field]) -> String {
    format!("EXPLODE({})", call.array.display(columns))
}

pub(super) fn ranking_text(ranking: Ranking) -> &'static str {
    match ranking {
        Ranking::RowNumber => "ROW_NUMBER()",
        Ranking::Rank => "RANK()",
        Ranking::DenseRank => "DENSE_RANK()",
    }
}

pub(super) fn over_text(call: &OverCall, columns: &[Field]) -> String {
    match call {
        OverCall::Rank(ranking) => ranking_text(*ranking).to_owned(),
        OverCall::PercentRank => "PERCENT_RANK()".to_owned(),
        OverCall::CumeDist => "CUME_DIST()".to_owned(),
        OverCall::Ntile(tiles) => format!("NTILE({tiles})"),
        OverCall::Shift { value, offset, default } => {
            let (name, offset) = match offset.as_literal().and_then(Value::as_i64) {
                Some(back @ ..0) => ("LAG", back.unsigned_abs().to_string()),
                _ => ("LEAD", offset.display(columns)),
            };
            format!("{name}({}, {offset}, {})", value.display(columns), default.display(columns))
        }
        OverCall::Nth { value, nth, frame } => {
            let value = value.display(columns);
            let call = match nth {
                1 => format!("FIRST_VALUE({value})"),
                -1 => format!("LAST_VALUE({value})"),
                _ => format!("NTH_VALUE({value}, {nth})"),
            };
            format!("{call} {}", frame_text(frame))
        }
        OverCall::Aggregate { call, frame } => format!("{} {}", aggregate_text(call, columns), frame_text(frame)),
    }
}

fn frame_text(frame: &Frame) -> String {
    match frame {
        Frame::Rows { start, end } => format!("ROWS from {} to {}", bound(start, "the first"), bound(end, "the last")),
        Frame::Groups { start, end } => {
            format!("GROUPS from {} to {}", bound(start, "the first"), bound(end, "the last"))
        }
        Frame::Range { start, end } => {
            format!("RANGE from {} to {}", bound(start, "the first"), bound(end, "the last"))
        }
    }
}

fn bound(distance: &Option<impl ToString>, unbounded: &str) -> String {
    let Some(distance) = distance else { return unbounded.to_owned() };
    let distance = distance.to_string();
    match distance.strip_prefix('-') {
        Some(back) => format!("{back} before"),
        None if distance == "0" => "the current row".to_owned(),
        None => format!("{distance} after"),
    }
}
