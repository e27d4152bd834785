//! Drops the columns and calls that nothing reads, so that operators hold only what they need.
//!
//! The columns that remain keep their order, because ties are broken by it.

use crate::expr::Expr;
use crate::plan::scalar::{Columns, columns_in, renumber};
use crate::plan::{Aggregate, Frame, Join, JoinKind, JoinTiming, Node, Over, OverCall, Plan, Ranking, Relations, TopN};
use crate::value::Field;

pub(super) fn prune(plan: Plan, relations: &dyn Relations) -> Plan {
    let all = (0..plan.width()).collect();
    Pruner { relations }.exactly(plan, &all)
}

/// The original positions of the columns that a pruned plan still has.
struct Kept(Vec<usize>);

impl Kept {
    fn of(columns: &Columns) -> Self {
        Self(columns.iter().copied().collect())
    }

    /// Where an original column is now.
    fn position(&self, column: usize) -> usize {
        self.0.partition_point(|&earlier| earlier < column)
    }

    fn and(mut self, more: impl IntoIterator<Item = usize>) -> Self {
        self.0.extend(more);
        self
    }

    fn renumber<'a>(&self, expressions: impl IntoIterator<Item = &'a mut Expr>) {
        for expr in expressions {
            renumber(expr, |column| self.position(column));
        }
    }
}

/// Keeps the items whose columns are needed, and returns those columns. The first item's column is `first`.
fn retain_needed<T>(items: &mut Vec<T>, first: usize, needed: &Columns) -> Vec<usize> {
    let kept = needed.range(first..first + items.len()).copied().collect();
    let mut columns = first..;
    items.retain(|_| columns.next().is_some_and(|column| needed.contains(&column)));
    kept
}

/// The columns that a node reads of its one input, with those needed among the first `passed`, which it passes on.
fn read_by(node: &Node, needed: &Columns, passed: usize) -> Columns {
    let mut read = columns_in(node.expressions());
    read.extend(needed.range(..passed));
    read
}

struct Pruner<'a> {
    relations: &'a dyn Relations,
}

