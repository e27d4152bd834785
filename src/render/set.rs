//! The operators that count whole rows: `DISTINCT`, `INTERSECT`, `EXCEPT`, and a stream's history.

use super::builder::Builder;
use super::chunk::{Chunks, pack_with, unpacker};
use super::counts::Counts;
use crate::expr::Strategy;
use crate::operators::{Collection, SetOperation, by_key};
use crate::plan::SetOperator;
use crate::plan::physical::Operator;
use crate::runtime::Diff;
use crate::value::Row;

pub(super) fn distinct<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    input: Chunks<'scope>,
) -> Chunks<'scope> {
    let setup = builder.setup("distinct", operator).with_strategy(Strategy::Multiset);
    Counts::distinct(operator.types(), &setup).render(builder, setup, input, |chunk| vec![chunk])
}

pub(super) fn history<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    events: Chunks<'scope>,
) -> Chunks<'scope> {
    let setup = builder.setup("history", operator);
    Counts::history(operator.types(), &setup).render(builder, setup, events, |chunk| vec![chunk])
}

pub(super) fn set_operation<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    set_operator: SetOperator,
    all: bool,
    [left, right]: [Chunks<'scope>; 2],
) -> Chunks<'scope> {
    let (name, copies): (_, fn(Diff, Diff) -> Diff) = match (set_operator, all) {
        (SetOperator::Intersect, true) => ("intersect", Diff::min),
        (SetOperator::Intersect, false) => ("intersect", |left, right| (left > 0 && right > 0).into()),
        (SetOperator::Except, true) => ("except", |left, right| (left - right).max(0)),
        (SetOperator::Except, false) => ("except", |left, right| (left > 0 && right == 0).into()),
    };
    let setup = builder.setup(name, operator).with_strategy(Strategy::Multiset);
    let rows = with_side(left, false).concat(with_side(right, true));
    builder.run(setup, rows, by_key, SetOperation::new(copies), unpacker(operator.types()))
}

fn with_side(rows: Chunks<'_>, is_right: bool) -> Collection<'_, (Row, bool)> {
    pack_with(rows, move |chunk| chunk.updates(|writer, row| (writer.pack(chunk.batch.columns(), row), is_right)))
}
