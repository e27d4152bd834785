//! The public form of the statements that concern a client's connection.

/// What a statement asks of a client's connection, for a front end that speaks PostgreSQL's protocol.
///
/// [`Statement::connection_command`](crate::Statement::connection_command) gives it. Names of settings are in lower
/// case.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConnectionCommand {
    /// `BEGIN` or `START TRANSACTION`.
    #[non_exhaustive]
    Begin {
        /// Whether it is `READ ONLY`.
        read_only: bool,
        /// Whether it is `REPEATABLE READ` or `SERIALIZABLE`.
        repeatable_read: bool,
    },
    /// `COMMIT` or `END`.
    Commit,
    /// `ROLLBACK` or `ABORT`.
    Rollback,
    /// `SET` or `RESET` of one setting.
    #[non_exhaustive]
    Set {
        /// The setting.
        name: String,
        /// `None` asks for the default.
        value: Option<String>,
    },
    /// `RESET ALL`.
    ResetAll,
    /// `SHOW` of a setting, which may not exist.
    Show(String),
    /// `DEALLOCATE` of a prepared statement, or with `None` of all.
    Deallocate(Option<String>),
    /// `DISCARD ALL`.
    DiscardAll,
    /// A `SELECT` of nothing but this function: `version`, `current_schema`, `current_database`, `current_user` or
    /// `session_user`.
    Identity(String),
}
