//! Constructors of expressions that check types and insert casts.

mod arithmetic;
mod coercion;
mod literals;
mod operators;

pub(crate) use coercion::common_type;
pub(super) use coercion::{Literals, narrows_unasked, unify, widens};

use crate::error::{Error, ErrorKind};

pub(super) fn type_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Type, message)
}
