//! A source, matched with the table that feeds it.

use std::sync::Arc;

use postgres_protocol::escape::escape_identifier;
use sha2::{Digest, Sha256};

use super::connection::Connection;
use super::describe::{Column, Description, Leaf, cured_by, describe_all};
use super::types::can_hold;
use crate::connect::retry::Attempt;
use crate::format::SourceSchema;
use crate::plan::Relation;
use crate::setting::rebuild;
use crate::value::{find_name, same_name};
use crate::{Error, ErrorKind, Field, Result};

/// A source that names a table.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub(crate) relation: Arc<Relation>,
    pub(crate) schema: SourceSchema,
    /// As `POSTGRES_TABLE` has it.
    pub(crate) table: String,
}

/// A table that can feed its source.
pub(super) struct Table {
    pub(super) source: Wanted,
    pub(super) description: Description,
    /// For each of the source's columns, its place among the table's.
    places: Vec<usize>,
}

impl Table {
    /// `role` is the one that reads it, ready for SQL.
    pub(super) fn new(source: &Wanted, description: Description, role: &str) -> Result<Self> {
        let columns = source.relation.visible_columns().iter();
        let places = columns.map(|field| place_of(field, source, &description)).collect::<Result<_>>()?;
        let table = Self { source: source.clone(), description, places };
        if table.columns().any(|column| !column.is_readable) {
            let name = &table.description.name;
            return Err(cured_by(format!("{role} may not read {name}"), format!("GRANT SELECT ON {name} TO {role}")));
        }
        Ok(table)
    }

    /// In the source's order.
    pub(super) fn columns(&self) -> impl Iterator<Item = &Column> {
        self.places.iter().map(|&place| &self.description.columns[place])
    }

    /// Refuses a table whose changes would be misread, or whose own writers a publication would break.
    pub(super) fn check_can_be_followed(&self, role: &str) -> Result<()> {
        let Description { name, kind, leaves, .. } = &self.description;
        let refusal = |reason: String, hint: &str| {
            Err(Error::new(ErrorKind::Unsupported, format!("{name} cannot be followed: {reason}")).with_hint(hint))
        };
        if !matches!(kind, 'r' | 'p') {
            return refusal("it is not a table".to_owned(), "follow the tables behind it, and write its query here");
        }
        if *kind == 'r' && leaves.len() > 1 {
            let hint = "follow the tables that inherit from it, each as a source, and put them together with UNION ALL";
            return refusal("other tables inherit from it, and a query has their rows too".to_owned(), hint);
        }
        if let Some(leaf) = leaves.iter().find(|leaf| !leaf.is_logged) {
            let hint = format!("if it is UNLOGGED, run: ALTER TABLE {} SET LOGGED;", leaf.name);
            return refusal(format!("the database does not log the changes of {}", leaf.name), &hint);
        }
        if let Some(column) = self.columns().find(|column| column.is_generated) {
            let reason = format!("its column {} is generated, and such values are not sent", column.name);
            return refusal(reason, "leave it out, and compute it in a view");
        }
        self.check_key()?;
        leaves.iter().try_for_each(|leaf| self.check_identity(leaf))?;
        if self.description.hides_rows {
            let problem = format!("row security hides rows of {name} from {role}, which its changes would show");
            return Err(cured_by(problem, format!("ALTER ROLE {role} BYPASSRLS")));
        }
        if !self.description.is_own && self.description.membership.is_none() {
            let problem = format!("only the owner of {name} can publish it");
            return Err(cured_by(problem, format!("ALTER TABLE {name} OWNER TO {role}")));
        }
        Ok(())
    }

