//! Errors as PostgreSQL reports them.

use std::io;

use pgwire::error::PgWireError;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};

use crate::{Error, ErrorKind, Problem};

/// More problems than these in one commit are only counted.
const MAX_WARNINGS: usize = 10;

pub(super) type Answer<T> = Result<T, Failure>;

/// The SQLSTATE codes that the server gives, under PostgreSQL's names.
pub(super) mod state {
    pub(crate) const SUCCESSFUL_COMPLETION: &str = "00000";
    pub(crate) const WARNING: &str = "01000";
    pub(crate) const CONNECTION_FAILURE: &str = "08006";
    pub(crate) const PROTOCOL_VIOLATION: &str = "08P01";
    pub(crate) const FEATURE_NOT_SUPPORTED: &str = "0A000";
    pub(crate) const DATA_EXCEPTION: &str = "22000";
    pub(crate) const NUMERIC_VALUE_OUT_OF_RANGE: &str = "22003";
    pub(crate) const DIVISION_BY_ZERO: &str = "22012";
    pub(crate) const CHARACTER_NOT_IN_REPERTOIRE: &str = "22021";
    pub(crate) const INVALID_PARAMETER_VALUE: &str = "22023";
    pub(crate) const INVALID_TEXT_REPRESENTATION: &str = "22P02";
    pub(crate) const INVALID_BINARY_REPRESENTATION: &str = "22P03";
    pub(crate) const BAD_COPY_FILE_FORMAT: &str = "22P04";
    pub(crate) const NOT_NULL_VIOLATION: &str = "23502";
    pub(crate) const UNIQUE_VIOLATION: &str = "23505";
    pub(crate) const CHECK_VIOLATION: &str = "23514";
    pub(crate) const ACTIVE_SQL_TRANSACTION: &str = "25001";
    pub(crate) const READ_ONLY_SQL_TRANSACTION: &str = "25006";
    pub(crate) const NO_ACTIVE_SQL_TRANSACTION: &str = "25P01";
    pub(crate) const IN_FAILED_SQL_TRANSACTION: &str = "25P02";
    pub(crate) const INVALID_SQL_STATEMENT_NAME: &str = "26000";
    pub(crate) const INVALID_AUTHORIZATION_SPECIFICATION: &str = "28000";
    pub(crate) const INVALID_PASSWORD: &str = "28P01";
    pub(crate) const INVALID_CURSOR_NAME: &str = "34000";
    pub(crate) const INVALID_SAVEPOINT_SPECIFICATION: &str = "3B001";
    pub(crate) const SERIALIZATION_FAILURE: &str = "40001";
    pub(crate) const SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION: &str = "42000";
    pub(crate) const SYNTAX_ERROR: &str = "42601";
    pub(crate) const UNDEFINED_COLUMN: &str = "42703";
    pub(crate) const UNDEFINED_OBJECT: &str = "42704";
    pub(crate) const DATATYPE_MISMATCH: &str = "42804";
    pub(crate) const UNDEFINED_FUNCTION: &str = "42883";
    pub(crate) const UNDEFINED_TABLE: &str = "42P01";
    pub(crate) const DUPLICATE_CURSOR: &str = "42P03";
    pub(crate) const DUPLICATE_PREPARED_STATEMENT: &str = "42P05";
    pub(crate) const DUPLICATE_TABLE: &str = "42P07";
    pub(crate) const INSUFFICIENT_RESOURCES: &str = "53000";
    pub(crate) const OUT_OF_MEMORY: &str = "53200";
    pub(crate) const TOO_MANY_CONNECTIONS: &str = "53300";
    pub(crate) const PROGRAM_LIMIT_EXCEEDED: &str = "54000";
    pub(crate) const OBJECT_NOT_IN_PREREQUISITE_STATE: &str = "55000";
    pub(crate) const QUERY_CANCELED: &str = "57014";
    pub(crate) const IO_ERROR: &str = "58030";
    pub(crate) const ASSERT_FAILURE: &str = "P0004";
    pub(crate) const INTERNAL_ERROR: &str = "XX000";
}

/// The tags of a report's fields.
const SEVERITY_FOR_PEOPLE: u8 = b'S';
const SEVERITY_FOR_PROGRAMS: u8 = b'V';
const CODE: u8 = b'C';
const MESSAGE: u8 = b'M';
const DETAIL: u8 = b'D';
const HINT: u8 = b'H';
const CONTEXT: u8 = b'W';

/// An error or a notice for the client.
#[derive(Debug)]
pub(super) struct Failure {
    severity: &'static str,
    fields: Vec<(u8, String)>,
}

impl Failure {
    pub(super) fn new(code: &str, message: impl AsRef<str>) -> Self {
        Self { severity: "ERROR", fields: Vec::new() }.with(CODE, code).with(MESSAGE, message.as_ref())
    }

    /// A failure that ends the connection.
    pub(super) fn fatal(code: &str, message: impl AsRef<str>) -> Self {
        Self::new(code, message).into_fatal()
    }

    pub(super) fn into_fatal(self) -> Self {
        Self { severity: "FATAL", ..self }
    }

    pub(super) fn is_fatal(&self) -> bool {
        self.severity == "FATAL"
    }

