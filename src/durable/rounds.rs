//! A round and its records as bytes, a column at a time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::bytes::{Cursor, decode_changes, encode_changes, put_bytes, put_json, put_list, put_number, put_series};
use super::saved::{put_piece, read_piece};
use crate::plan::RelationId;
use crate::render::{Feed, Numbering};
use crate::runtime::{Lull, Records, Round, Step, Tick};
use crate::sequence::{Resumption, Sequenced};
use crate::sql::CatalogChange;
use crate::value::{Batch, Column, DataType, Row, Texts, Values, stored_as_int, stored_as_text};

/// The kinds of feed.
const RECORDS: u64 = 0;
const SEED: u64 = 1;
const RESTORE: u64 = 2;
const PREVIOUS: u64 = 3;
/// Records, and then the columns that each leaves unchanged.
const PARTIAL_RECORDS: u64 = 4;

/// In place of the first step, for records whose steps are listed. No record has step 0.
const LISTED: Step = 0;

/// The types of a source's visible columns.
pub(super) type TypesOf<'a> = &'a dyn Fn(RelationId) -> Option<Vec<DataType>>;

/// The types of each relation's visible columns, at some place in the log.
#[derive(Default)]
pub(super) struct ColumnTypes(BTreeMap<RelationId, Vec<DataType>>);

impl ColumnTypes {
    pub(super) fn of(&self, relation: RelationId) -> Option<Vec<DataType>> {
        self.0.get(&relation).cloned()
    }

    pub(super) fn follow(&mut self, change: &CatalogChange) {
        for id in &change.dropped {
            self.0.remove(id);
        }
        for planned in &change.created {
            let columns = planned.entry.relation.visible_columns();
            self.0.insert(planned.id(), columns.iter().map(|field| field.data_type.clone()).collect());
        }
    }
}

pub(super) fn put_round(out: &mut Vec<u8>, sequenced: &Sequenced) {
    let Sequenced { round, feeds, first_commit, records, unreadable } = sequenced;
    let [closing, silent] = [round.closing, round.silent].map(|step| step.map_or(0, |step| step + 1));
    for number in [round.start, round.end, closing, silent, *first_commit, *records] {
        put_number(out, number);
    }
    put_series(out, &round.commit_ends, |&end| end as i64);
    put_json(out, &round.times_before);
    put_series(out, &round.ticks, |tick| tick.step as i64);
    put_list(out, round.ticks.iter().map(|tick| i64::from(tick.source)));
    put_series(out, &round.ticks, |tick| tick.event_time);
    put_json(out, unreadable);
    put_number(out, feeds.len() as u64);
    for feed in feeds {
        put_feed(out, feed);
    }
    put_json(out, &(round.seed, lulls_in(round)));
}

fn lulls_in(round: &Round) -> Vec<&Lull> {
    round.lulls.iter().filter(|lull| lull.step < round.end).collect()
}

/// Reads the round that leads from one place in the sequence to another. `None` for any that workers could not take.
pub(super) fn read_round(
    bytes: &mut Cursor<'_>,
    before: &Resumption,
    after: &Resumption,
    types_of: TypesOf<'_>,
) -> Option<Sequenced> {
    let mut sequenced = read_steps_and_feeds(bytes, before, after, types_of)?;
    let (seed, lulls): (_, Vec<Lull>) = bytes.json()?;
    sequenced.round.seed = seed;
    sequenced.round.lulls.extend(lulls);
    ensure(bytes.is_empty())?;
    Some(sequenced)
}

