//! A table as the database's catalog has it.

use postgres_protocol::escape::escape_literal;
use serde::Deserialize;

use super::connection::Connection;
use crate::connect::retry::Attempt;
use crate::value::postgres::Oid;
use crate::{Error, ErrorKind};

const QUERY: &str = include_str!("describe.sql");

#[derive(Debug, Deserialize)]
pub(super) struct Description {
    pub(super) oid: Oid,
    /// With its schema, and ready for SQL.
    pub(super) name: String,
    /// `r` for a table, and `p` for a partitioned one.
    pub(super) kind: char,
    pub(super) is_own: bool,
    /// Whether row security applies to this role.
    pub(super) hides_rows: bool,
    /// It changes whenever the table joins the publication, or that is altered.
    pub(super) membership: Option<String>,
    pub(super) columns: Vec<Column>,
    pub(super) keys: Vec<Key>,
    /// The tables that hold its rows: itself and any heirs, or its partitions.
    pub(super) leaves: Vec<Leaf>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Column {
    pub(super) name: String,
    /// It changes whenever the column is altered, which may have rewritten its values.
    pub(super) version: String,
    pub(super) type_oid: Oid,
    pub(super) type_name: String,
    /// The type inside any domains and arrays, with its modifier.
    pub(super) base_oid: Oid,
    pub(super) modifier: i32,
    pub(super) dimensions: u32,
    /// Those of an enum, whose values change when one is renamed.
    pub(super) labels: Vec<String>,
    pub(super) is_generated: bool,
    pub(super) is_readable: bool,
}

#[derive(Debug, Deserialize)]
pub(super) struct Key {
    pub(super) columns: Vec<String>,
    /// Whether it is the primary key or the replica identity.
    pub(super) is_identity: bool,
}

#[derive(Debug, Deserialize)]
pub(super) struct Leaf {
    pub(super) oid: Oid,
    pub(super) name: String,
    /// It changes whenever the partition is attached.
    pub(super) version: String,
    pub(super) is_logged: bool,
    pub(super) logs_whole_rows: bool,
    /// If not, the columns that the log has of an old row.
    pub(super) identity: Vec<String>,
}

/// Those of these tables that exist, in order.
pub(super) fn describe_all(
    connection: &mut Connection,
    names: &[&str],
    publication: &str,
) -> Attempt<Vec<Description>> {
    let names: Vec<String> = names.iter().map(|name| escape_literal(name)).collect();
    // The users' text goes in last, so that nothing in it is replaced.
    let query = QUERY.replace("$publication", &escape_literal(publication));
    let query = query.replace("unnest($names)", &format!("unnest(ARRAY[{}]::text[])", names.join(", ")));
    connection.query_as(&query)
}

pub(super) fn describe(connection: &mut Connection, name: &str, publication: &str) -> Attempt<Description> {
    check_schema(connection, name)?;
    describe_all(connection, &[name], publication)?.pop().ok_or_else(|| {
        let error = Error::new(ErrorKind::Invalid, format!("the database has no table {name}"));
        error.with_hint("write it as in a query there, such as 'public.orders' or 'sales.\"Orders\"'").into()
    })
}

/// The server's own refusal would not give the cure.
fn check_schema(connection: &mut Connection, table: &str) -> Attempt<()> {
    let query = format!(
        "SELECT quote_ident(nspname), quote_ident(current_user) FROM pg_namespace, parse_ident({}) parts \
         WHERE nspname = parts[cardinality(parts) - 1] AND NOT has_schema_privilege(oid, 'USAGE')",
        escape_literal(table)
    );
    match connection.query(&query)?.first().map(Vec::as_slice) {
        Some([schema, role]) => {
            let problem = format!("{role} may not use the schema {schema}");
            Err(cured_by(problem, format!("GRANT USAGE ON SCHEMA {schema} TO {role}")).into())
        }
        _ => Ok(()),
    }
}

/// A missing right or setting, with the statement that gives it.
pub(super) fn cured_by(problem: String, statement: String) -> Error {
    Error::new(ErrorKind::Invalid, problem).with_hint(format!("in the database, run: {statement};"))
}