    pub(super) fn with_hint(self, hint: &str) -> Self {
        self.with(HINT, hint)
    }

    /// Says what was being read.
    pub(super) fn within(self, context: impl AsRef<str>) -> Self {
        self.with(CONTEXT, context.as_ref())
    }

    fn with(mut self, tag: u8, text: &str) -> Self {
        if !text.is_empty() {
            self.fields.retain(|(known, _)| *known != tag);
            self.fields.push((tag, without_nul(text)));
        }
        self
    }

    fn into_fields(self) -> Vec<(u8, String)> {
        let mut fields =
            vec![(SEVERITY_FOR_PEOPLE, self.severity.to_owned()), (SEVERITY_FOR_PROGRAMS, self.severity.to_owned())];
        fields.extend(self.fields);
        fields
    }

    pub(super) fn into_response(self) -> ErrorResponse {
        ErrorResponse::new(self.into_fields())
    }
}

pub(super) fn notice(message: &str) -> NoticeResponse {
    let report = Failure { severity: "NOTICE", ..Failure::new(state::SUCCESSFUL_COMPLETION, message) };
    NoticeResponse::new(report.into_fields())
}

pub(super) fn warning(message: &str) -> NoticeResponse {
    NoticeResponse::new(Failure { severity: "WARNING", ..Failure::new(state::WARNING, message) }.into_fields())
}

/// For the problems of one commit.
pub(super) fn warnings_of(problems: &[Problem]) -> Vec<NoticeResponse> {
    let mut warnings: Vec<_> =
        problems.iter().take(MAX_WARNINGS).map(|problem| warning(&problem.to_string())).collect();
    if problems.len() > MAX_WARNINGS {
        warnings.push(warning(&format!("the commit has {} more problems", problems.len() - MAX_WARNINGS)));
    }
    warnings
}

/// The protocol's strings end at a zero byte, so one inside users' text would break its message apart.
pub(super) fn without_nul(text: &str) -> String {
    text.replace('\0', "\\0")
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let failure = Self::new(code_of(&error), error.message());
        let excerpt = excerpt_of(&error);
        // An excerpt shows the place better than a line and column do.
        let location = if excerpt.is_empty() { error.location() } else { None };
        failure
            .with(DETAIL, &excerpt)
            .with(HINT, error.hint().unwrap_or_default())
            .with(CONTEXT, location.unwrap_or_default())
    }
}

/// The lines that an error shows between its message and its hint.
fn excerpt_of(error: &Error) -> String {
    let whole = error.to_string();
    let Some((_, after_message)) = whole.split_once(&format!("{}\n", error.message())) else { return String::new() };
    let lines = after_message.lines().take_while(|line| !line.starts_with("hint: "));
    // Each line is indented alike, so the caret stays under its place only if the first starts a line too.
    lines.map(|line| format!("\n{line}")).collect()
}

fn code_of(error: &Error) -> &'static str {
    let mentions = |words: &str| error.message().contains(words);
    match error.kind() {
        ErrorKind::Syntax => state::SYNTAX_ERROR,
        ErrorKind::UnknownRelation => state::UNDEFINED_TABLE,
        ErrorKind::UnknownColumn => state::UNDEFINED_COLUMN,
        ErrorKind::UnknownFunction => state::UNDEFINED_FUNCTION,
        ErrorKind::AlreadyExists => state::DUPLICATE_TABLE,
        ErrorKind::Type => state::DATATYPE_MISMATCH,
        ErrorKind::Invalid => state::SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION,
        ErrorKind::Unsupported => state::FEATURE_NOT_SUPPORTED,
        ErrorKind::Expression if mentions("division by zero") => state::DIVISION_BY_ZERO,
        ErrorKind::Expression if mentions("overflow") => state::NUMERIC_VALUE_OUT_OF_RANGE,
        ErrorKind::Expression | ErrorKind::Data => state::DATA_EXCEPTION,
        ErrorKind::NotNull => state::NOT_NULL_VIOLATION,
        ErrorKind::Check => state::CHECK_VIOLATION,
        ErrorKind::Unique => state::UNIQUE_VIOLATION,
        ErrorKind::Conflict => state::SERIALIZATION_FAILURE,
        ErrorKind::Aborted => state::IN_FAILED_SQL_TRANSACTION,
        ErrorKind::ReadOnly => state::READ_ONLY_SQL_TRANSACTION,
        ErrorKind::Assertion => state::ASSERT_FAILURE,
        ErrorKind::Limit => state::PROGRAM_LIMIT_EXCEEDED,
        ErrorKind::Usage => state::OBJECT_NOT_IN_PREREQUISITE_STATE,
        ErrorKind::Io | ErrorKind::ClosedOutput | ErrorKind::State => state::IO_ERROR,
        ErrorKind::Lagged => state::INSUFFICIENT_RESOURCES,
        ErrorKind::Cancelled => state::QUERY_CANCELED,
        _ => state::INTERNAL_ERROR,
    }
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::fatal(state::CONNECTION_FAILURE, cause.to_string())
    }
}

impl From<PgWireError> for Failure {
    fn from(cause: PgWireError) -> Self {
        Self::fatal(state::PROTOCOL_VIOLATION, cause.to_string())
    }
}
