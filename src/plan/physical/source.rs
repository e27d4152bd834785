//! The physical plan of a source.

use std::collections::BTreeMap;

use super::{Operator, OperatorKind, PhysicalPlan, TableLayout};
use crate::expr::Expr;
use crate::plan::scalar::{all_of, any_of, is_free, renumbered};
use crate::plan::{Relation, RelationId};

/// With more different filters than this on one table, testing them all costs more than it is likely to save.
const MAX_FILTERS: usize = 8;

/// A stream is its records. A table has a machine that turns them into changes, and that holds the `kept` columns.
pub(in crate::plan) fn source_plan(source: &Relation, kept: Vec<usize>, is_durable: bool) -> PhysicalPlan {
    let mut plan = PhysicalPlan::default();
    let records = OperatorKind::Records { kept: kept.clone() };
    let mut records = plan.push(Operator::new(records, Vec::new(), source.columns.as_slice().into(), true));
    if source.is_stream() {
        return plan;
    }

    if source.has_unique() {
        let kind = OperatorKind::Unique { constraints: source.constraints().unique.clone() };
        let guard = Operator::new(kind, vec![records], source.columns.as_slice().into(), true);
        records = plan.push(Operator { by_step: true, ..guard });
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

impl PhysicalPlan {
    /// A keyed table's plan, made to keep only the rows that pass a test.
    pub(crate) fn sifted(mut self, predicate: Expr) -> Self {
        let sift = Operator::new(OperatorKind::Sift { predicate }, vec![0], self.operators[0].columns.clone(), true);
        self.operators[1].inputs = vec![1];
        self.operators.insert(1, sift);
        self
    }

    /// Each use of a relation's rows, with a test that it puts them all to first, if there is one.
    fn uses(&self) -> impl Iterator<Item = (RelationId, Option<Expr>)> {
        let edges = self.operators.iter().flat_map(|user| user.inputs.iter().map(move |&input| (input, Some(user))));
        edges.chain([(self.output_id(), None)]).filter_map(|(input, user)| {
            let OperatorKind::Read { relation, columns } = &self.operators[input].kind else { return None };
            let terms = match user.map(|user| &user.kind) {
                Some(OperatorKind::Filter { predicate }) => predicate.conjuncts(),
                _ => Vec::new(),
            };
            let terms = terms.into_iter().filter(|term| is_free(term));
            Some((*relation, all_of(terms.map(|term| renumbered(term.clone(), |column| columns[column])).collect())))
        })
    }
}

/// For each relation that these plans all filter, a test that passes every row which any of them wants.
pub(crate) fn wanted_rows<'a>(plans: impl Iterator<Item = &'a PhysicalPlan>) -> BTreeMap<RelationId, Expr> {
    let mut filters: BTreeMap<RelationId, Option<Vec<Expr>>> = BTreeMap::new();
    for (relation, filter) in plans.flat_map(PhysicalPlan::uses) {
        let known = filters.entry(relation).or_insert(Some(Vec::new()));
        match (known.as_mut(), filter) {
            (Some(known), Some(filter)) if known.contains(&filter) => {}
            (Some(known), Some(filter)) if known.len() < MAX_FILTERS => known.push(filter),
            _ => *known = None,
        }
    }
    filters.into_iter().filter_map(|(relation, filters)| Some((relation, any_of(filters?)?))).collect()
}
