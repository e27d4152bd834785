//! The built-in scalar and table functions, a file for each family.

mod arrays;
mod bytes;
mod conditional;
mod json;
mod lambdas;
mod limits;
mod maps;
mod masks;
mod math;
mod random;
mod regexes;
mod rounding;
mod splitting;
mod substrings;
mod tables;
mod text;
mod time_arithmetic;
mod time_parts;
mod time_text;
mod time_values;
mod urls;

use super::aggregate;
use super::registry::Definition;

type Family = fn() -> Vec<Definition>;

/// The families, under the headings that the reference gives them.
pub(super) const FAMILIES: &[(&str, Family)] = &[
    ("Choices and NULLs", conditional::definitions),
    ("Mathematics", math::definitions),
    ("Rounding", rounding::definitions),
    ("Random values", random::definitions),
    ("Text", text::definitions),
    ("Parts of text", substrings::definitions),
    ("Splitting text", splitting::definitions),
    ("Regular expressions", regexes::definitions),
    ("Masking", masks::definitions),
    ("Bytes and encodings", bytes::definitions),
    ("JSON", json::definitions),
    ("URLs", urls::definitions),
    ("Making dates and times", time_values::definitions),
    ("Parts of dates and times", time_parts::definitions),
    ("Arithmetic on dates and times", time_arithmetic::definitions),
    ("Dates and times as text", time_text::definitions),
    ("Arrays", arrays::definitions),
    ("Maps", maps::definitions),
    ("Lambdas", lambdas::definitions),
    ("Table functions", tables::definitions),
    ("Aggregates: counts, sums and extremes", aggregate::totals),
    ("Aggregates: statistics", aggregate::statistics),
    ("Aggregates: picking and collecting", aggregate::collections),
];