/// All of a round but its seed and its lulls.
pub(super) fn read_steps_and_feeds(
    bytes: &mut Cursor<'_>,
    before: &Resumption,
    after: &Resumption,
    types_of: TypesOf<'_>,
) -> Option<Sequenced> {
    let start: Step = bytes.number()?;
    let end: Step = bytes.number()?;
    let closing = bytes.number::<Step>()?.checked_sub(1);
    let silent = bytes.number::<Step>()?.checked_sub(1);
    let first_commit: u64 = bytes.number()?;
    let records: u64 = bytes.number()?;
    let steps = start..end;
    ensure(start < end && start == before.next_step && end == after.next_step && first_commit == before.commit)?;
    ensure(records <= end - start && [closing, silent].iter().flatten().all(|step| steps.contains(step)))?;
    let step_count = usize::try_from(end - start).ok()?;

    let commit_ends = unsigned(bytes.series(step_count)?);
    ensure(commit_ends.is_sorted_by(|a, b| a < b) && commit_ends.iter().all(|&step| start < step && step <= end))?;
    ensure(after.commit.checked_sub(first_commit) == Some(commit_ends.len() as u64))?;

    let times_before = bytes.json()?;
    let tick_steps = read_steps(bytes, &steps)?;
    let sources = bytes.list(step_count)?;
    let event_times = bytes.series(step_count)?;
    let ticks = tick_steps.into_iter().zip(sources).zip(event_times);
    let ticks = ticks.map(|((step, source), event_time)| Tick { step, source: source as u32, event_time }).collect();
    let round =
        Round { start, end, commit_ends, closing, silent, times_before, ticks, now: after.now, ..before.blank_round() };

    let unreadable = bytes.json()?;
    let feeds = bytes.each(|bytes| read_feed(bytes, &steps, types_of))?;
    Some(Sequenced { round, feeds, first_commit, records, unreadable })
}

