//! Values as bytes that only this process reads.

use bincode::{DefaultOptions, Options};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::runtime::abort;
use crate::{Error, ErrorKind};

/// What can be spilled.
pub(crate) trait Portable: Serialize + DeserializeOwned + 'static {}

impl<T: Serialize + DeserializeOwned + 'static> Portable for T {}

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(value, &mut bytes);
    bytes
}

pub(crate) fn encode_into<T: Serialize + ?Sized>(value: &T, bytes: &mut Vec<u8>) {
    DefaultOptions::new().serialize_into(bytes, value).unwrap_or_else(|cause| fail(&cause));
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> T {
    DefaultOptions::new().deserialize(bytes).unwrap_or_else(|cause| fail(&cause))
}

fn fail(cause: &bincode::Error) -> ! {
    abort(Error::new(ErrorKind::Worker, format!("cannot spill state: {cause}")))
}