impl Pruner<'_> {
    /// The plan with the needed columns and no other.
    fn exactly(&self, plan: Plan, needed: &Columns) -> Plan {
        let (plan, kept) = self.at_least(plan, needed);
        plan.select(needed.iter().map(|&column| kept.position(column)))
    }

    /// The plan with the needed columns, and any others that it would take a projection to drop.
    fn at_least(&self, mut plan: Plan, needed: &Columns) -> (Plan, Kept) {
        let width = plan.width();
        let passed = plan.inputs().first().map_or(0, |input| input.width());
        let adds_nothing = needed.range(passed..).next().is_none();
        let kept = match &mut *plan.node {
            Node::Over(Over { input, .. }) if adds_nothing => return self.at_least(input.take(), needed),
            Node::Join(Join { left, kind: JoinKind::Mark, .. }) if adds_nothing => {
                return self.at_least(left.take(), needed);
            }
            Node::Get { columns, .. } => Kept(retain_needed(columns, 0, needed)),
            Node::Values { rows } => {
                for row in rows {
                    retain_needed(row, 0, needed);
                }
                Kept::of(needed)
            }
            Node::Union { inputs } => {
                for input in inputs {
                    *input = self.exactly(input.take(), needed);
                }
                Kept::of(needed)
            }
            Node::Join(join) => return self.prune_join(join, needed, &plan.columns),
            node @ (Node::Project { .. } | Node::Aggregate(_)) => self.prune_computed(node, needed),
            node @ (Node::Filter { .. } | Node::Collect { .. } | Node::Explode { .. } | Node::AssignWindows { .. }) => {
                self.prune_stateless(node, needed, passed).and(passed..width)
            }
            node @ (Node::TopN(_) | Node::Over(_)) => self.prune_ordered(node, needed, passed),
            // The rest compare whole rows.
            _ => return (plan.map_inputs(|input| prune(input, self.relations)), Kept((0..width).collect())),
        };
        plan.columns = kept.0.iter().map(|&column| plan.columns[column].clone()).collect();
        (plan, kept)
    }

    fn narrow_input(&self, node: &mut Node, read: &Columns) -> Kept {
        let input = node.inputs_mut().swap_remove(0);
        let (narrowed, kept) = self.at_least(input.take(), read);
        *input = narrowed;
        kept.renumber(node.expressions_mut());
        kept
    }

    fn prune_computed(&self, node: &mut Node, needed: &Columns) -> Kept {
        let kept = match node {
            Node::Aggregate(aggregate) => prune_calls(aggregate, needed),
            Node::Project { expressions, .. } => retain_needed(expressions, 0, needed),
            _ => Vec::new(),
        };
        self.narrow_input(node, &read_by(node, needed, 0));
        Kept(kept)
    }

    fn prune_stateless(&self, node: &mut Node, needed: &Columns, passed: usize) -> Kept {
        let kept = self.narrow_input(node, &read_by(node, needed, passed));
        if let Node::Explode { index, .. } = node {
            *index = index.filter(|index| needed.contains(index)).map(|index| kept.position(index));
        }
        kept
    }

    fn prune_ordered(&self, node: &mut Node, needed: &Columns, passed: usize) -> Kept {
        let (added, sees_ties) = match node {
            Node::Over(over) => (retain_needed(&mut over.calls, passed, needed), over.calls.iter().any(sees_ties)),
            Node::TopN(top) => {
                // Other rankings stay even if they are not read, because they decide which ties are kept.
                if top.ranking == Some(Ranking::RowNumber) && !needed.contains(&passed) {
                    top.ranking = None;
                }
                let added = if top.ranking.is_some() { vec![passed] } else { Vec::new() };
                (added, matches!(top.ranking, None | Some(Ranking::RowNumber)))
            }
            _ => (Vec::new(), false),
        };
        let mut read = read_by(node, needed, passed);
        if let Node::Over(Over { input, partition: group, order, .. }) | Node::TopN(TopN { input, group, order, .. }) =
            node
        {
            if sees_ties {
                self.add_tie_breakers(&mut read, input, group.iter().chain(order.iter().map(|(expr, _)| expr)));
            }
            *input = self.exactly(input.take(), &read);
        }
        let kept = Kept::of(&read);
        kept.renumber(node.expressions_mut());
        kept.and(added)
    }

    /// Rows that agree on `sorted_by` are ordered by their columns. Those after the last that is read cannot change
    /// what is seen, and nor can those after a key.
    fn add_tie_breakers<'a>(&self, read: &mut Columns, input: &Plan, sorted_by: impl Iterator<Item = &'a Expr>) {
        let sorted_by: Columns = sorted_by.filter_map(Expr::as_column).collect();
        let end = |columns: &Columns| columns.difference(&sorted_by).last().map_or(0, |last| last + 1);
        let key_end = input.key(self.relations).map_or(usize::MAX, |key| end(&key.into_iter().collect()));
        read.extend(0..end(read).min(key_end));
    }

    fn prune_join(&self, join: &mut Join, needed: &Columns, fields: &[Field]) -> (Plan, Kept) {
        let width = join.left.width();
        // The columns of the sides. After them come those that the join adds itself, such as a mark.
        let shown = if join.kind.shows_right() { width + join.right.width() } else { width };

        // Finds what is read of each side.
        let mut left_read = columns_in(&join.condition);
        left_read.extend(needed.range(..shown));
        let mut right_read: Columns = left_read.split_off(&width).into_iter().map(|column| column - width).collect();
        if let JoinTiming::AsOf { right_time, .. } = &join.timing {
            let sorted_by = join.keys.iter().map(|key| &key.right).chain([right_time]);
            self.add_tie_breakers(&mut right_read, &join.right, sorted_by);
        }

        // Narrows the sides to that.
        let (mut left, mut right) = (join.left.take(), join.right.take());
        let (of_left, of_right): (Vec<&mut Expr>, Vec<&mut Expr>) = join.paired_expressions_mut().unzip();
        let left_kept = self.prune_side(&mut left, left_read, of_left);
        let right_kept = self.prune_side(&mut right, right_read, of_right);
        let new_width = left.width();
        if let Some(condition) = &mut join.condition {
            renumber(condition, |column| match column.checked_sub(width) {
                Some(column) => new_width + right_kept.position(column),
                None => left_kept.position(column),
            });
        }
        let joined = Plan::new(Node::Join(Join { left, right, ..join.clone() }));

        // Leaves out the keys and times that the sides now compute.
        let mut positions: Vec<usize> = (0..left_kept.0.len()).collect();
        let mut kept = left_kept;
        if join.kind.shows_right() {
            positions.extend(new_width..new_width + right_kept.0.len());
            kept = kept.and(right_kept.0.into_iter().map(|column| column + width));
        }
        let added = fields.len() - shown;
        positions.extend(joined.width() - added..joined.width());
        kept = kept.and(shown..fields.len());

        let names = kept.0.iter().map(|&column| &fields[column].name);
        (joined.select(positions).named(names), kept)
    }

    /// Narrows a join's side to the columns that are read, and its keys and time, which become bare columns.
    fn prune_side(&self, side: &mut Plan, mut read: Columns, expressions: Vec<&mut Expr>) -> Kept {
        read.extend(expressions.iter().filter_map(|expr| expr.as_column()));
        let kept = Kept::of(&read);
        let mut columns: Vec<Expr> = read.iter().map(|&column| side.column(column)).collect();
        for expr in expressions {
            let position = columns.iter().position(|column| column == expr).unwrap_or_else(|| {
                columns.push(expr.clone());
                columns.len() - 1
            });
            *expr = Expr::column(position, expr.data_type.clone());
        }
        let all = (0..columns.len()).collect();
        *side = self.exactly(side.take().project(columns), &all);
        kept
    }
}

/// An aggregate with no groups keeps one call, so that its row has a column.
fn prune_calls(aggregate: &mut Aggregate, needed: &Columns) -> Vec<usize> {
    let keys = aggregate.key_width();
    let first = Columns::from([0]);
    let needed = if keys == 0 && needed.is_empty() { &first } else { needed };
    (0..keys).chain(retain_needed(&mut aggregate.calls, keys, needed)).collect()
}

/// Whether the result can differ between rows that tie.
fn sees_ties(call: &OverCall) -> bool {
    match call {
        OverCall::Rank(ranking) => *ranking == Ranking::RowNumber,
        OverCall::PercentRank | OverCall::CumeDist => false,
        OverCall::Aggregate { call, frame } => matches!(frame, Frame::Rows { .. }) || call.follows_event_order(),
        OverCall::Ntile(_) | OverCall::Shift { .. } | OverCall::Nth { .. } => true,
    }
}
