//! The names by which the Avro and Parquet modules call the writers in [`crate::value`].
#![allow(dead_code, unused_imports)]

pub(in crate::format) use crate::value::write::scalar::integer;
pub(in crate::format) use crate::value::write::{json_double, json_string};
use crate::value::{DataType, Dialect, JsonWriter, Value, write_text};

#[derive(Clone, Copy)]
pub(in crate::format) enum Times {
    Iso,
}

pub(in crate::format) fn text(value: &Value, data_type: &DataType, _: Times, out: &mut Vec<u8>) {
    write_text(value, data_type, Dialect::File, out);
}

pub(in crate::format) fn json_object<'a>(
    members: impl IntoIterator<Item = (&'a str, &'a Value, &'a DataType)>,
    _: Times,
    out: &mut Vec<u8>,
) {
    JsonWriter::new(Dialect::File, out).object(members);
}

pub(in crate::format) fn list<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(close);
}
