//! Joins. Each takes both sides as one input, routed by the join key.

mod as_of;
mod candidates;
mod condition;
mod conditional;
mod extreme;
mod hash;
mod interval;
mod lookup;
mod sides;

pub(crate) use as_of::AsOfJoin;
pub(crate) use condition::Condition;
pub(crate) use conditional::ConditionalJoin;
pub(crate) use extreme::ExtremeJoin;
pub(crate) use hash::HashJoin;
pub(crate) use interval::{Bounds, Event, IntervalJoin};
pub(crate) use lookup::Lookup;
use serde::{Deserialize, Serialize};
pub(crate) use sides::Both;

use crate::runtime::{Diff, abort};
use crate::{Error, ErrorKind};

/// A row of one side.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Side<L, R> {
    Left(L),
    Right(R),
}

/// A row of a join's result.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Joined<L, R> {
    Pair(L, R),
    LeftAlone(L),
    RightAlone(R),
    /// A left row, once, however many matches it has.
    LeftMatched(L),
}

impl<L, R> Joined<L, R> {
    #[inline]
    pub(crate) fn left(&self) -> Option<&L> {
        match self {
            Self::Pair(left, _) | Self::LeftAlone(left) | Self::LeftMatched(left) => Some(left),
            Self::RightAlone(_) => None,
        }
    }

    #[inline]
    pub(crate) fn right(&self) -> Option<&R> {
        match self {
            Self::Pair(_, right) | Self::RightAlone(right) => Some(right),
            Self::LeftAlone(_) | Self::LeftMatched(_) => None,
        }
    }
}

/// Which kinds of [`Joined`] a join gives.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wanted {
    pub(crate) pairs: bool,
    pub(crate) left_alone: bool,
    pub(crate) right_alone: bool,
    pub(crate) left_matched: bool,
}

impl Wanted {
    /// An inner join, or an outer one that preserves these sides.
    pub(crate) fn pairs(left_alone: bool, right_alone: bool) -> Self {
        Self { pairs: true, left_alone, right_alone, left_matched: false }
    }

    /// What two rows that match give together.
    #[inline]
    fn pair<L: Clone, R: Clone>(self, left: &L, right: &R) -> Option<Joined<L, R>> {
        if self.pairs { Some(Joined::Pair(left.clone(), right.clone())) } else { None }
    }

    /// What a left row gives by itself.
    #[inline]
    pub(crate) fn left<L: Clone, R>(self, row: &L, is_matched: bool) -> Option<Joined<L, R>> {
        if is_matched && self.left_matched {
            Some(Joined::LeftMatched(row.clone()))
        } else if !is_matched && self.left_alone {
            Some(Joined::LeftAlone(row.clone()))
        } else {
            None
        }
    }

    /// What a row gives that has no match.
    #[inline]
    fn alone<L: Clone, R: Clone>(self, row: &Side<L, R>) -> Option<Joined<L, R>> {
        match row {
            Side::Left(left) => self.left(left, false),
            Side::Right(right) => self.right(right, false),
        }
    }

    /// What a right row gives by itself.
    #[inline]
    fn right<L, R: Clone>(self, row: &R, is_matched: bool) -> Option<Joined<L, R>> {
        if self.right_alone && !is_matched { Some(Joined::RightAlone(row.clone())) } else { None }
    }
}

/// The copies of a pair, from those of its rows. It aborts the dataflow if they overflow.
#[inline(always)]
pub(crate) fn pair_copies(left: Diff, right: Diff) -> Diff {
    #[cold]
    fn overflow() -> ! {
        abort(Error::new(ErrorKind::Limit, format!("a join gives more than {} copies of one row", Diff::MAX)))
    }
    left.checked_mul(right).unwrap_or_else(|| overflow())
}
