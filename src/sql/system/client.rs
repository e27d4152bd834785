//! What a statement can know of the connection that has sent it.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Client {
    pub(crate) user: String,
    pub(crate) database: String,
    /// The number that a request to cancel names it by.
    pub(crate) process: i32,
    /// By their names as `SHOW` spells them.
    pub(crate) settings: BTreeMap<String, String>,
    /// Its time zone, as `AT TIME ZONE` would name it. `None` is UTC.
    pub(crate) zone: Option<String>,
}
