//! Which column holds a source's event times.

use super::Options;
use crate::value::{DataType, Field, find_field};
use crate::{Error, ErrorKind, Result};

/// The names of columns that hold event times without being told to.
const USUAL_NAMES: [&str; 2] = ["rowtime", "timestamp"];

pub(super) fn time_column(columns: &[Field], options: &Options) -> Result<Option<usize>> {
    let Some(name) = &options.timestamp else {
        let mut usual = USUAL_NAMES.iter().filter_map(|name| find_field(columns, name));
        return Ok(usual.find(|&column| holds_times(&columns[column].data_type)));
    };
    let Some(column) = find_field(columns, name.trim_matches('`')) else {
        let error = Error::new(ErrorKind::UnknownColumn, format!("TIMESTAMP='{name}' names no column"));
        return Err(error.suggest(name, columns.iter().map(|field| field.name.as_str())));
    };
    if !holds_times(&columns[column].data_type) {
        let message = format!("TIMESTAMP='{name}' names a column of {}", columns[column].data_type);
        return Err(Error::new(ErrorKind::Type, message).with_hint("use a BIGINT, TIMESTAMP, DATE or VARCHAR column"));
    }
    Ok(Some(column))
}

fn holds_times(data_type: &DataType) -> bool {
    data_type.is_integer() || data_type.is_timestamp() || matches!(data_type, DataType::Date | DataType::Varchar)
}
