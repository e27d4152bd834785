//! What the planner may do beyond what a right answer needs.

/// Each changes what a view keeps, so a stored format that has no
/// plans of its own must be planned with just those that it had.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rewrites {
    /// Inner joins are made in the order that keeps the least, and not as they were written.
    pub(crate) order_joins: bool,
    /// Equal subplans of a view run once.
    pub(crate) share_subplans: bool,
    /// The live values of `MIN`, `MAX` and `DISTINCT` are spread over the workers by value.
    pub(crate) spread_aggregates: bool,
    /// An event keeps all its columns as far as a random function, whose value is derived from them.
    pub(crate) identify_events: bool,
    /// Joins on inequalities keep their rows in order, those on an `OR` of equalities are split, other conditions
    /// are tested a column at a time, and aggregates are joined last.
    pub(crate) narrow_joins: bool,
    /// A join on a source table's key looks rows up in the table, and keeps no copy of it.
    pub(crate) share_indexes: bool,
    /// Where the sizes of tables are known, they order joins, and an aggregate leaves out the groups that a join drops.
    pub(crate) use_sizes: bool,
    /// Every worker gets all of a join's small side, so that the other can be spread evenly.
    pub(crate) spread_joins: bool,
    /// Below a join in which both sides have many rows for a key, one side is aggregated first.
    pub(crate) aggregate_early: bool,
}

impl Default for Rewrites {
    fn default() -> Self {
        Self {
            order_joins: true,
            share_subplans: true,
            spread_aggregates: true,
            identify_events: true,
            narrow_joins: true,
            share_indexes: true,
            use_sizes: true,
            spread_joins: true,
            aggregate_early: true,
        }
    }
}
