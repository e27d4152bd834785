//! A session's statements that have `FROM 'path'`.
//!
//! For a view the file becomes a table, as if it had been declared. A statement that runs once reads it into a snapshot
//! of its own, and leaves no trace of it.

use std::sync::Arc;

use super::{Parameters, Session};
use crate::connect::file::{FileInput, infer_undeclared};
use crate::engine::files::read_into;
use crate::engine::outcome::Outcome;
use crate::engine::write::Write;
use crate::sql::{Catalog, DdlBatch, Entry, Issuer, Parsed, Query, Statement};
use crate::{Error, ErrorKind, Result};

impl Session {
    /// Declares a table for each file that the statement names, and that has none yet.
    pub(super) fn declare_files(&self, batch: &mut DdlBatch, parsed: &Parsed) -> Result<()> {
        for file in batch.catalog().undeclared_files(parsed)? {
            let inferred = self.check_may_use("a file").and_then(|()| infer_undeclared(&FileInput::path(&file.path)));
            batch.imply(file.into_table(inferred)?)?;
        }
        Ok(())
    }

    /// The catalog with those tables, and the tables themselves.
    pub(in crate::engine) fn with_files_of(
        &self,
        parsed: &Parsed,
        catalog: Catalog,
    ) -> Result<(Catalog, Vec<Arc<Entry>>)> {
        let mut batch = DdlBatch::new(catalog, Issuer::Session);
        self.declare_files(&mut batch, parsed)?;
        Ok((batch.catalog().clone(), batch.created().cloned().collect()))
    }

    pub(super) fn run_over_files(&mut self, parsed: &Parsed, parameters: Parameters<'_>) -> Result<Outcome> {
        let mut tables = self.tables(&[])?;
        let (catalog, files) = self.with_files_of(parsed, tables.catalog().clone())?;
        let (statement, values) = self.bind_to(parsed, &catalog, parameters)?;
        let is_file = |id| files.iter().any(|file| file.relation.id == id);
        let reads_only_files = |query: &Query| query.plan.relations_read().into_iter().all(is_file);

        // What it read could not be checked again when a transaction commits.
        let (query, target) = match statement {
            Statement::Select(query) if query.history.is_none() && !self.in_transaction() => (query, None),
            Statement::Select(query) if reads_only_files(&query) => (query, None),
            Statement::InsertQuery { target, query } if reads_only_files(&query) && !self.forbids_writes => {
                (query, Some(target))
            }
            Statement::Define { .. } => return self.execute(parsed, statement, values, None),
            _ => {
                let error = Error::new(ErrorKind::Unsupported, "this statement cannot read a file that has no table");
                return Err(parsed.locate(error.with_hint("declare one: CREATE TABLE t WITH (PATH='…')")));
            }
        };

        files.iter().for_each(|file| tables.add_table(&file.relation));
        tables.redefine(catalog, Default::default());
        for file in &files {
            self.warnings.add(read_into(&mut tables, file, self.shared.workers, &self.guard)?);
        }
        let Some(target) = target else {
            return tables.select(&query, &values).map(Outcome::Rows).map_err(|error| parsed.locate(error));
        };
        let insert = Write::Query { maker: self.maker(&target)?, query: Box::new(query), parameters: values };
        let (written, _) = insert.evaluate(&tables, &mut self.reservation).map_err(|error| parsed.locate(error))?;
        let rows = self.write(Write::Rows(written), None)?;
        Ok(Outcome::Done { tag: parsed.command(), rows: Some(rows), notices: Vec::new() })
    }
}