fn ensure(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// Steps of a round, in order.
fn read_steps(bytes: &mut Cursor<'_>, round: &Range<Step>) -> Option<Vec<Step>> {
    let steps = unsigned(bytes.series((round.end - round.start) as usize)?);
    (steps.is_sorted() && steps.iter().all(|step| round.contains(step))).then_some(steps)
}

fn put_feed(out: &mut Vec<u8>, feed: &Feed) {
    match feed {
        Feed::Records { relation, records, rows, numbering, origin } => {
            let unchanged = part(&records.unchanged, rows);
            put_number(out, if unchanged.is_empty() { RECORDS } else { PARTIAL_RECORDS });
            put_number(out, u64::from(*relation));
            put_number(out, rows.len() as u64);
            put_bytes(out, origin.as_bytes());
            match numbering {
                Numbering::Consecutive { first } => put_number(out, *first),
                Numbering::Listed { steps, records } => {
                    put_number(out, LISTED);
                    put_series(out, steps, |&step| step as i64);
                    put_series(out, records, |&record| record as i64);
                }
            }
            put_list(out, part(&records.diffs, rows).iter().copied());
            put_series(out, part(&records.times, rows), |&time| time);
            put_series(out, part(&records.lines, rows), |&line| line as i64);
            for column in records.batch.columns() {
                put_column(out, column, rows);
            }
            if !unchanged.is_empty() {
                put_json(out, &unchanged);
            }
        }
        Feed::Seed { view, table, rows } => {
            put_number(out, SEED);
            put_number(out, u64::from(*view));
            put_number(out, u64::from(*table));
            put_bytes(out, &encode_changes(rows.iter()));
        }
        Feed::Restore(state) => {
            put_number(out, RESTORE);
            let mut bytes = Vec::new();
            put_piece(&mut bytes, (state.relation, state.id), &state.entries);
            put_bytes(out, &bytes);
        }
        Feed::Previous { view, rows } => {
            put_number(out, PREVIOUS);
            put_number(out, u64::from(*view));
            put_bytes(out, &encode_changes(rows.iter()));
        }
    }
}

fn read_feed(bytes: &mut Cursor<'_>, round: &Range<Step>, types_of: TypesOf<'_>) -> Option<Feed> {
    match bytes.number()? {
        kind @ (RECORDS | PARTIAL_RECORDS) => read_records(bytes, round, types_of, kind == PARTIAL_RECORDS),
        SEED => read_seed(bytes, types_of),
        RESTORE => read_piece(Cursor(bytes.bytes()?)).map(Feed::Restore),
        PREVIOUS => Some(Feed::Previous { view: bytes.number()?, rows: decode_changes(bytes.bytes()?)? }),
        _ => None,
    }
}

fn read_seed(bytes: &mut Cursor<'_>, types_of: TypesOf<'_>) -> Option<Feed> {
    let view = bytes.number()?;
    let table = bytes.number()?;
    ensure(types_of(view).is_some())?;
    let types = types_of(table)?;
    let rows = decode_changes(bytes.bytes()?)?;
    ensure(rows.iter().all(|(row, copies)| *copies > 0 && row.conforms_to(&types)))?;
    Some(Feed::Seed { view, table, rows })
}

fn read_records(bytes: &mut Cursor<'_>, round: &Range<Step>, types_of: TypesOf<'_>, is_partial: bool) -> Option<Feed> {
    let relation = bytes.number()?;
    let len: usize = bytes.number()?;
    let origin = bytes.text()?.into();
    let numbering = match bytes.number()? {
        LISTED => {
            let steps = read_steps(bytes, round)?;
            let records = unsigned(bytes.series(steps.len())?);
            ensure(steps.len() == len && records.len() == len)?;
            Numbering::Listed { steps, records }
        }
        first => {
            ensure(round.contains(&first) && len as u64 <= round.end - first)?;
            Numbering::Consecutive { first }
        }
    };

    let diffs = bytes.list(len)?;
    let times = bytes.series(len)?;
    let lines = unsigned(bytes.series(len)?);
    ensure([diffs.len(), times.len(), lines.len()].iter().all(|&found| found == 0 || found == len))?;
    let columns = types_of(relation)?.into_iter().map(|data_type| read_column(bytes, data_type, len));
    let batch = Batch::new(columns.collect::<Option<_>>()?, len);
    let unchanged: Vec<Vec<u32>> = if is_partial { bytes.json()? } else { Vec::new() };
    ensure(!is_partial || unchanged.len() == len)?;
    let records = Arc::new(Records { batch, diffs, times, lines, unchanged, ..Records::default() });
    Some(Feed::Records { relation, records, rows: 0..len, numbering, origin })
}

fn put_column(out: &mut Vec<u8>, column: &Column, rows: &Range<usize>) {
    out.push(u8::from(!matches!(column.values(), Values::Null(_))));
    match column.values() {
        Values::Null(_) => return,
        Values::Boolean(values) => put_flags(out, part(values, rows)),
        Values::Int(values) => put_list(out, part(values, rows).iter().copied()),
        Values::Double(values) => put_list(out, part(values, rows).iter().map(|x| x.to_bits() as i64)),
        Values::Decimal(values) => {
            put_list(out, part(values, rows).iter().map(|&units| units as i64));
            put_list(out, part(values, rows).iter().map(|&units| (units >> 64) as i64));
        }
        Values::Text(texts) => {
            put_list(out, rows.clone().map(|row| texts.get(row).len() as i64));
            for row in rows.clone() {
                out.extend_from_slice(texts.get(row).as_bytes());
            }
        }
        Values::Boxed(_) => {
            for row in rows.clone() {
                put_bytes(out, Row::from_values([&column.get(row)]).bytes());
            }
        }
    }
    put_flags(out, part(column.nulls(), rows));
}

fn read_column(bytes: &mut Cursor<'_>, data_type: DataType, len: usize) -> Option<Column> {
    if bytes.number::<u8>()? == 0 {
        return Some(Column::unread(len));
    }
    let values = match &data_type {
        DataType::Null => return None,
        DataType::Boolean => Values::Boolean(read_flags(bytes, len)?),
        stored_as_int!() => Values::Int(bytes.list(len)?),
        DataType::Double => Values::Double(unsigned(bytes.list(len)?).into_iter().map(f64::from_bits).collect()),
        DataType::Decimal { .. } => {
            let halves = unsigned(bytes.list(len)?).into_iter().zip(bytes.list(len)?);
            Values::Decimal(halves.map(|(low, high)| i128::from(high) << 64 | i128::from(low)).collect())
        }
        stored_as_text!() => {
            let texts = bytes.list(len)?.into_iter().map(|length| str::from_utf8(bytes.take(length as usize)?).ok());
            Values::Text(texts.collect::<Option<Texts>>()?)
        }
        DataType::Bytes
        | DataType::Interval
        | DataType::Uuid
        | DataType::Array(_)
        | DataType::Map(..)
        | DataType::Struct(_) => {
            let value = |_| {
                let row = bytes.row().filter(|row| row.conforms_to(std::slice::from_ref(&data_type)))?;
                Some(row.reader().value(&data_type))
            };
            Values::Boxed((0..len).map(value).collect::<Option<_>>()?)
        }
    };
    let nulls = read_flags(bytes, len)?;
    ensure(values.len() == len && (nulls.is_empty() || nulls.len() == len))?;
    Some(Column::new(data_type, values, nulls))
}

fn put_flags(out: &mut Vec<u8>, flags: &[bool]) {
    put_list(out, flags.iter().map(|&flag| i64::from(flag)));
}

fn read_flags(bytes: &mut Cursor<'_>, len: usize) -> Option<Vec<bool>> {
    Some(bytes.list(len)?.into_iter().map(|flag| flag != 0).collect())
}

/// Some rows of a vector, which is empty if it does not apply.
fn part<'a, T>(values: &'a [T], rows: &Range<usize>) -> &'a [T] {
    values.get(rows.clone()).unwrap_or_default()
}

