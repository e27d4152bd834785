//! The statements that concern a client's connection.

/// What a statement asks of a client's connection, for a front end that speaks PostgreSQL's protocol.
///
/// [`Statement::connection_command`](crate::Statement::connection_command) gives it. Names of settings are in lower
/// case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ConnectionCommand {
    /// `BEGIN` or `START TRANSACTION`.
    Begin {
        /// Whether it is `READ ONLY`.
        read_only: bool,
        /// Whether it is `REPEATABLE READ` or `SERIALIZABLE`.
        repeatable_read: bool,
        /// The settings that it names, such as `transaction_isolation`, with their values.
        modes: Vec<(String, String)>,
    },
    /// `COMMIT` or `END`.
    Commit,
    /// `ROLLBACK` or `ABORT`.
    Rollback,
    /// `SAVEPOINT`.
    Savepoint(String),
    /// `RELEASE SAVEPOINT`.
    Release(String),
    /// `ROLLBACK TO SAVEPOINT`.
    RollbackTo(String),
    /// `SET` or `RESET` of one setting.
    Set {
        /// The setting.
        name: String,
        /// `None` asks for the default.
        value: Option<String>,
        /// Whether it lasts only as long as the transaction.
        is_local: bool,
    },
    /// `SET TRANSACTION` or `SET SESSION CHARACTERISTICS`, as the settings that it changes.
    SetModes(Vec<(String, String)>),
    /// `RESET ALL`.
    ResetAll,
    /// `SHOW` of a setting, which may not exist.
    Show(String),
    /// `DEALLOCATE` of a prepared statement, or with `None` of all.
    Deallocate(Option<String>),
    /// `DISCARD ALL`.
    DiscardAll,
    /// `DECLARE … CURSOR`.
    Declare {
        /// The cursor.
        name: String,
        /// The text of its query.
        query: String,
        /// Whether it is `BINARY`.
        is_binary: bool,
        /// Whether it is `WITH HOLD`.
        is_held: bool,
    },
    /// `FETCH` or `MOVE`.
    Fetch {
        /// The cursor.
        name: String,
        /// Which rows.
        movement: Movement,
        /// Whether it is `MOVE`, which only counts them.
        is_silent: bool,
    },
    /// `CLOSE` of a cursor, or with `None` of all.
    Close(Option<String>),
    /// A statement that undoes what millpond never does, such as `UNLISTEN`, with its tag.
    Nothing(&'static str),
}

/// The rows that a `FETCH` asks for. A negative count goes backward.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Movement {
    /// So many of the next.
    Forward(i64),
    /// All that are left.
    ToEnd,
    /// The one with this number, counted from 1.
    Absolute(i64),
    /// The one that is so many ahead.
    Relative(i64),
}

#[cfg(test)]
mod tests {
    use crate::sql::parse;

    #[test]
    fn ksqldbs_statements_and_ordinary_queries_are_none() {
        let script = "SET 'auto.offset.reset' = 'earliest'; UNSET a; SHOW TABLES; SELECT version FROM t; SELECT 1";
        for statement in parse(script, None).unwrap() {
            assert_eq!(statement.connection_command(), None, "{}", statement.text());
        }
    }
}
