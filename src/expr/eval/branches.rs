//! The operators that decide which rows reach their arguments.

use std::borrow::Cow;

use super::operand::{Lane, Operand, Primitive, drop_marked, keep_marked, mark_all};
use super::{Failure, Node, Scope};
use crate::value::{Column, DataType, Values, stored_as_int, stored_as_text};

/// `AND` or `OR`, in three-valued logic. A row is *open* until some argument has the `decisive` value on it.
pub(super) fn logic(decisive: bool, arguments: &[Node], scope: Scope, failures: &mut Vec<Failure>) -> Column {
    let len = scope.batch.len();
    let mut open = scope.reached_rows();
    let mut unknown = Vec::new();
    for argument in arguments {
        let operand = argument.eval(Scope { reach: &open, ..scope }, failures);
        let mut still_open = operand.lane::<bool>().map(len, |truth| truth != decisive);
        let nulls = operand.nulls(len);
        mark_all(&mut still_open, &nulls);
        mark_all(&mut unknown, &nulls);
        keep_marked(&mut open, &still_open);
        if !open.contains(&true) {
            break;
        }
    }
    keep_marked(&mut unknown, &open);
    let mut truths = open;
    for truth in &mut truths {
        // A row that is still open gets the opposite of the decisive value.
        *truth ^= decisive;
    }
    Column::new(DataType::Boolean, Values::Boolean(truths), unknown)
}

pub(super) fn case(arguments: &[Node], result: &DataType, scope: Scope, failures: &mut Vec<Failure>) -> Column {
    let len = scope.batch.len();
    let mut merge = Merge::new(len);
    let mut open = scope.reached_rows();
    for branch in arguments.chunks(2) {
        let [condition, then] = branch else {
            merge.add(branch[0].eval_within(scope, &open, failures), &open);
            break;
        };
        let condition = condition.eval_within(scope, &open, failures);
        let mut taken = condition.lane().zip(Lane::Rows(&open), len, |truth, open| truth & open);
        drop_marked(&mut taken, &condition.nulls(len));
        if taken.contains(&true) {
            merge.add(then.eval_within(scope, &taken, failures), &taken);
            drop_marked(&mut open, &taken);
        }
        if !open.contains(&true) {
            break;
        }
    }
    merge.finish(result)
}

pub(super) fn coalesce(arguments: &[Node], result: &DataType, scope: Scope, failures: &mut Vec<Failure>) -> Column {
    let len = scope.batch.len();
    let mut merge = Merge::new(len);
    let mut open = scope.reached_rows();
    for argument in arguments {
        let operand = argument.eval_within(scope, &open, failures);
        let mut still_open = operand.nulls(len).into_owned();
        keep_marked(&mut still_open, &open);
        merge.add(operand, &open);
        open = still_open;
        if !open.contains(&true) {
            break;
        }
    }
    merge.finish(result)
}

impl Node {
    /// Evaluates for the rows of `reach`, into an operand that outlives that list.
    fn eval_within(&self, scope: Scope, reach: &[bool], failures: &mut Vec<Failure>) -> Operand<'static> {
        let Operand { column, mask } = self.eval(Scope { reach, ..scope }, failures);
        Operand { column: Cow::Owned(column.into_owned()), mask }
    }
}

/// A column whose rows come from several operands.
struct Merge {
    sources: Vec<Operand<'static>>,
    /// The source of each row.
    choices: Vec<u32>,
}

impl Merge {
    fn new(len: usize) -> Self {
        Self { sources: Vec::new(), choices: vec![0; len] }
    }

    fn add(&mut self, source: Operand<'static>, rows: &[bool]) {
        let number = self.sources.len() as u32;
        // Every row starts with the first source.
        if number > 0 {
            for (choice, &is_chosen) in self.choices.iter_mut().zip(rows) {
                *choice = if is_chosen { number } else { *choice };
            }
        }
        self.sources.push(source);
    }

    fn finish(mut self, result: &DataType) -> Column {
        let len = self.choices.len();
        if self.sources.len() <= 1 {
            return self.sources.pop().unwrap_or_else(|| Operand::null(result)).into_column(result, len);
        }
        let chosen = || self.choices.iter().map(|&choice| &self.sources[choice as usize]).enumerate();
        let has_nulls = self.sources.iter().any(|source| source.column.has_nulls());
        let nulls = if has_nulls { chosen().map(|(row, source)| source.is_null(row)).collect() } else { Vec::new() };
        let values = match result {
            DataType::Null => return Column::unread(len),
            DataType::Boolean => self.gather::<bool>(),
            stored_as_int!() => self.gather::<i64>(),
            DataType::Double => self.gather::<f64>(),
            DataType::Decimal { .. } => self.gather::<i128>(),
            stored_as_text!() => Values::Text(chosen().map(|(row, source)| source.text(row)).collect()),
            _ => Values::Boxed(chosen().map(|(row, source)| source.value(row).into_owned()).collect()),
        };
        Column::new(result.clone(), values, nulls)
    }

    fn gather<T: Primitive>(&self) -> Values {
        let blank = [T::default()];
        let mut slices: Vec<(&[T], usize)> = Vec::with_capacity(self.sources.len());
        for source in &self.sources {
            slices.push(match T::slice(source.column.values()) {
                Some(values) => (values, source.mask),
                // It is all NULL, so any value will do.
                None => (&blank, 0),
            });
        }
        let pick = |(row, &choice): (usize, &u32)| {
            let (values, mask) = slices[choice as usize];
            values[row & mask]
        };
        T::wrap(self.choices.iter().enumerate().map(pick).collect())
    }
}
