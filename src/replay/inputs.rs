//! Finding each source's input, and opening it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::custom::CustomReader;
use super::demand::Needs;
use super::script::Script;
use super::{OnError, Replay, changelogs};
use crate::connect::file::{DecodePool, FileInput, infer_columns};
use crate::format::{Options, SourceSchema};
use crate::plan::RelationId;
use crate::sequence::{Input, Marks, Merge, Opener, source_schema};
use crate::sql::{Entry, Properties};
use crate::value::same_name;
use crate::{Error, ErrorKind, Field, Result, Source};

/// An input that was given for a source by name.
pub(super) enum Supply {
    Path(PathBuf),
    File(FileInput),
    Custom(Box<dyn Source>),
    /// The records of the table before it, as events, whether they add or remove.
    Echo,
}

impl Replay {
    /// The file that feeds a source, if one does.
    fn file_of(&self, name: &str, properties: &Properties) -> Option<FileInput> {
        let file = match self.supplies.iter().find(|(source, _)| same_name(source, name)) {
            Some((_, Supply::File(file))) => file.clone(),
            Some((_, Supply::Path(path))) => self.file_at(path.clone()),
            Some(_) => return None,
            None => self.file_at(self.beside_script(properties.text("PATH")?)),
        };
        Some(file.with_format(self.format))
    }

    fn file_at(&self, path: PathBuf) -> FileInput {
        self.files.borrow_mut().entry(path).or_insert_with_key(|path| FileInput::path(path)).clone()
    }

    fn beside_script(&self, path: &str) -> PathBuf {
        match self.origin.as_deref().and_then(Path::parent) {
            Some(folder) if path != "-" => folder.join(path),
            _ => path.into(),
        }
    }

    /// The columns of a source that declares none.
    pub(super) fn infer(&self, name: &str, properties: &Properties) -> Result<Option<Vec<Field>>> {
        if let Some(file) = self.file_of(name, properties) {
            return infer_columns(&file, &Options::parse(properties.iter())?).map(Some);
        }
        #[cfg(feature = "kafka")]
        if let Some(kafka) = &self.kafka {
            return super::kafka::infer(kafka, properties);
        }
        Ok(None)
    }

    pub(super) fn open_inputs(&mut self, script: &Script, needs: &Needs, marks: Option<Marks>) -> Result<Merge> {
        let opener = Opener { pool: DecodePool::new(self.engine.worker_count()?), follow: self.follow, marks };
        let files = script
            .sources()
            .filter_map(|source| Some((source.relation.id, self.file_of(&source.relation.name, &source.properties)?)));
        let files: BTreeMap<RelationId, FileInput> = files.collect();
        self.check_standard_input(script)?;
        let (mut supplies, mut inputs, mut unfed) = (self.take_supplies(script)?, Vec::<Input>::new(), Vec::new());
        for source in script.sources() {
            let (id, schema) = (source.relation.id, schema_for(source, needs)?);
            match (files.get(&id), supplies.remove(&id)) {
                (Some(file), _) => {
                    check_event_time(source, &schema, needs)?;
                    inputs.push(opener.file(source, file, schema)?);
                }
                (None, Some(Supply::Custom(custom))) => inputs.push(CustomReader::open(source, custom, &opener)?),
                (None, Some(_)) => {
                    let table = inputs.pop();
                    inputs.extend(table.map(|table| changelogs::echo(table, source)));
                }
                (None, None) => unfed.push((&**source, schema)),
            }
        }
        inputs.extend(self.open_topics(unfed, &opener)?);
        Ok(Merge::new(inputs, self.on_error == OnError::Stop))
    }

    fn check_standard_input(&self, script: &Script) -> Result<()> {
        let path =
            |source: &Arc<Entry>| match self.supplies.iter().find(|(name, _)| same_name(name, &source.relation.name)) {
                Some((_, Supply::Path(path))) => Some(path.clone()),
                Some(_) => None,
                None => source.properties.text("PATH").map(PathBuf::from),
            };
        match script.sources().filter_map(path).chain(self.dump.clone()).filter(|path| path == Path::new("-")).count() {
            ..=1 => Ok(()),
            _ => Err(Error::new(ErrorKind::Usage, "standard input can feed only one source")
                .with_hint("save it to a file first")),
        }
    }

    fn take_supplies(&mut self, script: &Script) -> Result<BTreeMap<RelationId, Supply>> {
        let mut supplies = BTreeMap::new();
        for (name, supply) in self.supplies.drain(..) {
            let entry = script.find(&name)?;
            if !entry.is_source() {
                return Err(Error::new(ErrorKind::Invalid, format!("{name} is a view, and so can have no input")));
            }
            if supplies.insert(entry.relation.id, supply).is_some() {
                let error = Error::new(ErrorKind::Usage, format!("{name} is given two inputs"));
                return Err(error.with_hint("a glob reads several files, in the order of their names"));
            }
        }
        Ok(supplies)
    }

    fn open_topics(&self, sources: Vec<(&Entry, SourceSchema)>, opener: &Opener) -> Result<Vec<Input>> {
        if let Some(dump) = &self.dump {
            return Ok(vec![opener.dump(&self.file_at(dump.clone()), sources)?]);
        }
        #[cfg(feature = "kafka")]
        if let Some(kafka) = &self.kafka {
            return super::kafka::open_inputs(kafka, sources, opener);
        }
        Ok(Vec::new())
    }
}

fn schema_for(source: &Arc<Entry>, needs: &Needs) -> Result<SourceSchema> {
    let schema = source_schema(source).map_err(|error| error.at(&source.relation.name))?;
    Ok(match needs.decoded.get(&source.relation.id) {
        Some(columns) => schema.reading(columns),
        None => schema,
    })
}

fn check_event_time(source: &Entry, schema: &SourceSchema, needs: &Needs) -> Result<()> {
    let Some(view) = needs.windowed.get(&source.relation.id).filter(|_| !schema.has_event_time()) else {
        return Ok(());
    };
    let message = format!("{view} needs the event time of {}, and its file has none", source.relation.name);
    Err(Error::new(ErrorKind::Invalid, message).with_hint("name the column that has it: WITH (TIMESTAMP='…')"))
}
