//! The columns of sources that a computed column comes from.

use std::collections::BTreeSet;

use super::{Definition, JoinKind, JoinTiming, Node, Plan, RelationId, Relations};
use crate::expr::Expr;

impl Plan {
    /// The times in sources that decide which rows its as-of joins match.
    pub(crate) fn as_of_times(&self, relations: &dyn Relations) -> Vec<(RelationId, usize)> {
        let mut search = Search { relations, pending: Vec::new(), reached: BTreeSet::new() };
        for plan in self.descendants() {
            if let Node::Join(join) = &*plan.node
                && let JoinTiming::AsOf { left_time, right_time, .. } = &join.timing
            {
                search.read_by(left_time, &join.left);
                search.read_by(right_time, &join.right);
            }
        }
        while let Some((plan, column)) = search.pending.pop() {
            search.step_down(plan, column);
        }
        let is_source = |id| matches!(relations.relation(id).definition, Definition::Source { .. });
        search.reached.into_iter().filter(|&(relation, _)| is_source(relation)).collect()
    }
}

struct Search<'a> {
    relations: &'a dyn Relations,
    pending: Vec<(&'a Plan, usize)>,
    reached: BTreeSet<(RelationId, usize)>,
}

impl<'a> Search<'a> {
    fn read_by(&mut self, expr: &Expr, input: &'a Plan) {
        let mut times = BTreeSet::new();
        expr.visit(&mut |part| times.extend(part.as_column().filter(|_| part.data_type.has_clock())));
        self.pending.extend(times.into_iter().map(|column| (input, column)));
    }

    fn step_down(&mut self, plan: &'a Plan, column: usize) {
        match &*plan.node {
            Node::Get { relation, columns } => {
                if self.reached.insert((*relation, columns[column]))
                    && let Definition::View(view) = &self.relations.relation(*relation).definition
                {
                    self.pending.push((view, columns[column]));
                }
            }
            Node::Project { input, expressions } => self.read_by(&expressions[column], input),
            Node::Aggregate(aggregate) => {
                if let Some(key) = aggregate.group.get(column) {
                    self.read_by(key, &aggregate.input);
                }
            }
            Node::Join(join) if column < join.left.width() => self.pending.push((&join.left, column)),
            Node::Join(join) if join.kind != JoinKind::Mark => self.pass_to(&join.right, column - join.left.width()),
            Node::Apply(apply) => self.pass_to(&apply.left, column),
            // Every other operator begins with the columns of its inputs.
            node => {
                for input in node.inputs() {
                    self.pass_to(input, column);
                }
            }
        }
    }

    fn pass_to(&mut self, input: &'a Plan, column: usize) {
        if input.columns.get(column).is_some_and(|field| field.data_type.has_clock()) {
            self.pending.push((input, column));
        }
    }
}
