//! From batches to the bytes of a file.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::error::AnyError;
use crate::value::arrow::{Consumer, MapKeys, arrow_fields, to_record_batch};
use crate::value::{Batch, DataType, Field};
use crate::{Error, ErrorKind, Result};

/// Small enough that a reader can decode several row groups at once, whole.
const GROUP_ROWS: usize = 128 << 10;

pub(crate) struct ParquetWriter {
    writer: ArrowWriter<Vec<u8>>,
    fields: Vec<Field>,
    schema: SchemaRef,
}

impl ParquetWriter {
    pub(crate) fn new(fields: &[Field]) -> Result<Self> {
        if has_empty_struct(&DataType::Struct(fields.into())) {
            return Err(failure("it has no room for a row or a STRUCT with no fields"));
        }
        let schema = Arc::new(Schema::new(arrow_fields(fields, Consumer::FileWriter)));
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_row_count(Some(GROUP_ROWS))
            .build();
        // An embedded Arrow schema would make other programs read every string and list as a large one.
        let options = ArrowWriterOptions::new()
            .with_properties(properties)
            .with_schema_root("schema".to_owned())
            .with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(&schema), options).map_err(failure)?;
        Ok(Self { writer, fields: fields.to_vec(), schema })
    }

    /// Takes in rows, and appends the bytes of each row group that they complete.
    pub(crate) fn write(&mut self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        let batch = to_record_batch(batch, &self.fields, &self.schema, MapKeys::Typed).map_err(failure)?;
        self.writer.write(&batch).map_err(failure)?;
        out.append(self.writer.inner_mut());
        Ok(())
    }

    /// Appends the last row group and the footer.
    pub(crate) fn finish(self, out: &mut Vec<u8>) -> Result<()> {
        out.append(&mut self.writer.into_inner().map_err(failure)?);
        Ok(())
    }
}

fn has_empty_struct(data_type: &DataType) -> bool {
    match data_type {
        DataType::Array(item) => has_empty_struct(item),
        DataType::Map(key, value) => has_empty_struct(key) || has_empty_struct(value),
        DataType::Struct(fields) => fields.is_empty() || fields.iter().any(|field| has_empty_struct(&field.data_type)),
        _ => false,
    }
}

fn failure(cause: impl Into<AnyError>) -> Error {
    Error::caused(ErrorKind::Unsupported, "cannot write Parquet", cause)
}
