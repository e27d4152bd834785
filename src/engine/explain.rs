//! Plans as text.

use std::sync::Arc;

use super::{OperatorStats, Rows, optimized};
use crate::Result;
use crate::plan::{self, Relation};
use crate::sql::{Catalog, Entry};
use crate::value::{DataType, Field, Value};
use crate::wording::size_text;

/// Each view's plan, and then the live state of those of its `operators` that are given.
pub(crate) fn explain_text(views: &[Arc<Entry>], catalog: &Catalog, operators: &[OperatorStats]) -> Result<String> {
    let explain = |entry: &Arc<Entry>| {
        let mut text = plan::explain(&*optimized(entry, catalog)?, catalog).trim_end().to_owned() + "\n";
        for operator in operators.iter().filter(|operator| operator.view == entry.relation.name) {
            let strategy = operator.strategy.as_ref().map(|strategy| format!(" ({strategy})")).unwrap_or_default();
            let (bytes, peak) = (size_text(operator.state_bytes), size_text(operator.peak_bytes));
            let (name, rows) = (&operator.operator, operator.state_rows);
            let plural = if rows == 1 { "" } else { "s" };
            text += &format!("  now: {name}{strategy} holds {rows} row{plural} in {bytes}, and {peak} at its peak\n");
            let groups: Vec<_> =
                operator.largest_groups.iter().map(|(key, rows)| format!("{key} has {rows}")).collect();
            if !groups.is_empty() {
                text += &format!("    largest groups: {}\n", groups.join("; "));
            }
        }
        Ok(text)
    };
    Ok(views.iter().map(explain).collect::<Result<Vec<_>>>()?.join("\n"))
}

/// The dataflow, in Graphviz's language.
pub(crate) fn explain_dot(relations: &[Arc<Entry>], catalog: &Catalog) -> Result<String> {
    let relations: Vec<Arc<Relation>> =
        relations.iter().map(|entry| optimized(entry, catalog)).collect::<Result<_>>()?;
    Ok(plan::explain_dot(&relations.iter().map(Arc::as_ref).collect::<Vec<_>>(), catalog))
}

pub(super) fn lines_as_rows(text: &str) -> Rows {
    let lines = text.lines().map(|line| vec![Value::from(line)]);
    Rows::from_values(plan_columns(), lines.collect())
}

pub(super) fn plan_columns() -> Vec<Field> {
    vec![Field::new("plan", DataType::Varchar)]
}
