//! Values and records from the library's users, fitted to their columns, with errors that name the column.

use serde::Serialize;

use super::fit::{for_message, match_by_name};
use super::{DataType, Field, Misfit, Spelling, UNTYPED, Value, quoted, to_untyped};
use crate::wording::count;
use crate::{Error, ErrorKind, Result};

/// One value for each column. A struct or a map gives them by name, and a tuple or a sequence by position.
///
/// The values are not fitted yet. One is `None` if the record does not name its column.
pub(crate) fn to_values<T: Serialize + ?Sized>(record: &T, columns: &[Field]) -> Result<Vec<Option<Value>>> {
    let values = match to_untyped(record)? {
        Value::Map(entries) => match_by_name(entries, columns).map_err(|misspelt| {
            Error::new(ErrorKind::UnknownColumn, format!("there is no column called {}", misspelt.name))
                .suggest(&misspelt.name, misspelt.unfilled)
        })?,
        Value::Array(values) => values.into_iter().map(Some).collect(),
        scalar => vec![Some(scalar)],
    };
    if values.len() != columns.len() {
        let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        let given = count(values.len() as u64, "value");
        let message = format!("a record has {given} for the columns ({})", names.join(", "));
        return Err(Error::new(ErrorKind::Type, message));
    }
    Ok(values)
}

/// Fits a value to a type, as a file with this spelling would.
pub(crate) fn conform(value: Value, data_type: &DataType, spelling: &Spelling) -> Result<Value> {
    fit_untyped(value, data_type, spelling).map_err(|Refusal { found, misfit }| {
        Error::new(ErrorKind::Type, format!("{found} does not fit the type {data_type}{misfit}"))
    })
}

/// The parts of a message about a value that does not fit.
pub(crate) struct Refusal {
    pub(crate) found: String,
    pub(crate) misfit: Misfit,
}

/// [`conform`], for a caller that words the error itself.
pub(crate) fn fit_untyped(value: Value, data_type: &DataType, spelling: &Spelling) -> Result<Value, Refusal> {
    let kept = for_message(&value, data_type);
    spelling.fit(value, UNTYPED, data_type).map_err(|misfit| Refusal {
        found: kept.as_ref().map_or("a value".to_owned(), quoted),
        misfit: misfit.without_cure(),
    })
}
