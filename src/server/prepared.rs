//! Prepared statements, and the portals that hold their parameters and unsent rows.

use std::rc::Rc;

use super::backend::Response;
use super::command::Command;
use super::failure::{Answer, Failure, state};
use super::memory::Hold;
use super::values::{Formats, Oid, oid_of};
use crate::{DataType, Field, Value};

pub(super) struct Prepared {
    pub(super) command: Command,
    /// The types that the client gave.
    pub(super) declared: Vec<DataType>,
    /// Each parameter's type on the wire, and in the statement.
    pub(super) parameters: Vec<(Oid, DataType)>,
    pub(super) columns: Vec<Field>,
    pub(super) has_oid_arrays: bool,
    pub(super) _hold: Hold,
}

impl Prepared {
    /// A client that has only the statement's description would misread rows of other types.
    pub(super) fn check_columns(&self, response: &Response) -> Answer<()> {
        let oid = |column: &Field| oid_of(&column.data_type);
        match response {
            Response::Rows(cursor) if !cursor.columns.iter().map(oid).eq(self.columns.iter().map(oid)) => {
                Err(Failure::new(state::FEATURE_NOT_SUPPORTED, "cached plan must not change result type"))
            }
            _ => Ok(()),
        }
    }
}

pub(super) struct Portal {
    pub(super) statement: Rc<Prepared>,
    pub(super) values: Vec<Value>,
    pub(super) bytes: usize,
    pub(super) formats: Formats,
    /// Set once it has started.
    pub(super) response: Option<Response>,
    pub(super) _hold: Hold,
}
