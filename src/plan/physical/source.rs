//! The physical plan of a source.

use super::{Operator, OperatorKind, PhysicalPlan, TableLayout};
use crate::plan::Relation;

/// A stream is its records. A table has a machine that turns them into changes, and that holds the `kept` columns.
pub(in crate::plan) fn source_plan(source: &Relation, kept: Vec<usize>, is_durable: bool) -> PhysicalPlan {
    let mut plan = PhysicalPlan::default();
    let records = OperatorKind::Records { kept: kept.clone() };
    let records = plan.push(Operator::new(records, Vec::new(), source.columns.as_slice().into(), true));
    if source.is_stream() {
        return plan;
    }

    let kind = match &source.key {
        Some(key) => {
            let value = kept.iter().copied().filter(|column| !key.contains(column)).collect();
            let version = source.version();
            OperatorKind::Upsert { layout: TableLayout { key: key.clone(), value, kept }, version }
        }
        None => {
            let whole_row = (0..source.visible).collect();
            OperatorKind::CountCopies { layout: TableLayout { key: whole_row, value: Vec::new(), kept } }
        }
    };
    let mut table = Operator::new(kind, vec![records], source.columns.as_slice().into(), false);
    // The order of records matters.
    table.by_step = true;
    table.saved = is_durable.then_some(0);
    plan.push(table);
    plan
}
