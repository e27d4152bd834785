//! The publication, which says whose changes a slot sends.

use postgres_protocol::escape::escape_literal;

use super::connection::Connection;
use super::describe::cured_by;
use super::table::Table;
use crate::connect::retry::Attempt;

/// Partitions' changes come under their own names, since the truncation of one would otherwise not be sent.
const OPTIONS: &str = "publish = 'insert, update, delete, truncate', publish_via_partition_root = false";

/// Whether it exists, and sends what it was made to.
pub(super) fn is_intact(connection: &mut Connection, name: &str) -> Attempt<bool> {
    let query = format!(
        "SELECT 1 FROM pg_publication \
         WHERE pubname = {} AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot",
        escape_literal(name)
    );
    Ok(!connection.query(&query)?.is_empty())
}

pub(super) fn check_may_create(connection: &mut Connection, role: &str) -> Attempt<()> {
    let query = "SELECT has_database_privilege(current_database(), 'CREATE'), quote_ident(current_database())";
    let [may_create, database] = connection.query_row(query)?;
    if may_create != "t" {
        let problem = format!("{role} may not make a publication in {database}");
        return Err(cured_by(problem, format!("GRANT CREATE ON DATABASE {database} TO {role}")).into());
    }
    Ok(())
}

/// Makes an empty one, in place of any that has its name.
pub(super) fn create(connection: &mut Connection, name: &str) -> Attempt<()> {
    connection
        .query(&format!("DROP PUBLICATION IF EXISTS {name}; CREATE PUBLICATION {name} WITH ({OPTIONS})"))
        .map(drop)
}

pub(super) fn remove(connection: &mut Connection, name: &str) -> Attempt<()> {
    connection.query(&format!("DROP PUBLICATION IF EXISTS {name}")).map(drop)
}

/// Leaves it with just these tables. Those that it has already are not touched.
pub(super) fn set_tables(connection: &mut Connection, name: &str, tables: &[Table]) -> Attempt<()> {
    let query = format!(
        "SELECT prrelid, prrelid::regclass FROM pg_publication_rel JOIN pg_publication ON pg_publication.oid = prpubid \
         WHERE pubname = {}",
        escape_literal(name)
    );
    let mut statements = Vec::new();
    for member in connection.query(&query)? {
        if tables.iter().all(|table| table.description.oid.to_string() != member[0]) {
            statements.push(format!("ALTER PUBLICATION {name} DROP TABLE ONLY {};", member[1]));
        }
    }
    for table in tables.iter().filter(|table| table.description.membership.is_none()) {
        let addition = format!("ALTER PUBLICATION {name} ADD TABLE ONLY {};", table.description.name);
        if !statements.contains(&addition) {
            statements.push(addition);
        }
    }
    connection.query(&statements.concat()).map(drop)
}