    /// While it stays the same, the stream has every change to the values that the source holds.
    pub(super) fn fingerprint(&self) -> String {
        let Description { oid, membership, leaves, .. } = &self.description;
        let fields = self.source.relation.visible_columns().iter().zip(self.columns());
        let columns: Vec<_> = fields
            .map(|(field, column)| (field.data_type.to_string(), &column.name, &column.version, &column.labels))
            .collect();
        let leaves: Vec<_> = leaves.iter().map(|leaf| (leaf.oid, &leaf.version)).collect();
        let facts = serde_json::json!([oid, membership, columns, leaves, self.source.relation.key]);
        Sha256::digest(facts.to_string()).iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// The query for its rows. Columns that nothing reads are NULL.
    pub(super) fn query(&self) -> String {
        let item = |(at, column): (usize, &Column)| match self.source.schema.is_built(at) {
            true => escape_identifier(&column.name),
            false => "NULL".to_owned(),
        };
        let items: Vec<String> = self.columns().enumerate().map(item).collect();
        format!("SELECT {} FROM {}", items.join(", "), self.description.name)
    }

    /// What the user should know of the columns that a source lacks, although it declares none.
    pub(super) fn lacking_columns(&self) -> Vec<String> {
        let table = &self.description.name;
        let source = &self.source.relation.name;
        let notice = |column: &Column| {
            let Column { name, type_name, .. } = column;
            let lack = format!("{source} lacks the column {name} of {table}");
            if column.is_generated {
                format!("{lack}, since generated values are not sent; compute it in a view")
            } else if self.columns().any(|own| same_name(&own.name, name)) {
                format!("{lack}, whose name differs from another's only in case")
            } else {
                format!("{lack}, which has the type {type_name}; ALTER TABLE {source} ADD COLUMN takes it")
            }
        };
        let is_lacking = |column: &&Column| self.columns().all(|own| own.name != column.name);
        match self.source.schema.takes_all_columns() {
            true => self.description.columns.iter().filter(is_lacking).map(notice).collect(),
            false => Vec::new(),
        }
    }

    fn key(&self) -> Option<Vec<&String>> {
        let key = self.source.relation.key.as_ref()?;
        Some(key.iter().map(|&column| &self.description.columns[self.places[column]].name).collect())
    }

    fn check_key(&self) -> Result<()> {
        let Some(key) = self.key() else { return Ok(()) };
        if self.description.keys.iter().any(|unique| unique.columns.iter().all(|column| key.contains(&column))) {
            return Ok(());
        }
        let message =
            format!("the key of {} need not be unique in {}", self.source.relation.name, self.description.name);
        Err(Error::new(ErrorKind::Invalid, message)
            .with_hint("use the columns of a key there that is not DEFERRABLE and has no NULLs, or declare no key"))
    }

    /// The log must have enough of an old row to find it here.
    fn check_identity(&self, leaf: &Leaf) -> Result<()> {
        let has_key = self.key().is_some_and(|key| key.iter().all(|column| leaf.identity.contains(column)));
        if leaf.logs_whole_rows || has_key {
            return Ok(());
        }
        let problem = match leaf.identity.as_slice() {
            [] => format!("{} has no replica identity, so publishing it would make its updates fail", leaf.name),
            columns => format!(
                "{} logs only ({}) of an old row, and {} does not have that as its key",
                leaf.name,
                columns.join(", "),
                self.source.relation.name
            ),
        };
        Err(cured_by(problem, format!("ALTER TABLE {} REPLICA IDENTITY FULL", leaf.name)))
    }
}

/// The tables of some sources as they are now. `None` if any of them could not be followed.
pub(super) fn describe_sources<'a>(
    connection: &mut Connection,
    sources: impl IntoIterator<Item = &'a Wanted>,
    publication: &str,
    role: &str,
) -> Attempt<Option<Vec<Table>>> {
    let sources: Vec<&Wanted> = sources.into_iter().collect();
    let names: Vec<&str> = sources.iter().map(|source| source.table.as_str()).collect();
    let descriptions = match describe_all(connection, &names, publication) {
        Ok(descriptions) if descriptions.len() == sources.len() => descriptions,
        Err(failure) if failure.is_transient => return Err(failure),
        _ => return Ok(None),
    };
    let table = |(source, description)| {
        let table = Table::new(source, description, role).ok()?;
        table.check_can_be_followed(role).is_ok().then_some(table)
    };
    Ok(sources.into_iter().zip(descriptions).map(table).collect())
}

fn place_of(field: &Field, source: &Wanted, table: &Description) -> Result<usize> {
    let names = || table.columns.iter().map(|column| column.name.as_str());
    let hint = format!(
        "edit the definition of {}, or infer it again with {}",
        source.relation.name,
        rebuild(&source.relation.name)
    );
    let Some(place) = find_name(names(), &field.name) else {
        let error = Error::new(ErrorKind::UnknownColumn, format!("{} has no column {}", table.name, field.name));
        return Err(error.with_hint(hint).suggest(&field.name, names()));
    };
    let column = &table.columns[place];
    if !can_hold(&field.data_type, column) {
        let Field { name, data_type } = field;
        let message =
            format!("the column {name} of {} has the type {}, which is no {data_type}", table.name, column.type_name);
        return Err(Error::new(ErrorKind::Type, message).with_hint(hint));
    }
    Ok(place)
}
