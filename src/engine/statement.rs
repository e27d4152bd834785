//! Statements as the API shows them, and what comes of running one.

use std::sync::Arc;

use super::explain::plan_columns;
use crate::Result;
use crate::sql::{self, Bound, ConnectionCommand, Parsed};
use crate::store::{Rows, Subscription};
use crate::value::{DataType, Field};

/// One parsed statement, which can be run any number of times.
///
/// ```
/// use millpond::{Engine, Statement};
///
/// let mut engine = Engine::builder().workers(1).build()?;
/// engine.execute("CREATE TABLE seats (seat INT PRIMARY KEY, guest VARCHAR);")?;
/// let book = Statement::parse("INSERT INTO seats VALUES ($1, $2);")?.remove(0);
/// engine.run(&book, &[1.into(), "first".into()])?;
/// engine.run(&book, &[2.into(), "second".into()])?;
/// assert_eq!(engine.query("SELECT * FROM seats", ())?.len(), 2);
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Statement(pub(super) Arc<Parsed>);

impl Statement {
    /// Splits a script into its statements.
    pub fn parse(script: &str) -> Result<Vec<Self>> {
        Ok(sql::parse(script, None)?.into_iter().map(|parsed| Self(Arc::new(parsed))).collect())
    }

    /// Whether the text ends with a whole statement, so that a prompt need not wait for more.
    pub fn is_complete(text: &str) -> bool {
        sql::is_complete(text)
    }

    /// The statement as it was written.
    pub fn text(&self) -> &str {
        self.0.text()
    }

    /// Its first words, such as `SELECT` or `CREATE TABLE`.
    pub fn command(&self) -> &'static str {
        self.0.command()
    }

    /// Whether it changes neither rows nor definitions.
    pub(crate) fn is_read(&self) -> bool {
        match self.command() {
            "SELECT" | "SHOW" | "DESCRIBE" | "EXPLAIN" | "BEGIN" | "WAIT" => true,
            "COPY" => !self.0.canonical().contains(" FROM STDIN"),
            _ => false,
        }
    }

    /// What it asks of a client's connection, if that is its purpose.
    ///
    /// A front end that has connections carries these out itself. An engine that is given one begins or ends its
    /// transaction, keeps a plain `SET` as a property, and refuses what only a connection can answer.
    ///
    /// ```
    /// use millpond::{ConnectionCommand, Statement};
    ///
    /// let statements = Statement::parse("BEGIN READ ONLY; SELECT 1;")?;
    /// assert!(matches!(statements[0].connection_command(), Some(ConnectionCommand::Begin { read_only: true, .. })));
    /// assert_eq!(statements[1].connection_command(), None);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn connection_command(&self) -> Option<ConnectionCommand> {
        self.0.connection_command()
    }
}

/// What a statement takes and gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signature {
    /// The types of `$1`, `$2` and so on.
    pub parameters: Vec<DataType>,
    /// The columns of its rows or changes. Empty if it gives none.
    pub columns: Vec<Field>,
    /// For a push query, whether it gives a stream's events and not a table's changes.
    pub is_stream: Option<bool>,
    /// As in [`Bound`].
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    pub(crate) has_oid_arrays: bool,
}

impl Signature {
    pub(super) fn of(Bound { statement, parameters, has_oid_arrays, .. }: Bound) -> Self {
        let mut is_stream = None;
        let columns = match &statement {
            sql::Statement::Select(query) => query.columns().to_vec(),
            sql::Statement::Push { view, .. } => {
                is_stream = Some(view.relation.is_stream());
                view.relation.visible_columns().to_vec()
            }
            sql::Statement::Returning { returning, .. } => returning.columns.clone(),
            sql::Statement::Explain { .. } => plan_columns(),
            _ => Vec::new(),
        };
        Self { parameters, columns, is_stream, has_oid_arrays }
    }
}

/// The result of a statement.
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// It has no result to show.
    #[non_exhaustive]
    Done {
        /// As [`Statement::command`] gives it.
        tag: &'static str,
        /// How many rows it inserted, updated or deleted.
        rows: Option<u64>,
        /// What the user should know.
        notices: Vec<String>,
    },
    /// The answer to a pull query, or to `SHOW`, `DESCRIBE` or `EXPLAIN`.
    Rows(Rows),
    /// A push query, which runs until this is dropped.
    Subscription(Subscription),
    /// `COPY … FROM STDIN`. The caller reads the rows, and gives them to [`insert_values`](super::Engine::insert_values).
    #[non_exhaustive]
    CopyIn {
        /// The source to write to.
        table: String,
        /// The columns that the rows have.
        columns: Vec<Field>,
        /// How they are written.
        options: CopyOptions,
    },
    /// `COPY … TO STDOUT`.
    #[non_exhaustive]
    CopyOut {
        /// The rows or the subscription.
        of: Box<Outcome>,
        /// How to write them.
        options: CopyOptions,
    },
}

/// The options of `COPY`, with PostgreSQL's meanings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyOptions {
    /// CSV, and not PostgreSQL's text format.
    pub csv: bool,
    /// PostgreSQL's binary format, which takes no other option.
    pub binary: bool,
    /// Whether the first line names the columns.
    pub header: bool,
    /// The separator, if it is not the format's own.
    pub delimiter: Option<char>,
    /// The text for NULL, if it is not the format's own.
    pub null: Option<String>,
}

impl From<sql::CopyOptions> for CopyOptions {
    fn from(sql::CopyOptions { csv, binary, header, delimiter, null }: sql::CopyOptions) -> Self {
        Self { csv, binary, header, delimiter, null }
    }
}
