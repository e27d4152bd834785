//! What a file feeds.

use super::{Format, Options, SourceSchema};
use crate::value::Notes;

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "there is one for each input")]
pub(crate) enum Target {
    Source(SourceSchema),
    /// Sources, each with its topic, and the warnings about the dump itself.
    Dump(Vec<(String, SourceSchema)>, Notes),
}

impl Target {
    pub(crate) fn schemas(&self) -> Vec<&SourceSchema> {
        match self {
            Self::Source(schema) => vec![schema],
            Self::Dump(sources, _) => sources.iter().map(|(_, schema)| schema).collect(),
        }
    }

    /// The options of the file as a whole.
    pub(crate) fn options(&self) -> Options {
        match self {
            Self::Source(schema) => schema.options.clone(),
            Self::Dump(..) => Options { file_format: Some(Format::JsonLines), ..Options::default() },
        }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let own = if let Self::Dump(_, notes) = self { notes.warnings() } else { Vec::new() };
        self.schemas().into_iter().flat_map(SourceSchema::warnings).chain(own).collect()
    }

    pub(crate) fn notes(&self) -> &Notes {
        match self {
            Self::Source(schema) => schema.notes(),
            Self::Dump(_, notes) => notes,
        }
    }
}
