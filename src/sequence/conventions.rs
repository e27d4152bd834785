//! Keeping what a source's change events have shown of how they are written, together with its input's position.

use std::time::Duration;

use super::{Input, InputBatch, Next, Reader};
use crate::Result;
use crate::connect::Marks;
use crate::format::SourceSchema;

/// Gives a source the conventions that an earlier run left among its input's marks.
pub(crate) fn restore_conventions(schema: &SourceSchema, marks: Option<&Marks>) {
    if let Some(mark) = marks.and_then(|marks| marks.get(&mark_name(schema))) {
        schema.restore_conventions(mark);
    }
}

/// Has each of an input's batches move the marks of the sources' conventions too.
pub(crate) fn keep_conventions(input: Input, mut schemas: Vec<SourceSchema>) -> Input {
    schemas.retain(SourceSchema::has_envelope);
    if schemas.is_empty() {
        return input;
    }
    Input { reader: Box::new(Keeper { reader: input.reader, schemas }), ..input }
}

fn mark_name(schema: &SourceSchema) -> String {
    format!("conventions of {}", schema.name().to_lowercase())
}

struct Keeper {
    reader: Box<dyn Reader>,
    schemas: Vec<SourceSchema>,
}

impl Reader for Keeper {
    fn next(&mut self, wait: Duration) -> Result<Next> {
        Ok(match self.reader.next(wait)? {
            // Until a record has been read by them, a later run may as well settle them afresh.
            Next::Batch(batch) if batch.parts.iter().any(|part| !part.batch.is_empty()) => {
                let marks: Marks =
                    self.schemas.iter().map(|schema| (mark_name(schema), schema.conventions_mark())).collect();
                let position =
                    Box::new(move |consumed| (batch.position)(consumed).into_iter().chain(marks.clone()).collect());
                Next::Batch(InputBatch { position, ..batch })
            }
            Next::Sibling(input) => Next::Sibling(keep_conventions(input, self.schemas.clone())),
            other => other,
        })
    }

    fn inner(&self) -> Option<&dyn Reader> {
        Some(&*self.reader)
    }
}
