//! Opening each source's input.

use std::collections::BTreeMap;
use std::path::Path;

use super::custom::CustomReader;
use super::demand::Needs;
use super::options::{OnError, Options};
use super::script::Script;
use super::supplies::Supply;
use crate::connect::Marks;
use crate::connect::file::DecodePool;
use crate::engine::no_upstream;
use crate::format::SourceSchema;
use crate::plan::RelationId;
use crate::sequence::{Input, Merge, Opener, source_schema};
use crate::sql::Entry;
use crate::{Error, ErrorKind, Result};

/// The inputs go on from their `marks`, if there is durable state.
pub(super) fn open_inputs(
    options: &mut Options,
    script: &Script,
    needs: &Needs,
    marks: Option<Marks>,
) -> Result<Merge> {
    check_standard_input(options, script)?;
    let pool = DecodePool::new(options.engine.worker_count()?);
    let opener = Opener { pool, follow: options.follow, marks, memory: options.engine.memory().clone() };
    let files: Vec<_> =
        script.sources().map(|source| options.file_of(&source.relation.name, &source.properties)).collect();
    let mut supplies = supplies_by_source(options.supplies.take_given(), script)?;

    let mut inputs = Vec::new();
    let mut from_topics = Vec::new();
    let systems = options.supplies.take_custom();
    let mut of_custom = vec![Vec::new(); systems.len()];
    for (source, file) in script.sources().zip(files) {
        let schema = schema_for(source, script, needs)?;
        match (file, supplies.remove(&source.relation.id)) {
            (None, None) if source.postgres_table().is_some() && options.engine.upstream.is_some() => {}
            (None, None) if source.postgres_table().is_some() => return Err(no_upstream().at(&source.relation.name)),
            _ if source.postgres_table().is_some() => {
                let message = format!("{} has a POSTGRES_TABLE, and so can have no other input", source.relation.name);
                return Err(Error::new(ErrorKind::Usage, message));
            }
            (Some(file), _) => {
                check_event_time(source, &schema, needs)?;
                inputs.push(opener.file(source, &file, schema)?);
            }
            (None, Some(Supply::Custom(number))) => of_custom[number].push(source),
            #[cfg(feature = "cli")]
            (None, Some(Supply::Echo)) => {
                if let Some(table) = inputs.pop() {
                    inputs.push(super::echo::echo(table, source));
                }
            }
            (None, _) => from_topics.push((source, schema)),
        }
    }
    for (system, sources) in systems.into_iter().zip(of_custom) {
        inputs.push(CustomReader::open(&sources, &script.catalog, system, &opener)?);
    }
    #[cfg(feature = "postgres")]
    if let Some(database) = &options.database {
        inputs.push(super::postgres::open_input(database, script, needs, &opener)?);
    }
    inputs.extend(open_topics(options, from_topics, &opener)?);
    Ok(Merge::new(inputs, options.on_error == OnError::Stop))
}

/// Whether a file has been changed in what had been read of it, when the marks were these.
pub(super) fn is_any_mended(options: &Options, script: &Script, marks: Marks) -> bool {
    let opener =
        Opener { pool: DecodePool::new(1), follow: false, marks: Some(marks), memory: options.engine.memory().clone() };
    script.sources().any(|source| {
        let file = options.file_of(&source.relation.name, &source.properties);
        // A pipe can be opened only once.
        let Some(file) = file.filter(|file| file.paths().is_ok_and(|paths| !paths.is_empty())) else { return false };
        let input = source_schema(source, &script.catalog).and_then(|schema| opener.file(source, &file, schema));
        input.map_or(true, |input| !input.reader.take_notices().is_empty())
    })
}

fn check_standard_input(options: &Options, script: &Script) -> Result<()> {
    let origin = options.origin.as_deref();
    let path = |source: &Entry| options.supplies.path_of(&source.relation.name, &source.properties, origin);
    let paths = script.sources().filter_map(path).chain(options.dump.clone());
    if paths.filter(|path| path == Path::new("-")).count() > 1 {
        let error = Error::new(ErrorKind::Usage, "standard input can feed only one source");
        return Err(error.with_hint("save it to a file first"));
    }
    Ok(())
}

fn supplies_by_source(given: Vec<(String, Supply)>, script: &Script) -> Result<BTreeMap<RelationId, Supply>> {
    let mut supplies = BTreeMap::new();
    for (name, supply) in given {
        let entry = script.find(&name)?;
        if !entry.is_source() {
            return Err(Error::new(ErrorKind::Invalid, format!("{name} is a view, and so can have no input")));
        }
        if supplies.insert(entry.relation.id, supply).is_some() {
            let error = Error::new(ErrorKind::Usage, format!("{name} is given two inputs"));
            return Err(error.with_hint("a glob or a folder reads several files, in the order of their names"));
        }
    }
    Ok(supplies)
}

fn open_topics(options: &Options, sources: Vec<(&Entry, SourceSchema)>, opener: &Opener) -> Result<Vec<Input>> {
    if let Some(dump) = &options.dump {
        let file = options.supplies.file_at(dump.clone()).growing(options.is_resumable());
        return Ok(vec![opener.dump(&file, sources)?]);
    }
    #[cfg(feature = "kafka")]
    if let Some(kafka) = &options.kafka {
        return super::kafka::open_inputs(kafka, sources, opener);
    }
    Ok(Vec::new())
}

fn schema_for(source: &Entry, script: &Script, needs: &Needs) -> Result<SourceSchema> {
    let schema = source_schema(source, &script.catalog).map_err(|error| error.at(&source.relation.name))?;
    Ok(needs.narrowed(source, schema))
}

fn check_event_time(source: &Entry, schema: &SourceSchema, needs: &Needs) -> Result<()> {
    if let Some(view) = needs.windowed.get(&source.relation.id)
        && !schema.has_event_time()
    {
        let message = format!("{view} needs the event time of {}, and its file has none", source.relation.name);
        return Err(
            Error::new(ErrorKind::Invalid, message).with_hint("name the column that has it: WITH (TIMESTAMP='…')")
        );
    }
    Ok(())
}
