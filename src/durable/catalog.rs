//! A catalog with its plans, as bytes.
//!
//! It is CBOR, which knows fields and variants by name, so that no change to their order can alter what a stored plan
//! means. Those names are most of it, and zlib takes them out again.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;

use crate::plan::with_deep_stack;
use crate::sql::CatalogChange;

/// Several times what the deepest plan with the deepest expression takes.
const MAX_LEVELS: usize = 16_384;

pub(super) fn encode(change: &CatalogChange) -> io::Result<Vec<u8>> {
    let mut cbor = Vec::new();
    let written = with_deep_stack(|| ciborium::into_writer(change, &mut cbor)).map_err(io::Error::other)?;
    written.map_err(io::Error::other)?;

    let mut compressed = ZlibEncoder::new(Vec::new(), Compression::fast());
    compressed.write_all(&cbor)?;
    compressed.finish()
}

pub(super) fn decode(bytes: &[u8]) -> io::Result<CatalogChange> {
    let mut cbor = Vec::new();
    ZlibDecoder::new(bytes).read_to_end(&mut cbor)?;

    let read = || ciborium::de::from_reader_with_recursion_limit(cbor.as_slice(), MAX_LEVELS);
    with_deep_stack(read).map_err(io::Error::other)?.map_err(io::Error::other)
}
