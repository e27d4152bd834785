//! Joins on equal keys, a column at a time.
//!
//! A round's keys are numbered at once. Its rows then meet in order of steps, which only lists addresses, and the
//! columns of the results are gathered from those.

mod indexed;
mod machine;
mod ordered;
mod results;
mod side;

use self::indexed::IndexJoin;
use self::machine::EquiJoin;
use self::results::Results;
use self::side::Side;
use super::builder::Builder;
use super::chunk::{Chunk, Chunks, as_chunks, pack_with};
use super::exchange::{Dealer, Parcel};
use super::join_parts::JoinParts;
use super::join_side::Hand;
use super::keyed::table::SharedTable;
use crate::operators::{Collection, Ended, Update};
use crate::plan::physical::{Join, JoinMachine, Operator, OperatorKind};
use crate::value::{Batch, DataType, Values};

pub(super) fn render<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    join: &Join,
    inputs: [Chunks<'scope>; 2],
) -> Chunks<'scope> {
    let is_lookup = join.machine == JoinMachine::Lookup;
    let ends = Hand::BOTH.map(|hand| builder.end_of(operator, hand as usize));
    let parts = JoinParts { builder, operator, join };
    let setup = parts.setup(if is_lookup { "lookup" } else { "join" });
    let results = Results::new(parts.wanted(), Hand::BOTH.map(|hand| parts.layout(hand)));
    let finisher = parts.finisher();
    let finish = move |chunks| as_chunks(chunks).into_iter().filter_map(&finisher).collect();

    // Events are not kept, just as if the table had ended.
    let is_fleeting = |hand: Hand| {
        if is_lookup && hand == Hand::Left { Ended::at_once() } else { ends[hand.other() as usize].clone() }
    };
    let account = &setup.context.account;
    let side = |hand: Hand| Side::new(hand, join, &parts.value_types(hand), parts.wanted(), is_fleeting(hand), account);
    let parcels = |hand: Hand| parts.parcels(hand, inputs[hand as usize].clone(), is_fleeting(hand));

    if let Some((hand, table, columns)) = parts.shared_table() {
        // It takes the table's changes from the table itself, but must wait until they are there.
        let rows = parcels(hand.other()).concat(pack_with(inputs[hand as usize].clone(), |_| Vec::new()));
        let other = side(hand.other());
        let machine = IndexJoin::new(table, &columns, &parts.key_types(), other, results);
        return builder.run(setup, rows, Parcel::route, machine, finish);
    }

    let rows = parcels(Hand::Left).concat(parcels(Hand::Right));
    let sides = Hand::BOTH.map(side);
    let machine = EquiJoin::new(&parts.key_types(), sides, ends, results);
    builder.run(setup, rows, Parcel::route, machine, finish)
}

impl<'scope> JoinParts<'_, 'scope, '_> {
    fn key_types(&self) -> Vec<DataType> {
        self.join.keys.iter().map(|key| key.left.data_type.clone()).collect()
    }

    /// Those of a side's columns that are no keys, and then those of its values for the bounds.
    fn value_types(&self, hand: Hand) -> Vec<DataType> {
        let operands = self.join.bounds.iter().map(|bound| hand.operand(bound).data_type.clone());
        self.layout(hand).value_types.into_iter().chain(operands).collect()
    }

    /// A side's keys and then its values. A row that can match nothing is left out, unless it is wanted alone.
    fn parcels(&self, hand: Hand, rows: Chunks<'scope>, is_fleeting: Ended) -> Collection<'scope, Parcel> {
        let packer = self.packer(hand);
        let operands = self.join.bounds.iter().map(|bound| hand.operand(bound));
        let operands = self.builder.scalars(self.input(hand), operands);
        let types = [self.key_types(), self.value_types(hand)].concat();
        let route = self.router(hand, is_fleeting);
        pack_with(rows, move |chunk| {
            let keys = packer.keys.eval(chunk);
            let operands = operands.eval(chunk);
            let matchless = packer.matchless(&keys, &operands);
            let columns = [keys, packer.layout.values_of(&chunk.batch), operands].concat();
            let mut chunk = chunk.with(Batch::new(columns, chunk.len()).as_if_packed(&types));
            if !packer.keeps_unmatched && !matchless.is_empty() {
                chunk = chunk.filter(|row| !matchless[row]);
            }
            route(&chunk)
        })
    }

    fn router(&self, hand: Hand, is_fleeting: Ended) -> impl Fn(&Chunk) -> Vec<Update<Parcel>> + use<> {
        let dealer = Dealer::new(self.builder.scope, hand as usize);
        let broadcast = self.join.broadcast.map(|input| Hand::BOTH[input]);
        let keys = self.join.keys.len();
        move |chunk| match broadcast {
            None => dealer.by_keys(chunk, &chunk.batch.select(0..keys)),
            Some(small) if small == hand => dealer.to_all(chunk),
            Some(_) if is_fleeting.get() => dealer.to_self(chunk),
            // A retraction must go where its row went. Numbers are the quickest to hash, and mostly tell rows apart.
            Some(_) => {
                let columns = chunk.batch.columns();
                let is_number = |&at: &usize| !matches!(columns[at].values(), Values::Text(_) | Values::Boxed(_));
                let numbers: Vec<usize> = (keys..columns.len()).filter(is_number).collect();
                let hashed = if numbers.is_empty() { (keys..columns.len()).collect() } else { numbers };
                dealer.by_keys(chunk, &chunk.batch.select((0..keys).chain(hashed)))
            }
        }
    }

    /// The side whose rows are looked up in their table, with the table and the columns that are read of it.
    fn shared_table(&self) -> Option<(Hand, SharedTable, Vec<usize>)> {
        let hand = Hand::BOTH[self.join.indexed?];
        let OperatorKind::Read { relation, columns } = &self.input(hand).kind else { return None };
        Some((hand, self.builder.tables.get(relation)?.clone(), columns.clone()))
    }
}
