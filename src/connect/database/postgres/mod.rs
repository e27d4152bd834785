//! PostgreSQL's connection, its locks, and its way to write many rows.

mod arrays;

use std::collections::BTreeMap;
use std::error::Error as _;
use std::io;

use postgres::Client;
use postgres::types::{ToSql, Type};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::arrays::{column_type, execute_over, unnested};
use super::mirror::{Connection, Database};
use super::table::{Dialect, Table, list, quote};
use crate::connect::postgres::{Address, refusal};
use crate::connect::retry::{Attempt, Failure, OUTAGE};
use crate::value::Batch;
use crate::{Error, ErrorKind, Result};

/// The first version with `NULLS NOT DISTINCT`.
const OLDEST_VERSION: i32 = 15;

/// The name of the lock on creating tables. No table has it.
const CREATION_LOCK: &str = "";

pub(super) struct Postgres {
    address: Address,
    tls: MakeRustlsConnect,
}

impl Postgres {
    pub(super) fn new(url: &str) -> Result<Self> {
        let address = Address::parse(url)?;
        Ok(Self { tls: MakeRustlsConnect::new(address.tls.client_config()?), address })
    }
}

impl Database for Postgres {
    type Connection = Client;

    const DIALECT: Dialect = Dialect {
        column_type,
        key_constraint: "UNIQUE NULLS NOT DISTINCT",
        max_name_bytes: 63,
        reserved_columns: &["cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"],
    };

    fn describe(&self) -> String {
        self.address.to_string()
    }

    fn connect(&self) -> Attempt<Client> {
        let mut client = self.address.config.connect(self.tls.clone())?;
        let version = client.query_typed_one("SELECT current_setting('server_version_num')::int / 10000", &[])?;
        if version.try_get::<_, i32>(0)? < OLDEST_VERSION {
            let message = format!("a sink needs PostgreSQL {OLDEST_VERSION} or later");
            return Err(Error::new(ErrorKind::Unsupported, message).into());
        }
        Ok(client)
    }
}

impl Connection for Client {
    fn begin(&mut self, table: &str, creating: bool) -> Attempt<()> {
        // The timeout frees the locks of a connection that was cut without the server noticing.
        let timeout = OUTAGE.as_millis();
        let mut sql =
            format!("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = {timeout}");
        if creating {
            sql += &lock_sql(CREATION_LOCK);
        }
        sql += &lock_sql(table);
        Ok(self.batch_execute(&sql)?)
    }

    fn run(&mut self, sql: &str, parameters: &[&str]) -> Attempt<Option<Vec<String>>> {
        let parameters: Vec<_> = parameters.iter().map(|text| (text as &(dyn ToSql + Sync), Type::TEXT)).collect();
        let Some(row) = self.query_typed_opt(sql, &parameters)? else { return Ok(None) };
        let texts = (0..row.len()).map(|index| row.try_get(index)).collect::<Result<_, _>>()?;
        Ok(Some(texts))
    }

    fn is_marked(&mut self, name: &str) -> Attempt<Option<bool>> {
        let query = "SELECT EXISTS (SELECT FROM pg_constraint WHERE conrelid = found AND conname = 'kept_by_millpond')::text \
                     FROM to_regclass($1) AS found WHERE found IS NOT NULL";
        Ok(self.run(query, &[&quote(name)])?.map(|row| row[0] == "true"))
    }

    /// A key that admits NULLs cannot be the replica identity, and with none a published table refuses every change.
    fn allow_publishing(&mut self, table: &Table) -> Attempt<()> {
        let name = quote(&table.name);
        let query = "SELECT relname::text FROM pg_class \
                     WHERE oid = to_regclass($1) AND relreplident = 'd' AND pg_has_role(relowner, 'USAGE')";
        if self.run(query, &[&name])?.is_some() {
            self.batch_execute(&format!("ALTER TABLE {name} REPLICA IDENTITY FULL"))?;
        }
        Ok(())
    }

    /// `IS NOT DISTINCT FROM` cannot use an index, so there is a statement for each pattern of NULLs in the key.
    fn delete(&mut self, table: &Table, batch: &Batch, rows: &[usize]) -> Attempt<()> {
        let mut by_nulls = BTreeMap::<Vec<usize>, Vec<usize>>::new();
        for &row in rows {
            let nulls = table.key.iter().copied().filter(|&index| batch.column(index).is_null(row));
            by_nulls.entry(nulls.collect()).or_default().push(row);
        }
        for (nulls, rows) in by_nulls {
            let known: Vec<usize> = table.key.iter().copied().filter(|index| !nulls.contains(index)).collect();
            let mut tests: Vec<String> =
                nulls.iter().map(|&index| format!("{} IS NULL", table.columns[index])).collect();
            if !known.is_empty() {
                let names = list(known.iter().map(|&index| &table.columns[index]));
                tests.push(format!("({names}) IN ({})", unnested(batch, &known)));
            }
            let sql = format!("DELETE FROM {} WHERE {}", quote(&table.name), tests.join(" AND "));
            execute_over(self, &sql, table, batch, &known, &rows)?;
        }
        Ok(())
    }

    fn insert(&mut self, table: &Table, batch: &Batch, rows: &[usize], replacing: bool) -> Attempt<()> {
        let columns: Vec<usize> = (0..table.columns.len()).collect();
        execute_over(self, &table.insert_sql(&unnested(batch, &columns), replacing), table, batch, &columns, rows)
    }
}

/// A further statement, which holds a lock until the transaction ends.
fn lock_sql(name: &str) -> String {
    // Each half of the key is a signed 32-bit integer.
    let half = |name: &str| crc32fast::hash(name.as_bytes()) >> 1;
    format!("; SELECT pg_advisory_xact_lock({}, {})", half("millpond"), half(name))
}

impl From<postgres::Error> for Failure {
    fn from(cause: postgres::Error) -> Self {
        if let Some(reply) = cause.as_db_error() {
            let refused = refusal(reply.code().code(), reply.message(), reply.detail());
            return Self { error: refused.error.with_source(cause), ..refused };
        }

        let io_error = cause.source().and_then(|source| source.downcast_ref::<io::Error>());
        // A refused certificate comes as invalid data.
        let is_lost = io_error
            .is_some_and(|error| !matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput));
        let message = match cause.source() {
            Some(source) => format!("{cause}: {source}"),
            None => cause.to_string(),
        };
        let is_transient = is_lost || cause.is_closed();
        Self::new(Error::new(ErrorKind::Io, message).with_source(cause), is_transient)
    }
}
