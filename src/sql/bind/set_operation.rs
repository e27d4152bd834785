//! `UNION`, `INTERSECT` and `EXCEPT`.

use super::Binder;
use super::equality::{distinct_by_value, has_loose_equality, set_operation_by_value};
use super::output::Output;
use crate::error::{ErrorKind, Result};
use crate::expr::common_type;
use crate::plan::{Node, Plan};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::SetStep;
use crate::value::DataType;
use crate::wording::count;

impl<'a> Binder<'a> {
    pub(super) fn set_operations(&mut self, mut result: Output, steps: &'a [SetStep]) -> Result<Output> {
        // A run of unions is one operator, however long.
        for run in steps.chunk_by(|a, b| a.operator.is_none() && b.operator.is_none() && a.all == b.all) {
            let mut types: Vec<DataType> = result.columns().iter().map(|field| field.data_type.clone()).collect();
            let mut inputs = vec![result];
            for step in run {
                let input = self.body(&step.body, step.span)?;
                self.widen(&mut types, &input, step.span)?;
                inputs.push(input);
            }
            result = self.combine(inputs, &types, &run[0])?;
        }
        Ok(result)
    }

    fn widen(&self, types: &mut [DataType], input: &Output, span: Span) -> Result<()> {
        self.check_same_width(types.len(), input, span)?;
        for (known, field) in types.iter_mut().zip(input.columns()) {
            *known = common_type(known, &field.data_type).ok_or_else(|| {
                let message = format!("{} is {} on the right, and {known} on the left", field.name, field.data_type);
                self.error(ErrorKind::Type, span, message).with_hint("add a CAST")
            })?;
        }
        Ok(())
    }

    pub(super) fn check_same_width(&self, left: usize, right: &Output, span: Span) -> Result<()> {
        if left == right.visible {
            return Ok(());
        }
        let message =
            format!("the left side has {}, and the right has {}", count(left as u64, "column"), right.visible);
        Err(self.invalid(span, message))
    }

    fn combine(&self, inputs: Vec<Output>, types: &[DataType], step: &SetStep) -> Result<Output> {
        let is_stream = step.operator.is_none() && step.all && inputs.iter().all(|input| input.plan.is_stream());
        let shares_key = inputs.iter().all(|input| input.topic_key == inputs[0].topic_key);
        let topic_key = if is_stream && shares_key { inputs[0].topic_key.clone() } else { None };
        let mut plans = Vec::new();
        for input in inputs {
            let plan = if is_stream { input.plan } else { input.into_table().plan };
            plans.push(cast_columns(plan, types)?);
        }
        let plan = match step.operator {
            Some(operator) => {
                // Only unions come in runs, so there are two inputs.
                let right = plans.remove(1);
                let left = plans.remove(0);
                match (has_loose_equality(&left), step.all) {
                    (false, all) => Plan::new(Node::SetOperation { left, right, operator, all }),
                    (true, false) => set_operation_by_value(left, right, operator)?,
                    (true, true) => {
                        return Err(self.unsupported(step.span, "INTERSECT ALL or EXCEPT ALL of INTERVAL or JSONB"));
                    }
                }
            }
            None if step.all => Plan::union(plans),
            None => distinct_by_value(Plan::union(plans))?,
        };
        self.check_height(&plan, step.span)?;
        Ok(Output { topic_key, ..Output::new(plan, types.len()) })
    }
}

/// Gives the first columns these types. All keep their names.
pub(super) fn cast_columns(plan: Plan, types: &[DataType]) -> Result<Plan> {
    if plan.types().starts_with(types) {
        return Ok(plan);
    }
    let cast = |column: usize| plan.column(column).cast(types.get(column).unwrap_or(&plan.columns[column].data_type));
    let expressions = (0..plan.width()).map(cast).collect::<Result<_>>()?;
    let columns = plan.columns.clone();
    Ok(plan.project(expressions).named(columns.iter().map(|column| &column.name)))
}
