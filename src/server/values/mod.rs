//! Values on the wire: PostgreSQL's types, in its text and binary formats.

mod binary;
mod formats;
mod text;
mod types;

pub(super) use self::formats::{Formats, column_count};
pub(super) use self::text::{from_text, utf8};
pub(super) use self::types::{Oid, declared_type, oid_of};
