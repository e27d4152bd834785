//! One line for each relation and operator, in terms of names.

use super::columns::{Columns, Inputs};
use crate::expr::Expr;
use crate::plan::physical::{Aggregate, AggregateMachine, Join, JoinMachine, Operator, OperatorKind, TopN};
use crate::plan::text::{list, order_text};
use crate::plan::{JoinKey, JoinKind, Relation, SetOperator, Window, WindowShape};
use crate::value::{DataType, Field};
use crate::wording::{count, duration_text};

/// A relation's name, kind and key.
pub(super) fn heading(relation: &Relation) -> String {
    let kind = match (relation.is_stream(), relation.key.as_deref()) {
        (true, None | Some([])) => "stream".to_owned(),
        (true, Some(key)) => format!("stream, key ({})", names(&relation.columns, key)),
        (false, None) => "table, no key".to_owned(),
        (false, Some([])) => "table, at most one row".to_owned(),
        (false, Some(key)) => format!("table, key ({})", names(&relation.columns, key)),
    };
    printable(&format!("{}: {kind}", relation.name))
}

/// Keeps names and literals from moving the cursor.
pub(super) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub(super) fn title(operator: &Operator, inputs: &Inputs<'_>, columns: &Columns) -> String {
    action(operator, inputs, &columns.definitions) + &clause("; ", &columns.renamed.join(", "))
}

/// `definitions` says what each of the operator's columns holds.
fn action(operator: &Operator, inputs: &Inputs<'_>, definitions: &[String]) -> String {
    let input = inputs.first();
    let all_columns = definitions.join(", ");
    let added_columns = || definitions[input.len()..].join(", ");
    let all = |all: bool| if all { " all" } else { "" };
    match &operator.kind {
        OperatorKind::Records { kept } => format!("Records ({})", names(&operator.columns, kept)),
        OperatorKind::Upsert { layout, version } => {
            let version = clause(", if no older by ", &names(input, version.as_slice()));
            format!("Upsert by ({}){version}", names(input, &layout.key))
        }
        OperatorKind::Sift { predicate } => format!("Keep only the rows where {}", predicate.display(input)),
        OperatorKind::Unique { constraints } => {
            let keys: Vec<_> =
                constraints.iter().map(|unique| format!("({})", names(input, &unique.columns))).collect();
            format!("Refuse duplicates of {}", keys.join(", "))
        }
        OperatorKind::CountCopies { .. } => "Count copies".to_owned(),
        OperatorKind::Read { columns, .. } => {
            let kind = if operator.is_stream { "stream" } else { "table" };
            let (relation, alias) = inputs.read.as_ref().expect("the outline looks up what is read");
            format!("Read {kind} {alias} ({})", names(&relation.columns, columns))
        }
        OperatorKind::Values { rows } => format!("Values ({all_columns}): {}", count(rows.len() as u64, "row")),
        OperatorKind::Project { expressions } if expressions.is_empty() => "Project no columns".to_owned(),
        OperatorKind::Project { .. } => format!("Project {all_columns}"),
        OperatorKind::Filter { predicate } => format!("Filter {}", predicate.display(input)),
        OperatorKind::Clock(test) => {
            let sides = vec![test.value.clone(), test.bound.clone()];
            let comparison = Expr::call(test.comparison.clone(), sides, DataType::Boolean).display(input);
            if test.filters {
                format!("Temporal filter {comparison}")
            } else {
                format!("Temporal test {comparison} AS {}", added_columns())
            }
        }
        OperatorKind::Explode { .. } => format!("Add a row for each value of {}", added_columns()),
        OperatorKind::Union => format!("Union all ({all_columns})"),
        OperatorKind::Collect => "Collect events as rows".to_owned(),
        OperatorKind::History => "Keep the history of events".to_owned(),
        OperatorKind::Changelog { key, .. } => format!("Changelog by ({})", names(input, key)),
        OperatorKind::Distinct => "Distinct".to_owned(),
        OperatorKind::SetOperation { operator: SetOperator::Intersect, all: keeps } => {
            format!("Intersect{}", all(*keeps))
        }
        OperatorKind::SetOperation { operator: SetOperator::Except, all: keeps } => format!("Except{}", all(*keeps)),
        OperatorKind::Join(join) => join_title(join, input, &inputs.shown[1]),
        OperatorKind::AssignWindows { time, window } => {
            format!("Assign {} by {}", window_text(window), time.display(input))
        }
        OperatorKind::Aggregate(aggregate) => aggregate_title(aggregate, input, definitions),
        OperatorKind::TopN(top) => top_title(top, input) + &clause(": ", &added_columns()),
        OperatorKind::Over(over) => {
            let partition = clause(" for each ", &list(&over.partition, input));
            let order = clause(" ordered by ", &order_text(&over.order, input));
            format!("Window functions{partition}{order}")
        }
        OperatorKind::Recursive { all: keeps } => format!("Recursive union{} ({all_columns})", all(*keeps)),
        OperatorKind::RowsSoFar => format!("Rows so far ({all_columns})"),
    }
}

