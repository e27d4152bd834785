//! The crate's one error type.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// The result of anything in millpond that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs that react to errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not SQL.
    Syntax,
    /// A statement names a stream or table that does not exist.
    UnknownRelation,
    /// A statement names a column that does not exist.
    UnknownColumn,
    /// A statement names a function that does not exist.
    UnknownFunction,
    /// A name is already taken.
    AlreadyExists,
    /// An expression has the wrong type.
    Type,
    /// A statement is well formed but has no meaning.
    Invalid,
    /// A statement needs something that millpond does not do.
    Unsupported,
    /// A record cannot be read.
    Data,
    /// A row has no value for a `NOT NULL` column.
    NotNull,
    /// A row breaks a `CHECK`.
    Check,
    /// An `UPDATE` would give a row the key of another.
    Unique,
    /// Another session has changed what a transaction read or wrote. It was undone, and can be run again.
    Conflict,
    /// A write has failed in the transaction, which can now only be rolled back.
    Aborted,
    /// An expression failed on a value.
    Expression,
    /// An `ASSERT` statement does not hold.
    Assertion,
    /// A documented limit was passed.
    Limit,
    /// The options or the order of calls make no sense.
    Usage,
    /// A file, socket or other system failed.
    Io,
    /// The reader of an output went away.
    ClosedOutput,
    /// A state directory cannot be used.
    State,
    /// A subscriber fell too far behind.
    Lagged,
    /// The work was cancelled.
    Cancelled,
    /// A worker panicked or was lost. The engine is unusable afterwards.
    Worker,
    /// A session or a transaction that may only read has tried to write.
    ReadOnly,
}

/// A failure, with where it happened and what would cure it, when those are known.
///
/// If the system or another crate caused it, that error is its [`source`](std::error::Error::source). The message
/// is whole without it.
///
/// ```
/// # let mut engine = millpond::Engine::builder().workers(1).build()?;
/// # engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count INT); INSERT INTO stock VALUES ('tea', 5);")?;
/// let error = engine.query("SELECT cuont FROM stock", ()).unwrap_err();
/// assert_eq!(error.kind(), millpond::ErrorKind::UnknownColumn);
/// assert_eq!(error.hint(), Some("did you mean count?"));
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    location: Option<String>,
    excerpt: Option<String>,
    hint: Option<String>,
    #[serde(skip)]
    cause: Cause,
}

/// Another crate's error, or just a text.
pub(crate) type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// It plays no part in comparisons, and stays in its process.
#[derive(Clone, Default)]
struct Cause(Option<Arc<dyn std::error::Error + Send + Sync>>);

impl PartialEq for Cause {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Cause {}

// Nothing changes it once it is made.
impl UnwindSafe for Cause {}
impl RefUnwindSafe for Cause {}

impl Error {
    /// Makes an error, for instance in a source or sink of your own.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, message, location: None, excerpt: None, hint: None, cause: Cause::default() }))
    }

    /// Keeps the error that caused it, for [`source`](std::error::Error::source) to give.
    ///
    /// ```
    /// use std::error::Error as _;
    /// use millpond::{Error, ErrorKind};
    ///
    /// let cause = "many".parse::<i32>().unwrap_err();
    /// let error = Error::new(ErrorKind::Data, "the count is no number").with_source(cause);
    /// assert!(error.source().unwrap().is::<std::num::ParseIntError>());
    /// ```
    #[must_use]
    pub fn with_source(mut self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        self.0.cause = Cause(Some(cause.into().into()));
        self
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Why it failed, in one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The place in a script or an input, such as `orders.csv:12`.
    pub fn location(&self) -> Option<&str> {
        self.0.location.as_deref()
    }

    /// What would cure it.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// One whose message is `what` and then that of its source.
    pub(crate) fn caused(kind: ErrorKind, what: impl fmt::Display, cause: impl Into<AnyError>) -> Self {
        let cause = cause.into();
        Self::new(kind, format!("{what}: {cause}")).with_source(cause)
    }

    /// A failure to `action` ("read orders.csv").
    pub(crate) fn io(action: impl fmt::Display, cause: io::Error) -> Self {
        let kind = if cause.kind() == io::ErrorKind::BrokenPipe { ErrorKind::ClosedOutput } else { ErrorKind::Io };
        Self::caused(kind, format_args!("cannot {action}"), cause)
    }

    /// Sets the location, unless a more precise one was set nearer to the cause.
    pub(crate) fn at(mut self, location: impl Into<String>) -> Self {
        self.0.location.get_or_insert_with(|| location.into());
        self
    }

    /// Puts a wider place before its own.
    pub(crate) fn within(mut self, place: String) -> Self {
        self.0.location = Some(match self.0.location.take() {
            Some(own) => format!("{place}, {own}"),
            None => place,
        });
        self
    }

    /// Adds the offending line with its caret, unless there is one already.
    pub(crate) fn with_excerpt(mut self, excerpt: impl Into<String>) -> Self {
        self.0.excerpt.get_or_insert_with(|| excerpt.into());
        self
    }

    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Puts what it was a failure of in front of the message.
    pub(crate) fn of(mut self, what: impl fmt::Display) -> Self {
        self.0.message = format!("{what}: {}", self.0.message);
        self
    }

    /// Adds a remark to the message, in brackets.
    #[cfg(any(feature = "kafka", feature = "postgres", feature = "sqlite"))]
    pub(crate) fn noting(mut self, remark: impl fmt::Display) -> Self {
        self.0.message = format!("{} ({remark})", self.0.message);
        self
    }

    /// Hints at the candidate that `name` is most likely a misspelling of.
    pub(crate) fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        let name = name.to_lowercase();
        let distance = |candidate: &str| strsim::osa_distance(&name, &candidate.to_lowercase());
        match candidates.into_iter().min_by_key(|candidate| distance(candidate)) {
            Some(nearest) if distance(nearest) <= name.len().div_ceil(3) => {
                self.with_hint(format!("did you mean {nearest}?"))
            }
            _ => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.0.location {
            write!(f, "{location}: ")?;
        }
        f.write_str(&self.0.message)?;
        if let Some(excerpt) = &self.0.excerpt {
            write!(f, "\n{excerpt}")?;
        }
        if let Some(hint) = &self.0.hint {
            write!(f, "\nhint: {hint}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.0.as_deref()?)
    }
}
