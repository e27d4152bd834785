//! Joins of every kind and timing.

use super::builder::Builder;
use super::chunk::{Chunk, Chunks, pack_with};
use super::equijoin;
use super::join_parts::JoinParts;
use super::join_side::{Hand, SpanPacker};
use super::windows::with_times;
use crate::expr::Expr;
use crate::operators::join::{
    AsOfJoin, Both, Bounds, Condition, ConditionalJoin, Event, ExtremeJoin, IntervalJoin, Lookup, Side,
};
use crate::operators::state::{Bag, Spans, with_span};
use crate::operators::{Collection, by_key};
use crate::plan::Interval;
use crate::plan::physical::{Join, JoinMachine, Operator};
use crate::runtime::{Diff, Step};
use crate::value::{Batch, Row, RowWriter, SortOrder};

/// A row of an as-of join, after its packed time.
type Timed = (Row, Side<Row, Row>);

pub(super) fn render<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    join: &Join,
    [left, right]: [Chunks<'scope>; 2],
) -> Chunks<'scope> {
    if join.is_on_equal_keys() {
        return equijoin::render(builder, operator, join, [left, right]);
    }

    let ends = Both { left: builder.end_of(operator, 0), right: builder.end_of(operator, 1) };
    let parts = JoinParts { builder, operator, join };
    let wanted = parts.wanted();
    let unpack = parts.result_unpacker();
    match &join.machine {
        JoinMachine::Conditional if join.bounds.is_empty() => {
            let rows = parts.both_sides(left, right);
            let machine = ConditionalJoin::<Bag<Row, Diff>>::new(wanted, parts.pair_condition(), ends);
            builder.run(parts.setup("join"), rows, by_key, machine, unpack)
        }
        JoinMachine::Conditional => {
            let rows = parts.with_spans(left, right);
            let machine = ConditionalJoin::<Spans<Diff>>::new(wanted, parts.pair_condition(), ends);
            builder.run(parts.setup("join"), rows, by_key, machine, unpack)
        }
        JoinMachine::Extreme => {
            let left = parts.bounded(Hand::Left, left, |_, row, [low, _]| (low, Side::Left(row)));
            let right = parts.bounded(Hand::Right, right, |_, _, [_, high]| (high, Side::Right(Row::EMPTY)));
            builder.run(parts.setup("join"), left.concat(right), by_key, ExtremeJoin::new(wanted, ends), unpack)
        }
        JoinMachine::Lookup if join.bounds.is_empty() => {
            let rows = parts.both_sides(left, right);
            let machine = Lookup::<_, _, _>::new(wanted, parts.pair_condition());
            builder.run(parts.setup("lookup"), rows, by_key, machine, unpack)
        }
        JoinMachine::Lookup => {
            let rows = parts.with_spans(left, right);
            let machine = Lookup::<_, _, _, Spans<()>>::new(wanted, parts.pair_condition());
            builder.run(parts.setup("lookup"), rows, by_key, machine, unpack)
        }
        JoinMachine::Interval(interval) => {
            let left = parts.events(Hand::Left, &interval.left_time, left);
            let right = parts.events(Hand::Right, &interval.right_time, right);
            let machine = IntervalJoin::new(bounds(interval), wanted, parts.pair_condition(), parts.late_reporter());
            builder.run_saved(parts.setup("interval join"), left.concat(right), by_key, machine, unpack)
        }
        JoinMachine::AsOf { left_time, right_time, strict, forward } => {
            let order = SortOrder { descending: *forward, nulls_first: false };
            let left = parts.timed_rows(Hand::Left, left_time, order, left);
            let right = parts.timed_rows(Hand::Right, right_time, order, right);
            let machine = AsOfJoin::new(*strict, wanted.left_alone);
            builder.run(parts.setup("as-of join"), left.concat(right), by_key, machine, unpack)
        }
        JoinMachine::Hash => unreachable!("that is on equal keys"),
        JoinMachine::Iterated => unreachable!("that is built with its recursion"),
    }
}

fn bounds(interval: &Interval) -> Bounds {
    let Interval { before, after, grace, .. } = *interval;
    Bounds { before, after, grace, stream_time: interval.closing_time() }
}

