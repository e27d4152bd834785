//! Files that a program gives to a running engine.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::api::Engine;
use super::files::WholeFile;
use super::outcome::Outcome;
use super::records::RecordMaker;
use super::write::Write;
use crate::connect::file::FileInput;
use crate::runtime::Records;
use crate::sequence::{Written, WrittenRows};
use crate::setting::FEED;
use crate::sql::Entry;
use crate::{Error, ErrorKind, Result};

/// A file, a glob, a folder or a pipe, to be read with the options of the source that it is given to.
///
/// ```
/// use millpond::{Engine, Input};
///
/// let airlines = Input::new("datasets/airlines.csv");
/// let mut engine = Engine::builder().workers(1).build()?;
/// engine.create_like("CREATE TABLE airlines (PRIMARY KEY (carrier))", &airlines)?;
/// assert_eq!(engine.insert_file("airlines", &airlines)?, 16);
/// assert_eq!(engine.replace_file("airlines", &airlines)?, 0);
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Input {
    pub(super) file: FileInput,
    pub(super) follow: bool,
    pub(super) skip_unreadable: bool,
}

impl Input {
    /// The extension gives the format.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { file: FileInput::path(path), follow: false, skip_unreadable: false }
    }

    /// Has a [`Feed`](crate::Feed) of it expect more: new lines, new files, and rotation.
    pub fn follow(self, follow: bool) -> Self {
        Self { file: self.file.growing(follow), follow, ..self }
    }

    /// Has a [`Feed`](crate::Feed) of it go on past a record that cannot be read, which is then a problem of its commit.
    pub fn skip_unreadable(self, skip_unreadable: bool) -> Self {
        Self { skip_unreadable, ..self }
    }
}

impl Engine {
    /// Runs a `CREATE` whose source takes from this input the columns that it does not declare. It gets no rows.
    pub fn create_like(&mut self, sql: &str, input: &Input) -> Result<Outcome> {
        self.0.check_may_use("a file")?;
        self.0.sample = Some(input.file.clone());
        let outcome = self.run(sql, ());
        self.0.sample = None;
        outcome
    }

    /// Adds a file's records as one step, and gives their number. If one cannot be read, none is added.
    pub fn insert_file(&mut self, source: &str, input: &Input) -> Result<u64> {
        self.write_file(source, input, |_, written| Ok(Write::Rows(written)))
    }

    /// [`replace`](Self::replace), with the rows of a file.
    pub fn replace_file(&mut self, table: &str, input: &Input) -> Result<u64> {
        self.write_file(table, input, Write::replacement)
    }

    fn write_file(
        &mut self,
        name: &str,
        input: &Input,
        write: fn(&Arc<RecordMaker>, Written) -> Result<Write>,
    ) -> Result<u64> {
        self.0.check_may_use("a file")?;
        let tables = &self.0.shared.store.snapshot();
        let guard = &self.0.guard.clone();
        let threads = self.0.shared.workers;

        let mut warnings = Vec::new();
        let count = self.0.write_to(name, |source, maker, reservation| {
            check_is_plain(source)?;
            let mut parts = Vec::new();
            warnings = WholeFile { file: &input.file, source, tables, threads, guard }.read(&mut |records| {
                reservation.grow(WrittenRows::cost_of(&records))?;
                // All are of one step, whatever their `__commit`.
                let records = Records { transactions: Vec::new(), ..Arc::unwrap_or_clone(records) };
                parts.push(Arc::new(maker.as_written(records)));
                Ok(())
            })?;
            write(maker, Written { relation: maker.relation.clone(), rows: WrittenRows::Columns(parts) })
        })?;
        self.0.warnings.add(warnings);
        Ok(count)
    }
}

/// Snapshots and change events can empty a table or keep its values, which the rows of a write cannot.
fn check_is_plain(source: &Entry) -> Result<()> {
    let has_envelope = source.properties.text("ENVELOPE").is_some_and(|name| !name.eq_ignore_ascii_case("none"));
    if !has_envelope && source.properties.flag("SNAPSHOT") != Some(true) {
        return Ok(());
    }
    let message = format!("{} has an ENVELOPE or is a SNAPSHOT, so its file cannot be one write", source.relation.name);
    Err(Error::new(ErrorKind::Usage, message).with_hint(format!("read it with {FEED}")))
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Input").field(&self.file.name()).finish()
    }
}
