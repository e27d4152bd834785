//! Aggregate functions.
//!
//! Each is a [`Fold`]: a state that takes packed inputs, can be saved as packed values and merged from them, and
//! gives a result. Saved states are what workers exchange after combining, and what checkpoints hold.

mod added;
mod bits;
mod call;
mod definitions;
mod documents;
mod extreme;
mod fold;
mod intervals;
mod missing;
mod moments;
mod multiset;
mod ordered;
mod quantile;
mod ranked;
mod recipe;
mod sorted;
mod sum;
mod tally;

pub(super) use added::{invertible_recipe, multiset_recipe};
pub(crate) use call::{AggregateCall, AggregateFunction, Strategy};
pub(super) use definitions::{collections, statistics, totals};
pub(crate) use fold::Accumulators;
use fold::Fold;
pub(super) use recipe::Recipe;
pub(crate) use recipe::Upkeep;
