//! Splitting text at a separator.

use std::ops::Range;

use memchr::memmem;

use super::limits::{array, check_count};
use crate::expr::Outcome;
use crate::expr::eval::Args;
use crate::expr::registry::{Definition, rows, scalar, slices};
use crate::value::Value;

pub(super) fn definitions() -> Vec<Definition> {
    const ONE_PIECE: &str = "(text VARCHAR, separator VARCHAR, index BIGINT) -> VARCHAR";
    vec![
        scalar(
            "SPLIT STRING_SPLIT STRING_TO_ARRAY",
            "The pieces between separators. An empty separator splits everywhere.",
        )
        .with("(text VARCHAR, separator VARCHAR) -> ARRAY<VARCHAR>", rows(|args| array(pieces(args))))
        .with("(bytes BYTES, separator BYTES) -> ARRAY<BYTES>", rows(split_bytes)),
        scalar("SPLIT_PART", "One piece, counted from 1, or from the end if negative. Empty if there is none.")
            .with(ONE_PIECE, slices(|args| split_part(args).or(Some("")))),
        scalar("SPLIT_INDEX", "One piece, counted from 0. NULL if there is none.")
            .with(ONE_PIECE, slices(|args| pieces(args).nth(args.int(2).try_into().ok()?))),
        scalar("SPLIT_TO_MAP", "Splits into entries, and each into a key and a value. NULL if a separator is empty.")
            .with(
                "(text VARCHAR, between_entries VARCHAR, after_key VARCHAR) -> MAP<VARCHAR, VARCHAR>",
                rows(split_to_map),
            ),
    ]
}

fn pieces(args: Args<'_>) -> impl Iterator<Item = &str> {
    let text = args.text(0);
    let separator = args.text(1);
    // Splitting at an empty separator also gives an empty piece at each end.
    let (skipped, count) = if separator.is_empty() { (1, text.chars().count().max(1)) } else { (0, usize::MAX) };
    text.split(separator).skip(skipped).take(count)
}

fn split_part(args: Args<'_>) -> Option<&str> {
    let at = if args.int(2) < 0 { pieces(args).count() as i64 + args.int(2) } else { args.int(2) - 1 };
    pieces(args).nth(at.try_into().ok()?)
}

fn split_bytes(args: Args) -> Outcome<Value> {
    let bytes = args.bytes(0);
    let separator = args.bytes(1);
    if bytes.is_empty() {
        return array([Vec::new()]);
    }
    if separator.is_empty() {
        return array(bytes.iter().map(|&byte| vec![byte]));
    }
    let separators = memmem::find_iter(bytes, separator).map(|start| start..start + separator.len());
    array(between(separators, bytes.len()).map(|piece| bytes[piece].to_vec()))
}

/// Where the pieces are, before, between and after the separators in something of length `len`.
pub(super) fn between(
    separators: impl Iterator<Item = Range<usize>>,
    len: usize,
) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    separators.chain(std::iter::once(len..len)).map(move |separator| {
        let piece = start..separator.start;
        start = separator.end;
        piece
    })
}

fn split_to_map(args: Args) -> Outcome<Value> {
    if args.text(1).is_empty() || args.text(2).is_empty() {
        return Ok(Value::Null);
    }
    check_count(pieces(args).count())?;
    let entry = |entry: &str| {
        let mut parts = entry.split(args.text(2)).map(Value::from);
        parts.next().zip(parts.next())
    };
    Ok(Value::map(pieces(args).filter_map(entry).collect()))
}
