//! From a bound plan to a physical one.

use super::physical::{self, Lowering};
use super::{Options, PhysicalPlan, Plan, Relation, Relations, optimize, with_stack_for};
use crate::Result;
use crate::expr::Functions;

/// The rewrites that a right answer does not need. They change what a view keeps, so a stored format that has no
/// plans of its own must be planned with just those that it had.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rewrites {
    /// Equal subplans of a view run once.
    pub(crate) share_subplans: bool,
    /// The live values of `MIN`, `MAX` and `DISTINCT` are spread over the workers by value.
    pub(crate) spread_aggregates: bool,
}

impl Default for Rewrites {
    fn default() -> Self {
        Self { share_subplans: true, spread_aggregates: true }
    }
}

/// Makes physical plans.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Planner {
    /// Whether what cannot be recomputed must be saved in checkpoints.
    pub(crate) is_durable: bool,
    pub(crate) rewrites: Rewrites,
}

impl Planner {
    pub(crate) fn view(
        self,
        bound: &Plan,
        options: Options,
        relations: &dyn Relations,
        functions: &Functions,
    ) -> Result<PhysicalPlan> {
        let optimized = optimize(bound.clone(), relations, functions, options)?;
        with_stack_for(optimized.depth(), || {
            let mut lowered = Lowering::of(&optimized, self.is_durable, self.rewrites);
            physical::describe_inputs(&mut lowered, &optimized, relations);
            lowered.plan
        })
    }

    /// For a source of which only the `kept` columns are wanted.
    pub(crate) fn source(self, source: &Relation, kept: Vec<usize>) -> PhysicalPlan {
        physical::source_plan(source, kept, self.is_durable)
    }

    /// For an optimised plan that runs once. The caller has a stack that is deep enough for it.
    pub(crate) fn pull_query(optimized: &Plan) -> PhysicalPlan {
        Lowering::of(optimized, false, Rewrites::default()).plan
    }
}
