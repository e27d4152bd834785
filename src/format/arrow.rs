//! Records from the Arrow batches that a program gives.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::columnar;
use super::infer::without_reserved;
use super::schema::{SourceKind, SourceSchema};
use crate::runtime::{Records, Rejected};
use crate::value::arrow::{from_array, type_of};
use crate::value::{Batch, Field, Value, find_name};
use crate::{Error, ErrorKind, Result};

impl Field {
    /// The columns of a source that holds such batches as they are. `__deleted`, `__diff` and `__commit` are none.
    pub fn all_of_arrow(schema: &Schema) -> Result<Vec<Self>> {
        let column = |field: &arrow_schema::FieldRef| match type_of(field) {
            Ok(data_type) => Ok(Self::new(field.name(), data_type)),
            Err(why) => Err(misfit(why, field.name())),
        };
        schema.fields().iter().map(column).collect::<Result<_>>().map(without_reserved)
    }
}

/// Each row's values for these fields, which are not fitted yet. If there is one on each side, their names may differ.
pub(crate) fn arrow_values(batch: &RecordBatch, wanted: &[&Field]) -> Result<Vec<Vec<Value>>> {
    let fields = batch.schema_ref().fields();
    let mut columns = Vec::with_capacity(wanted.len());
    for Field { name, .. } in wanted {
        let position = match (wanted.len(), fields.len()) {
            (1, 1) => 0,
            _ => find_name(fields.iter().map(|field| field.name().as_str()), name)
                .ok_or_else(|| Error::new(ErrorKind::Data, format!("the batch has no column called {name}")))?,
        };
        let column = type_of(&fields[position]).and_then(|from| from_array(batch.column(position), &from));
        columns.push(column.map_err(|why| misfit(why, name))?);
    }
    let batch = Batch::new(columns, batch.num_rows());
    Ok((0..batch.len()).map(|row| batch.row_values(row)).collect())
}

fn misfit(why: String, column: &str) -> Error {
    Error::new(ErrorKind::Type, why).at(format!("column {column}"))
}

/// The records of a batch that comes after so many rows. It fails at the first row that cannot be one.
pub(crate) fn arrow_records(schema: &SourceSchema, batch: &RecordBatch, first: u64) -> Result<Records> {
    let fields = batch.schema_ref().fields();
    let names: Vec<&str> = fields.iter().map(|field| field.name().as_str()).collect();
    let column_of_slot = columnar::columns_of_slots(schema, names.iter().map(|&name| name.to_owned()))?;
    check_columns(schema, &names, &column_of_slot)?;

    let mut found = Vec::with_capacity(column_of_slot.len());
    for (slot, &column) in column_of_slot.iter().enumerate() {
        let Some(column) = column else {
            found.push(schema.absent_column(slot, batch.num_rows()));
            continue;
        };
        let read =
            type_of(&fields[column]).and_then(|from| columnar::column_for(schema, slot, batch.column(column), &from));
        found.push(read.map_err(|why| misfit(why, names[column]))?);
    }

    let draft = columnar::draft(schema, &found, first..first + batch.num_rows() as u64);
    let fitted = Batch::new(draft.columns[..schema.declared().len()].to_vec(), batch.num_rows());
    let records = draft.finish(schema, |_| String::new());
    match records.rejected.first() {
        Some(rejected) => Err(refusal(schema, &fitted, rejected, first)),
        // All are of one step, whatever their `__commit`.
        None => Ok(Records { transactions: Vec::new(), ..records }),
    }
}

/// A column may be absent and another may be extra, but both at once look like a misspelling.
fn check_columns(schema: &SourceSchema, names: &[&str], column_of_slot: &[Option<usize>]) -> Result<()> {
    let absent: Vec<usize> = (0..schema.declared().len()).filter(|&slot| column_of_slot[slot].is_none()).collect();
    let extra = (0..names.len()).find(|&column| !column_of_slot.contains(&Some(column)));
    if let Some(extra) = extra
        && !absent.is_empty()
    {
        let error = Error::new(ErrorKind::UnknownColumn, format!("there is no column called {}", names[extra]));
        return Err(error.suggest(names[extra], absent.iter().map(|&slot| schema.slots[slot].name.as_str())));
    }

    let is_needed =
        |slot: &&usize| schema.kind == SourceKind::Keyed && schema.key.contains(slot) && !schema.has_default(**slot);
    match absent.iter().find(is_needed) {
        Some(&slot) => {
            let message =
                format!("the batch has no {}, which is in the key of {}", schema.slots[slot].name, schema.name);
            Err(Error::new(ErrorKind::Data, message))
        }
        None => Ok(()),
    }
}

/// A broken constraint has the kind that it has in any other write.
fn refusal(schema: &SourceSchema, fitted: &Batch, Rejected { line, message, .. }: &Rejected, first: u64) -> Error {
    let row = (line - first - 1) as usize;
    let mut breaches = schema.enforcer.breaches(&fitted.slice(row..row + 1)).into_iter().map(|(_, breach)| breach);
    let breach = breaches.find(|breach| breach.message() == message);
    breach.unwrap_or_else(|| Error::new(ErrorKind::Type, message)).at(format!("row {line}"))
}
