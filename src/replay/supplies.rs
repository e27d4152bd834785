//! The inputs that were given for sources, and the files behind them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::connect::file::FileInput;
use crate::sql::Properties;
use crate::value::same_name;
use crate::{Error, ErrorKind, Result, Source};

/// An input that was given for a source by name.
pub(super) enum Supply {
    Path(PathBuf),
    File(FileInput),
    /// The user's own system that has this number.
    Custom(usize),
    /// The records of the table before it, as events, whether they add or remove.
    #[cfg(feature = "cli")]
    Echo,
}

#[derive(Default)]
pub(super) struct Supplies {
    given: Vec<(String, Supply)>,
    custom: Vec<Box<dyn Source>>,
    /// Each path that is read. A pipe must be opened once, for inference and for its records.
    files: RefCell<BTreeMap<PathBuf, FileInput>>,
}

impl Supplies {
    pub(super) fn add(&mut self, source: &str, supply: Supply) {
        self.given.push((source.to_owned(), supply));
    }

    /// Gives its number.
    pub(super) fn add_custom(&mut self, system: Box<dyn Source>) -> usize {
        self.custom.push(system);
        self.custom.len() - 1
    }

    pub(super) fn take_custom(&mut self) -> Vec<Box<dyn Source>> {
        std::mem::take(&mut self.custom)
    }

    /// Notes a file that has been opened already.
    #[cfg(feature = "cli")]
    pub(super) fn reuse(&mut self, path: &Path, file: FileInput) {
        self.files.get_mut().insert(path.to_owned(), file);
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.given.iter().map(|(name, _)| name.as_str())
    }

    /// The same inputs for another replay, with what `again` makes of each file that has been asked for.
    pub(super) fn repeated(&self, mut again: impl FnMut(&FileInput) -> Result<FileInput>) -> Result<Self> {
        let mut repeated = Self::default();
        for (name, supply) in &self.given {
            let supply = match supply {
                Supply::Path(path) => Supply::Path(path.clone()),
                Supply::File(file) => Supply::File(again(file)?),
                _ => {
                    let message = format!("{name} has a source of your own, which cannot be read more than once");
                    return Err(Error::new(ErrorKind::Usage, message).with_hint("write its records to a file first"));
                }
            };
            repeated.add(name, supply);
        }
        for (path, file) in self.files() {
            repeated.files.get_mut().insert(path, again(&file)?);
        }
        Ok(repeated)
    }

    pub(super) fn take_given(&mut self) -> Vec<(String, Supply)> {
        std::mem::take(&mut self.given)
    }

    /// The path that feeds a source: one that was given, or else its own `PATH`, which is relative to the `script`.
    pub(super) fn path_of(&self, source: &str, properties: &Properties, script: Option<&Path>) -> Option<PathBuf> {
        match self.given_for(source) {
            Some(Supply::Path(path)) => Some(path.clone()),
            Some(_) => None,
            None => Some(beside(script, properties.text("PATH")?)),
        }
    }

    /// The file that feeds a source, if one does.
    pub(super) fn file_of(&self, source: &str, properties: &Properties, script: Option<&Path>) -> Option<FileInput> {
        match self.given_for(source) {
            Some(Supply::File(file)) => Some(file.clone()),
            _ => Some(self.file_at(self.path_of(source, properties, script)?)),
        }
    }

    pub(super) fn file_at(&self, path: PathBuf) -> FileInput {
        self.files.borrow_mut().entry(path).or_insert_with_key(|path| FileInput::path(path)).clone()
    }

    /// Every path or pattern that has been asked for, with its file.
    pub(super) fn files(&self) -> BTreeMap<PathBuf, FileInput> {
        self.files.borrow().clone()
    }

    fn given_for(&self, source: &str) -> Option<&Supply> {
        self.given.iter().find(|(name, _)| same_name(name, source)).map(|(_, supply)| supply)
    }
}

/// A path that a script gives, which is relative to the script.
pub(super) fn beside(script: Option<&Path>, path: &str) -> PathBuf {
    match script.and_then(Path::parent) {
        Some(folder) if path != "-" => folder.join(path),
        _ => path.into(),
    }
}
