//! The inputs that a script reads without declaring them.

use super::options::Options;
use crate::Result;
use crate::connect::file::infer_undeclared;
use crate::sql::{Implied, Parsed, Properties, ScriptBinder, unknown_relation};

pub(super) struct Undeclared<'a> {
    options: &'a Options,
    /// Whether a write, a session or a later run may need rows that have been read.
    keeps_rows: bool,
}

impl<'a> Undeclared<'a> {
    pub(super) fn new(options: &'a Options, script: &[Parsed]) -> Self {
        let keeps_rows = options.is_live || options.engine.state.is_some() || script.iter().any(Parsed::writes_rows);
        Self { options, keeps_rows }
    }

    /// Declares those that have been given under a name, and gives the names.
    pub(super) fn declare_inputs(&self, binder: &mut ScriptBinder) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for name in self.options.supplies.names() {
            if binder.declares(name) || binder.catalog().get(name).is_some() {
                continue;
            }
            let Some(file) = self.options.file_of(name, &Properties::default()) else { continue };
            let (columns, only_adds) = infer_undeclared(&file).map_err(|unreadable| {
                // The file may be fine for the source that was meant.
                let unknown = unknown_relation(name, binder.defined_names().iter().map(String::as_str));
                if unknown.hint().is_some() { unknown } else { unreadable }
            })?;
            let is_read_once = only_adds && !self.keeps_rows;
            binder.imply(Implied { name: name.to_owned(), path: None, columns, is_read_once })?;
            names.push(name.to_owned());
        }
        Ok(names)
    }

    /// Declares those that a statement names by their paths.
    pub(super) fn declare_files(&self, binder: &mut ScriptBinder, statement: &Parsed) -> Result<()> {
        for named in binder.catalog().undeclared_files(statement)? {
            let inferred = infer_undeclared(&self.options.file_named(&named.path));
            binder.imply(if self.keeps_rows { named.into_table(inferred)? } else { named.into_source(inferred)? })?;
        }
        Ok(())
    }
}
