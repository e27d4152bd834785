//! A file that is read into a running engine, at its caller's pace.

use std::fmt;
use std::sync::Arc;

use super::api::Engine;
use super::feeder::{DEFAULT_COMMIT_INTERVAL, Fed, Feeder, Until};
use super::files::opener;
use super::input::Input;
use super::shared::Shared;
use super::warnings::Warnings;
use super::writing::Commit;
use crate::sequence::{Merge, source_schema};
use crate::{Error, ErrorKind, Result};

/// Reads a file into a source as a replay does: a step for each record, and of any size. Sessions go on meanwhile.
///
/// With a state directory, it starts where the source's last feed has left the file. The source cannot be changed or
/// dropped while this lives.
///
/// ```
/// use millpond::{Engine, Input};
///
/// let mut engine = Engine::builder().workers(1).build()?;
/// engine.execute("CREATE TABLE airlines (carrier VARCHAR PRIMARY KEY, name VARCHAR);")?;
/// let mut feed = engine.feed("airlines", &Input::new("datasets/airlines.csv"))?;
/// let mut sizes = Vec::new();
/// while feed.read(10, || false)?.is_some() {
///     sizes.push(engine.query("SELECT * FROM airlines", ())?.len());
/// }
/// assert_eq!(sizes, [10, 16]);
/// # Ok::<(), millpond::Error>(())
/// ```
pub struct Feed {
    feeder: Feeder,
    shared: Arc<Shared>,
    warnings: Warnings,
    /// The writer keeps the source as it is for as long as this is there.
    _claim: Arc<()>,
}

impl Engine {
    /// Opens an input for a source that has no other.
    pub fn feed(&self, source: &str, input: &Input) -> Result<Feed> {
        self.0.check_may_use("a file")?;
        if self.in_transaction() {
            return Err(Error::new(ErrorKind::Usage, "a file that is read in steps cannot be part of a transaction"));
        }
        let shared = self.0.shared.clone();
        let mut writer = shared.writer()?;
        let entry = writer.views().catalog().find(source)?.clone();
        let claim = writer.claim(&entry)?;
        let schema = source_schema(&entry, writer.views().catalog())?;
        let opener = opener(&writer, shared.workers, input.follow);
        drop(writer);

        let merge = Merge::new(vec![opener.file(&entry, &input.file, schema)?], !input.skip_unreadable);
        let feeder = Feeder::new(merge, input.follow.then_some(DEFAULT_COMMIT_INTERVAL));
        Ok(Feed { feeder, shared, warnings: Warnings::default(), _claim: claim })
    }
}

impl Feed {
    /// Reads up to so many steps and commits them. It gives `None` if the input has no more for now.
    ///
    /// The steps of other sessions count too. It ends early if `should_stop` says so. At an error, the records before
    /// it are committed.
    pub fn read(&mut self, steps: u64, should_stop: impl Fn() -> bool) -> Result<Option<Commit>> {
        self.read_steps(steps, &should_stop)
    }

    /// Reads records as they come, and commits each within 100 ms, until `should_stop` says so or the input ends.
    pub fn follow(&mut self, should_stop: impl Fn() -> bool, mut warn: impl FnMut(String)) -> Result<()> {
        let warnings = &mut self.warnings;
        let fed = self.feeder.feed(&*self.shared, Until::Ended, &mut |merge| {
            take_warnings(warnings, merge).into_iter().for_each(&mut warn);
            Ok(should_stop())
        });
        self.take_warnings().into_iter().for_each(warn);
        self.commit(fed).map(drop)
    }

    /// How many records it has read.
    pub fn records(&self) -> u64 {
        self.feeder.merge().records()
    }

    /// What is new that the user should know of the input.
    pub fn take_warnings(&mut self) -> Vec<String> {
        take_warnings(&mut self.warnings, self.feeder.merge())
    }

    fn read_steps(&mut self, steps: u64, should_stop: &dyn Fn() -> bool) -> Result<Option<Commit>> {
        if steps == 0 {
            return Err(Error::new(ErrorKind::Usage, "a commit must have at least one step"));
        }
        let writer = self.shared.writer()?;
        let first_commit = writer.sequencer().open_commit();
        let until = Until::Steps(writer.sequencer().steps_taken().saturating_add(steps));
        drop(writer);

        let records_before = self.records();
        let fed = self.feeder.feed(&*self.shared, until, &mut |_| Ok(should_stop()));
        let is_caught_up = matches!(fed, Ok(Fed::All));
        let number = self.commit(fed)?;
        if is_caught_up && self.records() == records_before {
            return Ok(None);
        }
        Ok(Some(Commit { number, problems: self.shared.progress.problems(first_commit..=number) }))
    }

    /// Gives the number of the last commit.
    fn commit(&mut self, fed: Result<Fed>) -> Result<u64> {
        let mut writer = self.shared.writer()?;
        writer.settle()?;
        match fed? {
            Fed::Unreadable(problem) => Err(problem.into()),
            Fed::All | Fed::Paused | Fed::Stopped => Ok(writer.sequencer().open_commit().saturating_sub(1)),
        }
    }
}

fn take_warnings(warnings: &mut Warnings, merge: &Merge) -> Vec<String> {
    warnings.add(merge.take_notices());
    warnings.add_standing(merge.warnings());
    warnings.take()
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").field("records", &self.records()).finish_non_exhaustive()
    }
}
