//! Python's values to and from the library's. `millpond/_values.py` takes apart and builds those that are not built in.

use millpond::{DataType, Decimal, Error, ErrorKind, Field, Interval, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::errors::exception;

/// A list may hold itself.
const MAX_DEPTH: usize = 100;

pub(crate) fn to_value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    value_within(object, 0)
}

fn value_within(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    if depth > MAX_DEPTH {
        return Err(exception(Error::new(ErrorKind::Limit, format!("a value is nested more than {MAX_DEPTH} deep"))));
    }
    let part = |part: Bound<'_, PyAny>| value_within(&part, depth + 1);
    if object.is_none() {
        Ok(Value::Null)
    } else if let Ok(truth) = object.cast::<PyBool>() {
        Ok(Value::Boolean(truth.is_true()))
    } else if let Ok(text) = object.cast::<PyString>() {
        Ok(text.to_str()?.into())
    } else if object.is_instance_of::<PyInt>() {
        integer(object)
    } else if let Ok(number) = object.cast::<PyFloat>() {
        Ok(Value::Double(number.value()))
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        Ok(Value::Bytes(bytes.as_bytes().to_vec()))
    } else if let Ok(entries) = object.cast::<PyDict>() {
        entries.iter().map(|(key, value)| Ok((part(key)?, part(value)?))).collect::<PyResult<_>>().map(Value::Map)
    } else if object.is_instance_of::<PyList>() || object.is_exact_instance_of::<PyTuple>() {
        object.try_iter()?.map(|item| part(item?)).collect::<PyResult<_>>().map(Value::Array)
    } else {
        taken_apart(object, depth)
    }
}

/// One that is too great for any integer is its digits, which a `DOUBLE` or a `VARCHAR` can still take.
fn integer(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    if let Ok(narrow) = object.extract() {
        return Ok(Value::Int(narrow));
    }
    match object.extract() {
        Ok(wide) => Ok(Decimal::new(wide, 0).into()),
        Err(_) => Ok(object.str()?.to_str()?.into()),
    }
}

fn taken_apart(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    static TAKE_APART: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let take_apart = TAKE_APART.import(object.py(), "millpond._values", "take_apart")?;
    let (tag, parts): (Bound<'_, PyString>, Bound<'_, PyAny>) = take_apart.call1((object,))?.extract()?;
    Ok(match tag.to_str()? {
        "date" => Value::Date(parts.extract()?),
        "time" => Value::Time(parts.extract()?),
        "timestamp" => Value::Timestamp(parts.extract()?),
        "timestamptz" => Value::TimestampTz(parts.extract()?),
        "uuid" => Value::Uuid(parts.extract()?),
        "decimal" => {
            let (units, scale) = parts.extract()?;
            Decimal::new(units, scale).into()
        }
        "interval" => {
            let interval = parts.extract().ok().and_then(|(months, days, micros)| Interval::new(months, days, micros));
            interval.ok_or_else(|| exception(Error::new(ErrorKind::Data, "an interval is out of range")))?.into()
        }
        _ => value_within(&parts, depth + 1)?,
    })
}

pub(crate) fn to_dict<'py>(py: Python<'py>, values: Vec<Value>, fields: &[Field]) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (value, Field { name, data_type, .. }) in values.into_iter().zip(fields) {
        dict.set_item(name, to_object(py, value, data_type)?)?;
    }
    Ok(dict)
}

fn to_object<'py>(py: Python<'py>, value: Value, data_type: &DataType) -> PyResult<Bound<'py, PyAny>> {
    static BUILD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let build = BUILD.import(py, "millpond._values", "build")?;
    match (value, data_type) {
        (Value::Null, _) => Ok(py.None().into_bound(py)),
        (Value::Boolean(truth), _) => truth.into_bound_py_any(py),
        (Value::Int(number), _) => number.into_bound_py_any(py),
        (Value::Double(number), _) => number.into_bound_py_any(py),
        (Value::Text(text) | Value::Json(text), _) => text.into_bound_py_any(py),
        (Value::Bytes(bytes), _) => bytes.into_bound_py_any(py),
        (Value::Date(days), _) => build.call1(("date", days)),
        (Value::Time(micros), _) => build.call1(("time", micros)),
        (Value::Timestamp(micros), _) => build.call1(("timestamp", micros)),
        (Value::TimestampTz(micros), _) => build.call1(("timestamptz", micros)),
        (Value::Uuid(bytes), _) => build.call1(("uuid", bytes)),
        (Value::Decimal(decimal), _) => build.call1(("decimal", decimal.to_string())),
        (Value::Interval(span), _) => build.call1(("interval", (span.months(), span.days(), span.micros()))),
        (Value::Array(items), DataType::Array(element)) => {
            let items = items.into_iter().map(|item| to_object(py, item, element));
            items.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        (Value::Struct(values), DataType::Struct(fields)) => to_dict(py, values, fields).map(Bound::into_any),
        (Value::Map(entries), DataType::Map(key_type, value_type)) => {
            let entry = |(key, value)| Ok((to_object(py, key, key_type)?, to_object(py, value, value_type)?));
            build.call1(("map", entries.into_iter().map(entry).collect::<PyResult<Vec<_>>>()?))
        }
        (other, _) => other.to_string().into_bound_py_any(py),
    }
}

/// Names and types, where each type is SQL that declares it.
pub(crate) fn to_columns(fields: &[Field]) -> Vec<(String, String)> {
    fields.iter().map(|field| (field.name.clone(), declaration(&field.data_type))).collect()
}

fn declaration(data_type: &DataType) -> String {
    match data_type {
        // A column of nothing but NULLs may get any value later.
        DataType::Null => DataType::Varchar.to_string(),
        DataType::Array(element) => format!("ARRAY<{}>", declaration(element)),
        DataType::Map(key, value) => format!("MAP<{}, {}>", declaration(key), declaration(value)),
        DataType::Struct(fields) => {
            let field = |(name, declared): (String, String)| format!("\"{}\" {declared}", name.replace('"', "\"\""));
            format!("STRUCT<{}>", to_columns(fields).into_iter().map(field).collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}
