//! Rows and parameters, each value in the format that the client chose for it.

use bytes::Bytes;
use pgwire::messages::data::{DataRow, FORMAT_CODE_BINARY, FORMAT_CODE_TEXT, FieldDescription, RowDescription};

use super::binary::{self, put_field};
use super::text::{from_text, put_text};
use crate::server::failure::{Answer, Failure, state, without_nul};
use crate::value::Spelling;
use crate::value::postgres::{ANY_DECIMAL, NUMERIC, OID_ARRAY, Oid, modifier_of, oid_of, size_of_type};
use crate::{DataType, Field, Value};

/// A guess at the size of a row, for reserving room.
const USUAL_ROW_BYTES: usize = 128;

pub(in crate::server) fn column_count(columns: &[Field]) -> Answer<i16> {
    let too_many =
        |_| Failure::new(state::PROGRAM_LIMIT_EXCEEDED, format!("a result has at most {} columns", i16::MAX));
    columns.len().try_into().map_err(too_many)
}

/// Drivers ask the catalog about `bigint[]`, but know `oid[]`, so the answer must not need the first.
pub(in crate::server) fn wire_type(data_type: &DataType, has_oid_arrays: bool) -> Oid {
    if has_oid_arrays && data_type.scalar_element() == Some(&DataType::BigInt) { OID_ARRAY } else { oid_of(data_type) }
}

/// Whether each of some values is in text or in binary. No code means text, and one code stands for all.
pub(in crate::server) struct Formats {
    codes: Vec<i16>,
    has_oid_arrays: bool,
}

impl Formats {
    pub(in crate::server) const TEXT: Self = Self { codes: Vec::new(), has_oid_arrays: false };

    pub(in crate::server) fn new(codes: Vec<i16>, values: usize) -> Answer<Self> {
        let is_known = |code: &i16| [FORMAT_CODE_TEXT, FORMAT_CODE_BINARY].contains(code);
        if (codes.len() > 1 && codes.len() != values) || !codes.iter().all(is_known) {
            return Err(Failure::new(
                state::PROTOCOL_VIOLATION,
                format!("{codes:?} are no formats for {values} values"),
            ));
        }
        Ok(Self { codes, has_oid_arrays: false })
    }

    pub(in crate::server) fn all(are_binary: bool) -> Self {
        if are_binary { Self { codes: vec![FORMAT_CODE_BINARY], has_oid_arrays: false } } else { Self::TEXT }
    }

    pub(in crate::server) fn with_oid_arrays(self, has_oid_arrays: bool) -> Self {
        Self { has_oid_arrays, ..self }
    }

    fn code(&self, index: usize) -> i16 {
        self.codes.get(index).or(self.codes.first()).copied().unwrap_or(FORMAT_CODE_TEXT)
    }

    pub(in crate::server) fn row_description(&self, columns: &[Field]) -> Answer<RowDescription> {
        column_count(columns)?;
        let describe = |(index, Field { name, data_type, .. }): (usize, &Field)| {
            let size = size_of_type(data_type);
            let modifier = modifier_of(data_type);
            let oid = wire_type(data_type, self.has_oid_arrays);
            // No table or column of PostgreSQL's lies behind it, which the zeros say.
            FieldDescription::new(without_nul(name), 0, 0, oid, size, modifier, self.code(index))
        };
        Ok(RowDescription::new(columns.iter().enumerate().map(describe).collect()))
    }

    pub(in crate::server) fn data_row(&self, row: &[Value], columns: &[Field], spelling: &Spelling) -> DataRow {
        let mut data = Vec::with_capacity(USUAL_ROW_BYTES);
        self.put_fields(row, columns, spelling, &mut data);
        DataRow::new(Bytes::from(data).into(), row.len() as i16)
    }

    /// Each after its length.
    pub(in crate::server) fn put_fields(
        &self,
        row: &[Value],
        columns: &[Field],
        spelling: &Spelling,
        out: &mut Vec<u8>,
    ) {
        for (index, (value, column)) in row.iter().zip(columns).enumerate() {
            put_field(out, value, |out| match self.code(index) {
                FORMAT_CODE_BINARY if self.has_oid_arrays && wire_type(&column.data_type, true) == OID_ARRAY => {
                    binary::write_oids(value, out);
                }
                FORMAT_CODE_BINARY => binary::write(value, &column.data_type, out),
                _ => put_text(value, &column.data_type, spelling, out),
            });
        }
    }

    /// Each parameter, given its type on the wire and its type in the statement.
    pub(in crate::server) fn decode(
        &self,
        parameters: &[Option<Bytes>],
        types: &[(Oid, DataType)],
        spelling: &Spelling,
    ) -> Answer<Vec<Value>> {
        let mut values = Vec::with_capacity(parameters.len());
        for (index, (bytes, (oid, data_type))) in parameters.iter().zip(types).enumerate() {
            let value = match (bytes, self.code(index)) {
                (None, _) => Ok(Value::Null),
                (Some(bytes), FORMAT_CODE_BINARY) => binary::read(bytes, *oid, data_type, spelling),
                (Some(bytes), _) if *oid == NUMERIC => from_text(bytes, &ANY_DECIMAL, spelling),
                (Some(bytes), _) => from_text(bytes, data_type, spelling),
            };
            values.push(value.map_err(|failure| failure.within(format!("parameter ${}", index + 1)))?);
        }
        Ok(values)
    }
}
