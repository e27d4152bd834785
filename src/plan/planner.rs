//! From a bound plan to a physical one.

use super::optimize::{Options, check_clock};
use super::physical::{self, Lowering};
use super::{PhysicalPlan, Plan, Relation, RelationId, Relations, Rewrites, optimize, with_stack_for};
use crate::Result;
use crate::expr::Functions;

/// Makes physical plans.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Planner {
    /// Whether what cannot be recomputed must be saved, for a checkpoint or for the view that replaces this one.
    pub(crate) is_durable: bool,
    pub(crate) rewrites: Rewrites,
    pub(crate) strategies: Strategies,
}

/// Which views keep all their live values, though they need not.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Strategies {
    /// Those that have `STRATEGY='multiset'`.
    #[default]
    AsDeclared,
    Cheapest,
    MultisetIn(RelationId),
}

impl Planner {
    /// With `force_multiset`, every aggregate and top-N keeps all its live values.
    pub(crate) fn view(
        self,
        bound: &Plan,
        force_multiset: bool,
        relations: &dyn Relations,
        functions: &Functions,
    ) -> Result<PhysicalPlan> {
        // What a view has saved of its events must fit its next definition, whatever the sizes are by then.
        let use_sizes = self.rewrites.use_sizes && (!self.is_durable || bound.is_over_tables());
        let rewrites = Rewrites { use_sizes, ..self.rewrites };

        let options = Options { force_multiset, rewrites };
        let optimized = optimize(bound.clone(), relations, functions, options)?;
        with_stack_for(optimized.depth(), || {
            check_clock(&optimized)?;
            let mut lowered = Lowering::of_view(&optimized, self.is_durable, relations, rewrites);
            physical::describe_inputs(&mut lowered, &optimized, relations);
            Ok(lowered.plan)
        })?
    }

    /// For a source of which only the `kept` columns are wanted.
    pub(crate) fn source(self, source: &Relation, kept: Vec<usize>) -> PhysicalPlan {
        physical::source_plan(source, kept, self.is_durable)
    }

    /// For an optimised plan that runs once. The caller has a stack that is deep enough for it.
    pub(crate) fn pull_query(optimized: &Plan) -> PhysicalPlan {
        Lowering::of_query(optimized).plan
    }
}
