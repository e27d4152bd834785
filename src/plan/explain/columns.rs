//! What each of an operator's columns holds, and what the operators above it call that.

use crate::plan::physical::{Operator, OperatorKind};
use crate::plan::text::{HAS_MATCH, aggregate_text, as_name, explode_text, over_text, ranking_text};
use crate::plan::{JoinKind, PhysicalPlan, Relation};
use crate::value::Field;

/// What an operator reads.
pub(super) struct Inputs<'a> {
    pub(super) plan: &'a PhysicalPlan,
    /// The columns of each input, as they are shown.
    pub(super) shown: Vec<Vec<Field>>,
    /// The relation that it reads, with its alias.
    pub(super) read: Option<(&'a Relation, String)>,
    /// Whether columns are shown with the alias of their relation.
    pub(super) qualifies: bool,
}

impl Inputs<'_> {
    pub(super) fn first(&self) -> &[Field] {
        self.shown.first().map_or(&[], Vec::as_slice)
    }
}

pub(super) struct Columns {
    pub(super) shown: Vec<Field>,
    /// What each holds, with its name if that says something else.
    pub(super) definitions: Vec<String>,
    /// `old AS new` for each that is passed on under another name.
    pub(super) renamed: Vec<String>,
}

/// A column that an operator only passes on.
struct Origin {
    name: String,
    shown: String,
}

impl Columns {
    pub(super) fn of(operator: &Operator, inputs: &Inputs<'_>) -> Self {
        let mut columns = Self { shown: operator.columns.to_vec(), definitions: Vec::new(), renamed: Vec::new() };
        for (column, field) in columns.shown.iter_mut().enumerate() {
            let definition = match (origin(operator, column, inputs), contents(operator, column, inputs.first())) {
                (Some(origin), contents) if origin.name == field.name => {
                    field.name = origin.shown;
                    contents.unwrap_or_else(|| field.name.clone())
                }
                // How the order of events is worked out is of no interest.
                _ if field.name.starts_with('$') => field.name.clone(),
                (_, Some(contents)) if is_named_after_contents(operator, column, inputs.plan) => contents,
                (_, Some(contents)) => format!("{contents} AS {}", field.name),
                (Some(origin), None) => {
                    columns.renamed.push(format!("{} AS {}", origin.shown, field.name));
                    origin.shown
                }
                (None, None) => field.name.clone(),
            };
            columns.definitions.push(definition);
        }
        columns
    }
}

fn origin(operator: &Operator, column: usize, inputs: &Inputs<'_>) -> Option<Origin> {
    let (input, column) = match &operator.kind {
        OperatorKind::Read { columns, .. } => {
            let (relation, alias) = inputs.read.as_ref()?;
            let name = relation.columns[columns[column]].name.clone();
            let shown = if inputs.qualifies { format!("{alias}.{name}") } else { name.clone() };
            return Some(Origin { name, shown });
        }
        OperatorKind::Project { expressions } => (0, expressions[column].as_column()?),
        OperatorKind::Aggregate(aggregate) => (0, aggregate.group.get(column)?.as_column()?),
        OperatorKind::Join(join) if join.kind.shows_right() && column >= inputs.first().len() => {
            (1, column - inputs.first().len())
        }
        OperatorKind::Union | OperatorKind::Recursive { .. } => return None,
        _ => (0, column),
    };
    let shown = inputs.shown.get(input)?.get(column)?.name.clone();
    Some(Origin { name: inputs.plan.input(operator, input).columns[column].name.clone(), shown })
}

/// What an operator computes for one of its columns, given the columns of its first input.
fn contents(operator: &Operator, column: usize, inputs: &[Field]) -> Option<String> {
    let added = column.checked_sub(inputs.len());
    Some(match &operator.kind {
        OperatorKind::Project { expressions } => expressions[column].display(inputs),
        OperatorKind::Aggregate(aggregate) => {
            match column.checked_sub(operator.columns.len() - aggregate.calls.len()) {
                Some(call) => aggregate_text(&aggregate.calls[call], inputs),
                None => aggregate.group.get(column)?.display(inputs),
            }
        }
        OperatorKind::Explode { calls, .. } => explode_text(&calls[added?], inputs),
        OperatorKind::Over(over) => over_text(&over.calls[added?], inputs),
        OperatorKind::TopN(top) if added.is_some() => ranking_text(top.ranking?).to_owned(),
        OperatorKind::Join(join) if join.kind == JoinKind::Mark && added.is_some() => HAS_MATCH.to_owned(),
        _ => return None,
    })
}

/// Whether a computed column has no name but the one that planning gave it.
fn is_named_after_contents(operator: &Operator, column: usize, plan: &PhysicalPlan) -> bool {
    let name = &operator.columns[column].name;
    let contents = contents(operator, column, &plan.input(operator, 0).columns);
    name.is_empty() || contents.is_some_and(|contents| as_name(&contents) == *name)
}
