//! PostgreSQL's types and its binary format, which the catalog, the server, the sink and the source all speak.
#![cfg_attr(not(all(feature = "postgres", feature = "server")), allow(dead_code, unused_imports))]

#[cfg(any(feature = "postgres", feature = "server"))]
mod binary;
mod types;

#[cfg(any(feature = "postgres", feature = "server"))]
pub(crate) use binary::{JSONB_VERSION, read_binary, write_binary};
pub(crate) use types::{
    ANY_DECIMAL, JSON, JSONB, NUMERIC, OID, OID_ARRAY, Oid, SCALARS, UNKNOWN, declared_type, is_json, modifier_of,
    oid_of, precision_and_scale, scalar_of, size_of_type, type_of,
};