fn unsigned(numbers: Vec<i64>) -> Vec<u64> {
    numbers.into_iter().map(|number| number as u64).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{Decimal, Value};

    #[test]
    fn a_round_reads_back_and_one_that_is_cut_short_does_not() {
        let columns = [
            (DataType::Boolean, [true.into(), false.into()]),
            (DataType::BigInt, [i64::MIN.into(), i64::MAX.into()]),
            (DataType::Double, [f64::NAN.into(), (-0.5).into()]),
            (DataType::Decimal { precision: 38, scale: 2 }, [-1, 10_i128.pow(37)].map(|n| Decimal::new(n, 2).into())),
            (DataType::Varchar, ["".into(), "é".into()]),
            (DataType::array(DataType::Int), [Value::Array(vec![1.into(), Value::Null]), Value::Array(Vec::new())]),
        ];
        let types: Vec<DataType> = columns.iter().map(|column| column.0.clone()).collect();
        let column = |(data_type, values): (DataType, [Value; 2])| {
            Column::from_values(&data_type, [Value::Null, Value::Null].into_iter().chain(values))
        };
        let batch = Batch::new(columns.into_iter().map(column).collect(), 4);
        let records = Arc::new(Records {
            batch,
            diffs: vec![1, 0, -1, i64::MIN],
            times: vec![0, i64::MIN, 9, 3],
            ..Records::default()
        });
        let numbering = Numbering::Listed { steps: vec![5, 5, 9], records: vec![5, 6, 9] };
        let feed =
            Feed::Records { relation: 3, records: records.clone(), rows: 1..4, numbering, origin: "a.csv".into() };
        let ticks = vec![Tick { step: 5, source: 3, event_time: -9 }];
        let round = Round { start: 5, end: 11, commit_ends: vec![7, 11], closing: Some(10), ticks, ..Round::default() };
        let mut bytes = Vec::new();
        put_round(&mut bytes, &Sequenced { round: round.clone(), feeds: vec![feed], ..Sequenced::default() });

        let [before, after] =
            [(5, 0), (11, 2)].map(|(next_step, commit)| Resumption { next_step, commit, ..Resumption::default() });
        let read = |bytes| read_round(&mut Cursor(bytes), &before, &after, &|_| Some(types.clone()));
        let found = read(&bytes).unwrap();
        assert_eq!(format!("{:?}", found.round), format!("{round:?}"));
        let [Feed::Records { records: found, .. }] = &found.feeds[..] else { panic!("{:?}", found.feeds) };
        assert_eq!(found.batch.pack(), records.batch.pack()[1..]);
        assert_eq!((&found.diffs[..], &found.times[..]), (&records.diffs[1..], &records.times[1..]));
        assert!((0..bytes.len()).all(|length| read(&bytes[..length]).is_none()));
    }
}
