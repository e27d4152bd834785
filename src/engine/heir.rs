//! The state of one relation, made fit for the definition that replaces it.

use super::seeds::{Inheritance, in_pieces};
use super::views::reads_row_times;
use crate::Result;
use crate::expr::Functions;
use crate::operators::state::Sorter;
use crate::plan::physical::Carried;
use crate::plan::{Relation, Reshape, duplicate_key};
use crate::render::{self, ChangeList, OperatorDelta, Start, convert_table};
use crate::runtime::{Diff, Round};
use crate::spill::Account;
use crate::sql::Planned;
use crate::store::Snapshot;
use crate::value::{Batch, Row, Value};

pub(super) struct Heir {
    pub(super) old: Planned,
    pub(super) new: Planned,
    /// For a view. A source table takes all its rows.
    pub(super) carried: Vec<Carried>,
}

#[derive(Clone, Copy)]
pub(super) struct Circumstances<'a> {
    pub(super) tables: &'a Snapshot,
    /// A round at the times that the old relations have come to.
    pub(super) times: &'a Round,
    /// For what is too large for memory.
    pub(super) account: &'a Account,
}

impl<'a> Circumstances<'a> {
    fn functions(self) -> &'a Functions {
        self.tables.catalog().functions()
    }
}

impl Heir {
    /// `state` is that of the old relation.
    pub(super) fn inherit(
        &self,
        state: Vec<OperatorDelta>,
        given: Circumstances<'_>,
        into: &mut Inheritance,
    ) -> Result<()> {
        if has_same_records(&self.old, &self.new) {
            into.state.extend(self.converted_table(&state, given)?);
        }
        for piece in &state {
            let fitting = self.carried.iter().filter(|carried| carried.from == piece.id);
            into.state.extend(fitting.map(|carried| self.moved(piece, carried, given)));
        }
        into.previous.extend(self.logged_rows(state, given)?.map(|rows| (self.new.id(), rows)));
        Ok(())
    }

    fn converted_table(&self, state: &[OperatorDelta], given: Circumstances<'_>) -> Result<Option<OperatorDelta>> {
        let Some(first) = state.first() else { return Ok(None) };
        let table = &self.new.entry.relation;
        let reshape = Reshape::new(&self.old.entry.relation.columns, table, table.columns.len());
        let convert = |rows: &Batch| reshape.batch(rows, given.functions());
        let enforcer = table.constraints().enforcer(given.functions());
        let mut unique_keys = Sorter::new(given.account);
        let mut changes = ChangeList::default();
        for entries in in_pieces(state.iter().flat_map(|piece| piece.changes.iter())) {
            let (entries, rows) = convert_table(&entries, self.old.plan.output(), self.new.plan.output(), &convert);
            if let Some((_, breach)) = enforcer.breaches(&rows).into_iter().next() {
                return Err(breach.of(format_args!("a row that {} holds does not fit", table.name)));
            }
            for (number, unique) in (0..).zip(&table.constraints().unique) {
                // A table with such a constraint has no versions, and so each entry is one of the rows.
                let key_of = |(row, (_, copies)): (usize, &(_, Diff))| {
                    Some(((number, unique.key_of(&rows.row_values(row))?), *copies))
                };
                unique_keys.extend(entries.iter().enumerate().filter_map(key_of));
            }
            entries.into_iter().for_each(|entry| changes.push(entry, given.account));
        }
        refuse_duplicates(table, unique_keys)?;
        Ok(Some(OperatorDelta { relation: table.id, id: first.id, changes }))
    }

    fn moved(&self, piece: &OperatorDelta, carried: &Carried, given: Circumstances<'_>) -> OperatorDelta {
        let changes = match &carried.reshape {
            Some(reshape) => {
                let rows = piece.changes.iter().map(|((row, _), copies)| (row, copies));
                let rows = in_pieces(rows).flat_map(|rows| reshape.rows(&rows, given.functions()));
                ChangeList::of(rows.map(|(row, copies)| ((row, Row::EMPTY), copies)), given.account)
            }
            None => piece.changes.clone(),
        };
        OperatorDelta { relation: self.new.id(), id: carried.to, changes }
    }

    /// For a changelog, the retractions of the rows that its table has now, so that only differences become events.
    fn logged_rows(&self, state: Vec<OperatorDelta>, given: Circumstances<'_>) -> Result<Option<ChangeList>> {
        let Some((old_table, new_table)) = self.old.plan.logged_table().zip(self.new.plan.logged_table()) else {
            return Ok(None);
        };
        let Circumstances { tables, times, account } = given;
        let old = &self.old.entry.relation;
        let new = &self.new.entry.relation;
        let reshape = Reshape::new(&old.columns[..old.visible - 1], new, new.visible - 1);
        let has_own_columns = reshape.from == old_table.output().types()
            && reshape.columns.iter().map(|column| &column.data_type).eq(&new_table.output().types());
        let mut read = self.old.entry.reads.iter().filter_map(|&id| tables.catalog().by_id(id));
        if !has_own_columns || read.any(|table| reads_row_times(&old_table, &table.relation)) {
            return Ok(None);
        }

        let round = Round { end: 1, commit_ends: vec![1], silent: Some(0), ..times.clone() };
        let rows_of = |table| Box::new(tables.rows(table, Row::EMPTY)) as Box<dyn Iterator<Item = _>>;
        let start = Start { round, state };
        let (rows, _) = render::evaluate(&old_table, given.functions(), start, &rows_of, tables.memory(), &|_| Ok(()))?;
        let rows = in_pieces(rows.into_changes()).flat_map(|rows| reshape.rows(&rows, given.functions()));
        Ok(Some(ChangeList::of(rows.map(|(row, copies)| (row, -copies)), account)))
    }
}

pub(super) fn has_same_records(old: &Planned, new: &Planned) -> bool {
    new.entry.is_source() && new.entry.relation.origin == old.entry.relation.origin
}

/// Each key comes with the number of its `UNIQUE` constraint.
fn refuse_duplicates(table: &Relation, keys: Sorter<(u64, Row)>) -> Result<()> {
    let Some(((number, key), _)) = keys.into_entries().find(|(_, copies)| *copies > 1) else { return Ok(()) };
    let columns = &table.constraints().unique[number as usize].columns;
    let values = key.values(columns.iter().map(|&column| &table.columns[column].data_type));
    let mut row = vec![Value::Null; table.columns.len()];
    for (&column, value) in columns.iter().zip(values) {
        row[column] = value;
    }
    Err(duplicate_key(&table.name, &table.columns, columns, &row))
}