fn aggregate_title(aggregate: &Aggregate, input: &[Field], definitions: &[String]) -> String {
    let mut title = format!("Aggregate{}", clause(" by ", &definitions[..aggregate.group.len()].join(", ")));
    if let AggregateMachine::Sessions { windowing, .. } = &aggregate.machine {
        title += &format!(" in {} by {}", window_text(&windowing.window), windowing.time.display(input));
    }
    if aggregate.machine.windowing().is_some_and(|windowing| windowing.emit_final) {
        title += ", emit final";
    }
    title
}

fn join_title(join: &Join, left: &[Field], right: &[Field]) -> String {
    let (form, timing) = match &join.machine {
        JoinMachine::Hash | JoinMachine::Conditional | JoinMachine::Extreme | JoinMachine::Iterated => {
            ("join", String::new())
        }
        JoinMachine::Lookup => ("lookup join", String::new()),
        JoinMachine::Interval(interval) => {
            let bounds =
                format!("{} before to {} after", duration_text(interval.before), duration_text(interval.after));
            let left_time = interval.left_time.display(left);
            let right_time = interval.right_time.display(right);
            ("interval join", format!(", {right_time} from {bounds} {left_time}{}", option("grace", interval.grace)))
        }
        JoinMachine::AsOf { left_time, right_time, strict, forward } => {
            let (nearest, comparison) = if *forward { ("oldest", ">") } else { ("newest", "<") };
            let comparison = format!("{comparison}{}", if *strict { "" } else { "=" });
            (
                "as-of join",
                format!(", {nearest} {} {comparison} {}", right_time.display(right), left_time.display(left)),
            )
        }
    };
    let kind = match join.kind {
        JoinKind::Inner if join.keys.is_empty() && join.bounds.is_empty() && form == "join" => "Cross",
        JoinKind::Inner => "Inner",
        JoinKind::Left => "Left",
        JoinKind::Right => "Right",
        JoinKind::Full => "Full",
        JoinKind::Semi => "Semi",
        JoinKind::Anti => "Anti",
        JoinKind::Mark => "Mark",
    };
    let equality = |key: &JoinKey| {
        let equals = if key.nulls_match { "IS NOT DISTINCT FROM" } else { "=" };
        format!("{} {equals} {}", key.left.display(left), key.right.display(right))
    };
    let equalities: Vec<String> = join.keys.iter().map(equality).collect();
    let keys = clause(" on ", &equalities.join(" AND "));
    let condition = clause(" where ", &list(join.condition(), &[left, right].concat()));
    format!("{kind} {form}{keys}{condition}{timing}")
}

fn top_title(top: &TopN, input: &[Field]) -> String {
    let limit = top.limit.map_or("all".to_owned(), |limit| limit.to_string());
    let offset = if top.offset > 0 { format!(" after {}", top.offset) } else { String::new() };
    let group = clause(" for each ", &list(&top.group, input));
    let order = clause(" ordered by ", &order_text(&top.order, input));
    format!("Top {limit}{offset}{group}{order}")
}

fn window_text(window: &Window) -> String {
    let shape = match &window.shape {
        WindowShape::Session { gap } => format!("sessions (gap {}", duration_text(*gap)),
        WindowShape::Hopping { size, advance, time_zone } => {
            let (name, advance) = if size == advance { ("tumbling", None) } else { ("hopping", Some(*advance)) };
            let zone = clause(", time zone ", time_zone.as_deref().unwrap_or_default());
            format!("{name} windows (size {}{}{zone}", duration_text(*size), option("advance", advance))
        }
    };
    format!("{shape}{}{})", option("grace", window.grace), option("retention", window.retention))
}

fn names(fields: &[Field], columns: &[usize]) -> String {
    let names: Vec<&str> = columns.iter().map(|&column| fields[column].name.as_str()).collect();
    names.join(", ")
}

/// Some text after its prefix, or nothing if there is no text.
fn clause(prefix: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{prefix}{text}") }
}

fn option(name: &str, millis: Option<i64>) -> String {
    millis.map_or_else(String::new, |millis| format!(", {name} {}", duration_text(millis)))
}
