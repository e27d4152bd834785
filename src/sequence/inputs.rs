//! Files as inputs of a merge.

use std::sync::Arc;
use std::time::Duration;

use super::conventions::{keep_conventions, restore_conventions};
use super::snapshot::Snapshots;
use super::sorted::Sorted;
use super::transactions::Transactions;
use super::{Consumed, Input, InputBatch, Next, Reader};
use crate::connect::file::{self, DecodePool, FileInput, FileReader, ReadMode};
use crate::connect::{Marks, marks_of};
use crate::format::{Options, SourceSchema};
use crate::spill::Memory;
use crate::sql::{Catalog, Entry};
use crate::{Error, ErrorKind, Result};

/// How a source's records are decoded, with all their columns.
pub(crate) fn source_schema(source: &Entry, catalog: &Catalog) -> Result<SourceSchema> {
    let schema = SourceSchema::new(&source.relation, Options::parse(source.properties.iter())?, catalog.functions())?;
    let mut schema =
        schema.exact_where(|column| catalog.is_exact(&source.relation, column)).having_gained(&source.gained);
    if source.takes_all_columns {
        schema = schema.taking_all_columns();
    }
    Ok(if source.inferred { schema.inferred() } else { schema })
}

/// Opens inputs where an earlier process left them.
pub(crate) struct Opener {
    pub(crate) pool: DecodePool,
    pub(crate) follow: bool,
    pub(crate) memory: Memory,
    /// `None` if there is no durable state.
    pub(crate) marks: Option<Marks>,
}

impl Opener {
    /// Where an earlier process has left an input.
    pub(crate) fn marks_of(&self, input: &str) -> Marks {
        self.mode(input).marks.unwrap_or_default()
    }

    pub(crate) fn file(&self, source: &Entry, file: &FileInput, schema: SourceSchema) -> Result<Input> {
        let name = input_name("file", source);
        let timed = schema.has_event_time();
        let mode = self.mode(&name);
        restore_conventions(&schema, mode.marks.as_ref());
        let open = |marks: Option<Marks>| -> Result<Box<dyn Reader>> {
            Ok(Box::new(FileReader::open(file, schema.clone(), &self.pool, ReadMode { marks, follow: self.follow })?))
        };
        let reader: Box<dyn Reader> = match source.properties.flag("SORT") {
            Some(true) if !timed => {
                let message = format!("{} cannot be sorted, because it has no event time", source.relation.name);
                return Err(
                    Error::new(ErrorKind::Invalid, message).with_hint("name its time column: WITH (TIMESTAMP='…')")
                );
            }
            Some(true) => {
                let sorted = Sorted::open(&source.relation.name, mode.marks, &self.memory, open)?;
                Box::new(Transactions::new(Box::new(sorted), &self.memory))
            }
            _ if source.properties.flag("SNAPSHOT") == Some(true) => {
                Box::new(Snapshots::open(file, schema.clone(), &self.pool, &self.memory, mode)?)
            }
            _ => Box::new(Transactions::new(open(mode.marks)?, &self.memory)),
        };
        Ok(keep_conventions(Input { name, sources: vec![source.relation.clone()], timed, reader }, vec![schema]))
    }

    pub(crate) fn dump(&self, file: &FileInput, sources: Vec<(&Entry, SourceSchema)>) -> Result<Input> {
        let name = "dump".to_owned();
        let relations = sources.iter().map(|(source, _)| source.relation.clone()).collect();
        let mode = self.mode(&name);
        let schemas: Vec<SourceSchema> = sources.iter().map(|(_, schema)| schema.clone()).collect();
        for schema in &schemas {
            restore_conventions(schema, mode.marks.as_ref());
        }
        let topics = sources.into_iter().map(|(source, schema)| (source.topic_name().to_owned(), schema)).collect();
        let reader = Box::new(FileReader::open_dump(file, topics, &self.pool, mode)?);
        Ok(keep_conventions(Input { name, sources: relations, timed: true, reader }, schemas))
    }

    fn mode(&self, input: &str) -> ReadMode {
        ReadMode { follow: self.follow, marks: self.marks.as_ref().map(|marks| marks_of(marks, input)) }
    }
}

/// With its origin, since a source that is dropped and made again starts again.
pub(crate) fn input_name(kind: &str, source: &Entry) -> String {
    format!("{kind} {} {}", source.relation.origin, source.relation.name)
}

impl Reader for FileReader {
    fn next(&mut self, wait: Duration) -> Result<Next> {
        Ok(match FileReader::next(self, Some(wait))? {
            file::Next::Block(block) => Next::Batch(InputBatch::new(
                Arc::clone(&block.origin),
                block.parts.clone(),
                Box::new(move |consumed| match consumed {
                    Consumed::Some { part, rows, rejected } => block.marks_after(part, rows, rejected),
                    Consumed::All => block.marks_at_end(),
                }),
            )),
            file::Next::Moved(marks) => Next::Batch(InputBatch::moving(marks)),
            file::Next::Pending => Next::Pending,
            file::Next::CaughtUp => Next::CaughtUp,
            file::Next::End => Next::End,
        })
    }

    fn progress(&self) -> (u64, Option<u64>) {
        FileReader::progress(self)
    }

    fn warnings(&self) -> Vec<String> {
        FileReader::warnings(self)
    }

    fn take_notices(&self) -> Vec<String> {
        FileReader::take_notices(self)
    }

    fn skipped_tombstones(&self) -> u64 {
        FileReader::skipped_tombstones(self)
    }
}
