//! State that is held as columns, and read and written a batch at a time.
//!
//! All of it lies in [`Words`] and [`Strings`], whose pages can each be on disk. Any value can still be read or set, so
//! no answer depends on what has spilled. To be quick, an owner first says which values a batch will need.

mod bitmap;
mod chains;
mod dense;
mod hash_index;
mod hash_runs;
mod key_set;
mod numbers;
mod rising;
mod row_store;
mod spilled_pages;
mod strings;
mod word_page;
mod words;

pub(crate) use bitmap::Bitmap;
pub(crate) use chains::{Chains, Found};
pub(super) use hash_runs::HashRuns;
pub(crate) use key_set::{KeyNumber, KeySet};
pub(crate) use numbers::{NONE, Numbers};
pub(crate) use row_store::{Address, RowStore};
pub(crate) use strings::Strings;
pub(crate) use words::Words;

/// The values in a page.
const PAGE: usize = 1 << 13;
