//! Values on the wire: PostgreSQL's types, in its text and binary formats.

mod binary;
mod formats;
mod text;

pub(super) use self::binary::read as from_binary;
pub(super) use self::formats::{Formats, column_count, wire_type};
pub(super) use self::text::{from_text, put_text, utf8};
pub(super) use crate::value::postgres::{Oid, declared_type, oid_of};
