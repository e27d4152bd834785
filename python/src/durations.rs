//! Intervals as Arrow's durations, which is all that Polars reads and what pandas computes with.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{DurationMicrosecondType, IntervalMonthDayNanoType};
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray, make_array};
use millpond::arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, TimeUnit};

const MICROS_PER_DAY: i64 = 86_400_000_000;
const NANOS_PER_MICRO: i64 = 1000;

pub(crate) fn schema_with_durations(schema: &Schema) -> Schema {
    Schema::new(schema.fields().iter().map(field_with_durations).collect::<Vec<_>>())
}

fn field_with_durations(field: &FieldRef) -> FieldRef {
    Arc::new(Field::clone(field).with_data_type(type_with_durations(field.data_type())))
}

/// Results have no other nested types than these.
fn type_with_durations(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Interval(_) => DataType::Duration(TimeUnit::Microsecond),
        DataType::List(item) => DataType::List(field_with_durations(item)),
        DataType::Map(entry, is_sorted) => DataType::Map(field_with_durations(entry), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field_with_durations).collect()),
        other => other.clone(),
    }
}

/// It fails at an interval that has months, whose length is not fixed.
pub(crate) fn with_durations(batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
    Ok(array_with_durations(Arc::new(StructArray::from(batch)))?.as_struct().into())
}

fn array_with_durations(array: ArrayRef) -> Result<ArrayRef, ArrowError> {
    let data_type = type_with_durations(array.data_type());
    if data_type == *array.data_type() {
        return Ok(array);
    }
    if let Some(intervals) = array.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let durations = intervals.try_unary::<_, DurationMicrosecondType, _>(|interval| {
            let of_days = i64::from(interval.days).checked_mul(MICROS_PER_DAY);
            match of_days.and_then(|micros| micros.checked_add(interval.nanoseconds / NANOS_PER_MICRO)) {
                Some(micros) if interval.months == 0 => Ok(micros),
                _ => Err(no_duration()),
            }
        });
        return Ok(Arc::new(durations?));
    }

    let data = array.into_data();
    let children = data.child_data().iter().map(|child| Ok(array_with_durations(make_array(child.clone()))?.to_data()));
    let children = children.collect::<Result<_, ArrowError>>()?;
    data.into_builder().data_type(data_type).child_data(children).build().map(make_array)
}

fn no_duration() -> ArrowError {
    let message = "an INTERVAL with months is no duration: cast it to VARCHAR, or read it with arrow() or df()";
    ArrowError::CastError(message.to_owned())
}
