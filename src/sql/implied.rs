//! Sources that no statement declares: the files of `FROM 'path'`, and inputs that are given only a name.

use std::sync::Arc;

use super::syntax::{Source, Span, parse_expanded};
use super::{BindOptions, Catalog, DdlBatch, Entry, Inferred, Lacking, Parsed, Properties};
use crate::Result;
use crate::value::Field;
use crate::wording::{quote_name, quote_text};

/// A source to declare. Queries take it for a table with no key.
pub(crate) struct Implied {
    pub(crate) name: String,
    pub(crate) path: Option<String>,
    pub(crate) columns: Vec<Field>,
    /// Whether nothing will take a row back or ask for one later. It is then a stream, of which nothing is kept.
    pub(crate) is_read_once: bool,
}

/// A path in a statement.
pub(crate) struct NamedFile {
    pub(crate) path: String,
    source: Arc<Source>,
    span: Span,
}

impl NamedFile {
    /// From its columns, and whether it only adds rows. A failure to find them is pointed at the path.
    pub(crate) fn into_source(self, inferred: Result<(Vec<Field>, bool)>) -> Result<Implied> {
        let (columns, is_read_once) = inferred.map_err(|error| self.source.locate(error, self.span))?;
        Ok(Implied { name: self.path.clone(), path: Some(self.path), columns, is_read_once })
    }

    /// The same, for one whose rows are kept.
    pub(crate) fn into_table(self, inferred: Result<(Vec<Field>, bool)>) -> Result<Implied> {
        Ok(Implied { is_read_once: false, ..self.into_source(inferred)? })
    }
}

impl Catalog {
    /// The source that stands for a path in `FROM`.
    pub(super) fn file(&self, path: &str) -> Option<&Arc<Entry>> {
        self.entries().find(|entry| entry.is_implied && entry.properties.text("PATH") == Some(path))
    }

    /// The paths that a statement names, and that have no source yet. Each comes once.
    pub(crate) fn undeclared_files(&self, parsed: &Parsed) -> Result<Vec<NamedFile>> {
        let expanded = self.expand(parsed)?;
        let mut files: Vec<NamedFile> = Vec::new();
        for path in &expanded.tree.files {
            if self.file(&path.text).is_none() && files.iter().all(|file| file.path != path.text) {
                files.push(NamedFile { path: path.text.clone(), source: expanded.source.clone(), span: path.span });
            }
        }
        Ok(files)
    }
}

impl DdlBatch {
    pub(crate) fn imply(&mut self, Implied { mut name, path, columns, is_read_once }: Implied) -> Result<()> {
        // Names ignore case, and paths do not.
        while self.catalog.get(&name).is_some() {
            name.push('\'');
        }
        let kind = if is_read_once { "STREAM" } else { "TABLE" };
        let options = path.map(|path| format!(" WITH (PATH={})", quote_text(&path))).unwrap_or_default();
        let statement = parse_expanded(&format!("CREATE {kind} {}{options}", quote_name(&name)))?;
        let infer = |_: &str, _: Lacking, _: &Properties| Ok(Some(Inferred::from(columns.clone())));
        self.bind(&statement[0], BindOptions { infer: Some(&infer), is_implied: true, ..BindOptions::default() })?;
        Ok(())
    }
}