impl<'scope> JoinParts<'_, 'scope, '_> {
    fn both_sides(&self, left: Chunks<'scope>, right: Chunks<'scope>) -> Collection<'scope, (Row, Side<Row, Row>)> {
        let side = |hand: Hand, rows| {
            let packer = self.packer(hand);
            pack_with(rows, move |chunk| packer.pack(chunk, &[], |value, _, _| hand.side(value)))
        };
        side(Hand::Left, left).concat(side(Hand::Right, right))
    }

    fn with_spans(&self, left: Chunks<'scope>, right: Chunks<'scope>) -> Collection<'scope, (Row, Side<Row, Row>)> {
        let side = |hand: Hand, rows| {
            self.bounded(hand, rows, move |writer, row, [low, high]| hand.side(with_span(writer, &row, &low, &high)))
        };
        side(Hand::Left, left).concat(side(Hand::Right, right))
    }

    /// `make` gets each packed row, with its low and its high.
    fn bounded<D: Clone + 'static>(
        &self,
        hand: Hand,
        rows: Chunks<'scope>,
        make: impl Fn(&mut RowWriter, Row, [Row; 2]) -> D + 'static,
    ) -> Collection<'scope, (Row, D)> {
        let packer = self.packer(hand);
        let spans = SpanPacker { hand, bounds: self.join.bounds.clone() };
        let operands = self.builder.scalars(self.input(hand), spans.bounds.iter().map(|bound| hand.operand(bound)));
        pack_with(rows, move |chunk| {
            let operands = operands.eval(chunk);
            packer.pack(chunk, &operands, |value, writer, row| {
                let span = [spans.low(writer, &operands, row), spans.high(writer, &operands, row)];
                make(writer, value, span)
            })
        })
    }

    fn timed_rows(
        &self,
        hand: Hand,
        time: &Expr,
        order: SortOrder,
        rows: Chunks<'scope>,
    ) -> Collection<'scope, (Row, Timed)> {
        let packer = self.packer(hand);
        let time = self.builder.scalars(self.input(hand), [time]);
        pack_with(rows, move |chunk| {
            let time = time.eval_only(chunk);
            packer.pack(chunk, std::slice::from_ref(&time), |value, writer, row| {
                writer.sort_key(&time, row, order);
                (writer.finish(), hand.side(value))
            })
        })
    }

    fn events(&self, hand: Hand, time: &Expr, rows: Chunks<'scope>) -> Collection<'scope, (Row, Event<Row, Row>)> {
        let packer = self.packer(hand);
        let time = self.builder.scalars(self.input(hand), [time]);
        pack_with(rows, move |chunk| {
            let (chunk, times) = with_times(chunk, &time);
            let event = |value, row: usize| Event { time: times[row], side: hand.side(value), is_matched: false };
            packer.pack(&chunk, &[], |value, _, row| event(value, row))
        })
    }

    fn late_reporter(&self) -> impl FnMut(&Row, &Event<Row, Row>, Step, i64) + use<> {
        let [left, right] =
            Hand::BOTH.map(|hand| (self.layout(hand), self.builder.reporter(self.input(hand).columns.clone())));
        move |key, event, step, grace_needed| {
            let ((layout, reporter), row) = match &event.side {
                Side::Left(row) => (&left, row),
                Side::Right(row) => (&right, row),
            };
            reporter.late("its WITHIN interval had expired", event.time, grace_needed, &layout.values(key, row), step);
        }
    }

    fn pair_condition(&self) -> Option<Condition<Row, Row, Row>> {
        let condition = self.over_pairs(self.join.pair_condition.as_ref()?);
        let [left, right] = Hand::BOTH.map(|hand| self.layout(hand));
        Some(Box::new(move |key, pairs, step| {
            let keys = left.unpack_keys(std::iter::repeat_n(key, pairs.len()));
            let mut columns = left.unpack(&keys, pairs.iter().map(|(left, ..)| Some(*left)));
            columns.extend(right.unpack(&keys, pairs.iter().map(|(_, right, _)| Some(*right))));
            let diffs = pairs.iter().map(|(.., diff)| *diff).collect();

            let verdicts = condition.eval_only(&Chunk::at(step, Batch::new(columns, pairs.len()), diffs));
            (0..pairs.len()).map(|pair| verdicts.get(pair).as_bool() == Some(true)).collect()
        }))
    }
}
