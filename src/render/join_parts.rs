//! What stands before and after the machine of any join.

use super::builder::{Builder, Setup};
use super::chunk::Chunk;
use super::join_side::{Hand, Layout, Packer, strict_keys};
use super::scalars::Scalars;
use crate::expr::Expr;
use crate::operators::Update;
use crate::operators::join::{Joined, Wanted};
use crate::plan::JoinKind;
use crate::plan::physical::{Join, JoinMachine, Operator};
use crate::value::{Batch, Column, DataType, Row, Values};

type Results = Vec<Update<(Row, Joined<Row, Row>)>>;

pub(super) struct JoinParts<'a, 'scope, 'plan> {
    pub(super) builder: &'a Builder<'scope, 'plan>,
    pub(super) operator: &'a Operator,
    pub(super) join: &'a Join,
}

impl JoinParts<'_, '_, '_> {
    pub(super) fn wanted(&self) -> Wanted {
        match self.join.kind {
            JoinKind::Inner => Wanted::pairs(false, false),
            JoinKind::Left => Wanted::pairs(true, false),
            JoinKind::Right => Wanted::pairs(false, true),
            JoinKind::Full => Wanted::pairs(true, true),
            JoinKind::Semi => Wanted { left_matched: true, ..Wanted::default() },
            JoinKind::Anti => Wanted { left_alone: true, ..Wanted::default() },
            JoinKind::Mark => Wanted { left_alone: true, left_matched: true, ..Wanted::default() },
        }
    }

    pub(super) fn packer(&self, hand: Hand) -> Packer {
        let keys = &self.join.keys;
        Packer {
            hand,
            layout: self.layout(hand),
            keys: self.builder.scalars(self.input(hand), keys.iter().map(|key| hand.key(key))),
            strict_keys: strict_keys(keys),
            keeps_unmatched: match hand {
                Hand::Left => self.wanted().left_alone,
                Hand::Right => self.wanted().right_alone,
            },
        }
    }

    /// Turns the machine's results into the operator's columns.
    pub(super) fn result_unpacker(&self) -> impl FnMut(Results) -> Vec<Chunk> + use<> {
        let unpacker = Unpacker {
            left: self.layout(Hand::Left),
            right: self.wanted().pairs.then(|| self.layout(Hand::Right)),
            marks: self.join.kind == JoinKind::Mark,
        };
        let finisher = self.finisher();
        move |results| finisher(unpacker.unpack(&results)).into_iter().collect()
    }

    /// Does what is left to do to some results. `None` if that leaves none.
    pub(super) fn finisher(&self) -> impl Fn(Chunk) -> Option<Chunk> + use<> {
        let filter = self.join.filter.as_ref().map(|filter| self.over_pairs(filter));
        let adds_step = matches!(self.join.machine, JoinMachine::Interval(_));
        let is_stream = self.operator.is_stream;
        let rounds = self.builder.context.rounds.clone();
        move |mut chunk| {
            // Restored histories meet again, but their pairs are no new events.
            if is_stream && let Some(silent) = rounds.at(*chunk.steps.first()?).and_then(|round| round.silent) {
                chunk = chunk.filter(|row| chunk.steps[row] != silent);
            }
            if let Some(filter) = &filter {
                chunk = filter.filter(&chunk);
            }
            if adds_step {
                chunk.batch.push_column(chunk.step_numbers());
            }
            (chunk.len() > 0).then_some(chunk)
        }
    }

    pub(super) fn setup(&self, name: &'static str) -> Setup {
        self.builder.setup(name, self.operator).keyed_by(self.join.keys.iter().map(|key| &key.left))
    }

    pub(super) fn input(&self, hand: Hand) -> &Operator {
        self.builder.plan.input(self.operator, hand as usize)
    }

    pub(super) fn layout(&self, hand: Hand) -> Layout {
        Layout::new(self.input(hand), &self.join.keys, hand)
    }

    /// An expression over the left columns and then the right.
    pub(super) fn over_pairs(&self, expr: &Expr) -> Scalars {
        let columns = Hand::BOTH.map(|hand| &self.input(hand).columns[..]).concat();
        Scalars::new([expr], self.builder.functions, self.builder.reporter(columns.into()))
    }
}

struct Unpacker {
    left: Layout,
    /// `None` if the right columns are not shown.
    right: Option<Layout>,
    /// Whether a last column says if the left row has a match.
    marks: bool,
}

impl Unpacker {
    fn unpack(&self, updates: &[Update<(Row, Joined<Row, Row>)>]) -> Chunk {
        let keys = self.left.unpack_keys(updates.iter().map(|((key, _), ..)| key));
        let results = updates.iter().map(|((_, joined), ..)| joined);
        let mut columns = self.left.unpack(&keys, results.clone().map(Joined::left));
        if let Some(right) = &self.right {
            columns.extend(right.unpack(&keys, results.clone().map(Joined::right)));
        }
        if self.marks {
            let marks = results.map(|result| matches!(result, Joined::LeftMatched(_))).collect();
            columns.push(Column::new(DataType::Boolean, Values::Boolean(marks), Vec::new()));
        }
        Chunk::of_updates(Batch::new(columns, updates.len()), updates)
    }
}
