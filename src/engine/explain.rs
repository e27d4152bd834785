//! Plans as text.

use super::stats::OperatorStats;
use crate::Result;
use crate::plan;
use crate::sql::{Catalog, Planned};
use crate::store::Rows;
use crate::value::{DataType, Field, Value};
use crate::wording::{count, size_text};

/// Each relation's plan, and then the live state of those of its `operators` that are given.
pub(crate) fn explain_text(relations: &[Planned], catalog: &Catalog, operators: &[OperatorStats]) -> Result<String> {
    let mut texts = Vec::new();
    for Planned { entry, plan, .. } in relations {
        let mut text = plan::explain(&entry.relation, plan, catalog)?;
        for operator in operators.iter().filter(|operator| operator.view == entry.relation.name) {
            text += &live_state(operator);
        }
        texts.push(text);
    }
    Ok(texts.join("\n"))
}

fn live_state(operator: &OperatorStats) -> String {
    let name = match &operator.strategy {
        Some(strategy) => format!("{} ({strategy})", operator.operator),
        None => operator.operator.clone(),
    };
    let work = format!(
        "took {} and gave {} in {:.1} ms",
        count(operator.rows_in, "row"),
        operator.rows_out,
        operator.micros as f64 / 1e3
    );
    if !operator.is_stateful {
        return format!("  now: {name} {work}\n");
    }
    let rows = count(operator.state_rows, "row");
    let [bytes, peak] = [operator.state_bytes, operator.peak_bytes].map(size_text);
    let mut text = format!("  now: {name} holds {rows} in {bytes}, and {peak} at its peak\n    {work}\n");
    if operator.disk_bytes > 0 || operator.disk_reads > 0 {
        let [memory, disk, read] =
            [operator.memory_bytes, operator.disk_bytes, operator.disk_read_bytes].map(size_text);
        let reads = count(operator.disk_reads, "read");
        text += &format!("    has {memory} in memory and {disk} on disk, and has taken {read} back in {reads}\n");
    }

    let groups: Vec<_> = operator.largest_groups.iter().map(|(key, rows)| format!("{key} has {rows}")).collect();
    if !groups.is_empty() {
        text += &format!("    largest groups: {}\n", groups.join("; "));
    }
    text
}

/// The dataflow, in Graphviz's language. A source is only a node.
pub(crate) fn explain_dot(relations: &[Planned], catalog: &Catalog) -> Result<String> {
    let mut shown = Vec::new();
    for Planned { entry, plan, .. } in relations {
        shown.push((&*entry.relation, if entry.is_source() { None } else { Some(&**plan) }));
    }
    plan::explain_dot(&shown, catalog)
}

pub(super) fn lines_as_rows(text: &str) -> Rows {
    let lines = text.lines().map(|line| vec![Value::from(line)]);
    Rows::from_values(plan_columns(), lines.collect())
}

pub(crate) fn plan_columns() -> Vec<Field> {
    vec![Field::new("plan", DataType::Varchar)]
}
