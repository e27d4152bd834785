//! The built-in scalar and table functions, a file for each family.

mod arrays;
mod bytes;
mod conditional;
mod documents;
mod formatting;
mod intervals;
mod json;
mod json_paths;
mod lambdas;
mod limits;
mod lists;
mod maps;
mod masks;
mod math;
mod number_text;
mod random;
mod regex_syntax;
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

pub(crate) use lists::OPEN_END;

use super::aggregate;
use super::registry::{Body, Definition, expands};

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
    ("Formatting", formatting::definitions),
    ("Masking", masks::definitions),
    ("Bytes and encodings", bytes::definitions),
    ("JSON", documents::definitions),
    ("Parts of JSON", json_paths::definitions),
    ("JSON held in text", json::definitions),
    ("URLs", urls::definitions),
    ("Making dates and times", time_values::definitions),
    ("Parts of dates and times", time_parts::definitions),
    ("Arithmetic on dates and times", time_arithmetic::definitions),
    ("Intervals", intervals::definitions),
    ("Dates and times as text", time_text::definitions),
    ("Arrays", arrays::definitions),
    ("Making and summing arrays", lists::definitions),
    ("Maps", maps::definitions),
    ("Lambdas", lambdas::definitions),
    ("Table functions", tables::definitions),
    ("Aggregates: counts, sums and extremes", aggregate::totals),
    ("Aggregates: statistics", aggregate::statistics),
    ("Aggregates: picking and collecting", aggregate::collections),
];

/// What ksqlDB means by the functions that it understands in its own way.
pub(super) fn ksqldb_variants() -> impl Iterator<Item = Definition> {
    let families: [Family; 10] = [
        arrays::variants,
        json::variants,
        lists::variants,
        random::variants,
        regexes::variants,
        rounding::variants,
        substrings::variants,
        text::variants,
        time_parts::variants,
        time_values::variants,
    ];
    families.into_iter().flat_map(|family| family())
}

/// A call of another function with the same arguments.
fn same_as(name: &'static str) -> Body {
    expands(move |arguments, functions| functions.call(name, arguments))
}
