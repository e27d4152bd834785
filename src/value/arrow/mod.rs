//! Columns to and from Arrow arrays.
