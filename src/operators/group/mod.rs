//! Machines that keep something current for each group: an aggregate, or its first rows.

mod aggregator;
mod extreme;
mod groups;
mod reduce;
mod top;

pub(crate) use aggregator::{Aggregator, SaveAggregator, SaveOutput, state_of};
pub(crate) use extreme::Extreme;
pub(crate) use groups::{FrozenGroup, Groups, Inputs};
pub(crate) use reduce::Reduce;
pub(crate) use top::{Ranks, Top};
