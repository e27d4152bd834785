//! Results as Arrow's record batches.

use std::sync::Arc;

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, Schema};

use super::{Changes, Rows};
use crate::value::arrow::{Consumer, MapKeys, arrow_fields, to_record_batch};
use crate::value::{Batch, DataType, Field};
use crate::{Error, ErrorKind, Result};

impl Rows {
    /// The rows as record batches, each of which is made when it is asked for.
    pub fn to_arrow(&self) -> impl RecordBatchReader + Send + use<> {
        reader(self.columns().to_vec(), self.batches())
    }
}

impl Changes {
    /// The changes as record batches. Those of a table have a last column `__diff`.
    pub fn to_arrow(&self) -> impl RecordBatchReader + Send + use<> {
        let mut fields = self.columns().to_vec();
        if !self.is_stream() {
            fields.push(Field::new("__diff", DataType::BigInt));
        }
        reader(fields, self.batches())
    }
}

fn reader(fields: Vec<Field>, batches: impl Iterator<Item = Result<Batch>> + Send) -> impl RecordBatchReader + Send {
    let schema = Arc::new(Schema::new(arrow_fields(&fields, Consumer::Program)));
    let own_schema = schema.clone();
    let convert = move |batch: Result<Batch>| {
        let converted = to_record_batch(&batch?, &fields, &own_schema, MapKeys::Typed);
        converted.map_err(|why| Error::new(ErrorKind::Unsupported, why).of("cannot make an Arrow batch"))
    };
    let external = |error: Error| ArrowError::ExternalError(Box::new(error));
    RecordBatchIterator::new(batches.map(convert).map(move |batch| batch.map_err(external)), schema)
}
