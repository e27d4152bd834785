//! Finding and cutting out parts of text. Positions count characters, from 1.

use std::ops::Range;

use super::regexes;
use crate::expr::eval::Args;
use crate::expr::registry::{Body, Definition, computes, rows, scalar, slices, variant};

const TRIM: &str = "(text VARCHAR, characters VARCHAR?) -> VARCHAR";
const PART_OF_TEXT: &str = "(text VARCHAR, position BIGINT, length BIGINT?) -> VARCHAR";
const PART_OF_BYTES: &str = "(bytes BYTES, position BIGINT, length BIGINT?) -> BYTES";

pub(super) fn definitions() -> Vec<Definition> {
    const CUT: &str = "(text VARCHAR, count BIGINT) -> VARCHAR";
    const TEST: &str = "(text VARCHAR, part VARCHAR) -> BOOLEAN";
    vec![
        scalar(
            "SUBSTRING SUBSTR",
            "The part from a position, which counts from the end if negative. 0 is the place before the first, and a \
             negative length goes backwards. With a regular expression, its first match or that match's first group.",
        )
        .with(PART_OF_TEXT, slices(|args| Some(characters(args.text(0), |length| span(args, length)))))
        .with(PART_OF_BYTES, rows(|args| Ok(args.bytes(0)[span(args, args.bytes(0).len())].to_vec())).never_failing())
        .with("(text VARCHAR, pattern VARCHAR) -> VARCHAR", regexes::first_group()),
        scalar("LEFT", "The first characters. A negative count leaves that many off the end.")
            .with(CUT, slices(|args| Some(characters(args.text(0), |length| 0..kept(args.int(1), length))))),
        scalar("RIGHT", "The last characters. A negative count leaves that many off the start.").with(
            CUT,
            slices(|args| Some(characters(args.text(0), |length| length - kept(args.int(1), length)..length))),
        ),
        scalar("TRIM BTRIM", "Removes spaces, or the given characters, from both ends.")
            .with(TRIM, slices(|args| Some(args.text(0).trim_matches(unwanted(args))))),
        scalar("LTRIM", "Removes spaces, or the given characters, from the start.")
            .with(TRIM, slices(|args| Some(args.text(0).trim_start_matches(unwanted(args))))),
        scalar("RTRIM", "Removes spaces, or the given characters, from the end.")
            .with(TRIM, slices(|args| Some(args.text(0).trim_end_matches(unwanted(args))))),
        scalar("STARTS_WITH PREFIX", "Whether the text begins with the part.")
            .with(TEST, computes(|args| args.text(0).starts_with(args.text(1)))),
        scalar("ENDS_WITH SUFFIX", "Whether the text ends with the part.")
            .with(TEST, computes(|args| args.text(0).ends_with(args.text(1)))),
        scalar("CONTAINS", "Whether the part occurs in the text.")
            .with(TEST, computes(|args| args.text(0).contains(args.text(1)))),
        scalar("STRPOS", "The position of the part's first occurrence, or 0.")
            .with("(text VARCHAR, part VARCHAR) -> INT", first_position()),
        scalar(
            "INSTR",
            "The position of an occurrence of the part, or 0. With a start it is 0 for NULLs too, and a negative start \
             searches backwards.",
        )
        .with("(text VARCHAR, part VARCHAR) -> INT", first_position())
        .with("(text VARCHAR, part VARCHAR, start BIGINT, occurrence BIGINT?) -> INT", any_position()),
    ]
}

pub(super) fn variants() -> Vec<Definition> {
    // As in Java, control characters go too.
    let is_blank = |character: char| character <= ' ';
    let part_of_bytes = |args: Args| Ok(args.bytes(0)[clamped_span(args, args.bytes(0).len())].to_vec());
    vec![
        variant("SUBSTRING")
            .with(PART_OF_TEXT, slices(|args| Some(characters(args.text(0), |length| clamped_span(args, length)))))
            .with(PART_OF_BYTES, rows(part_of_bytes).never_failing()),
        variant("TRIM").with(TRIM, slices(move |args| Some(args.text(0).trim_matches(is_blank)))),
        variant("LTRIM").with(TRIM, slices(move |args| Some(args.text(0).trim_start_matches(is_blank)))),
        variant("RTRIM").with(TRIM, slices(move |args| Some(args.text(0).trim_end_matches(is_blank)))),
        variant("INSTR").with("(text VARCHAR, part VARCHAR) -> INT", any_position()),
    ]
}

fn first_position() -> Body {
    computes(|args| args.text(0).find(args.text(1)).map_or(0, |at| position(args.text(0), at)))
}

fn any_position() -> Body {
    computes(|args| occurrence(args).unwrap_or(0)).seeing_nulls()
}

/// The characters that `choose` picks, given how many there are.
#[inline]
pub(super) fn characters(text: &str, choose: impl FnOnce(usize) -> Range<usize>) -> &str {
    if text.is_ascii() {
        return &text[choose(text.len())];
    }
    let chosen = choose(text.chars().count());
    let offset = |count| text.char_indices().nth(count).map_or(text.len(), |(at, _)| at);
    &text[offset(chosen.start)..offset(chosen.end)]
}

/// What `SUBSTRING` takes of something this long. Places outside it count towards the length.
#[inline]
fn span(args: Args, length: usize) -> Range<usize> {
    let position = args.int(1);
    let length = length as i64;
    let start = if position < 0 { length + position } else { position - 1 };
    let end = args.optional(2, Args::int).map_or(length.max(start), |count| start.saturating_add(count));
    start.min(end).clamp(0, length) as usize..start.max(end).clamp(0, length) as usize
}

/// The same in ksqlDB, where the length counts from the nearest place inside.
#[inline]
fn clamped_span(args: Args, length: usize) -> Range<usize> {
    let position = args.int(1);
    let length = length as i64;
    let start = if position < 0 { length + position } else { position - 1 }.clamp(0, length);
    let end = args.optional(2, Args::int).map_or(length, |count| start.saturating_add(count).clamp(start, length));
    start as usize..end as usize
}

/// How many characters `LEFT` and `RIGHT` keep.
fn kept(count: i64, length: usize) -> usize {
    let length = length as i64;
    if count < 0 { length + count } else { count }.clamp(0, length) as usize
}

fn unwanted(args: Args<'_>) -> impl Fn(char) -> bool {
    let listed = args.optional(1, Args::text).unwrap_or(" ");
    move |character| listed.contains(character)
}

fn position(text: &str, offset: usize) -> i64 {
    text[..offset].chars().count() as i64 + 1
}

/// Occurrences may overlap.
fn occurrence(args: Args) -> Option<i64> {
    let text = args.optional(0, Args::text)?;
    let part = args.optional(1, Args::text)?;
    let start = args.optional(2, Args::int).unwrap_or(1);
    let skipped = usize::try_from(start.unsigned_abs().checked_sub(1)?).ok()?;
    let earlier = usize::try_from(args.optional(3, Args::int).unwrap_or(1).checked_sub(1)?).ok()?;
    let search = if start > 0 { search_forwards } else { search_backwards };
    Some(position(text, search(text, part, skipped, earlier)?))
}

/// The offset of the occurrence that follows `earlier` others, after the first `skipped` characters.
fn search_forwards(text: &str, part: &str, skipped: usize, earlier: usize) -> Option<usize> {
    let find_from = |from: usize| Some(from + text[from..].find(part)?);
    let (from, _) = text.char_indices().nth(skipped)?;
    let mut at = find_from(from)?;
    for _ in 0..earlier {
        at = find_from(at + text[at..].chars().next()?.len_utf8())?;
    }
    Some(at)
}

/// The same from the end.
fn search_backwards(text: &str, part: &str, skipped: usize, earlier: usize) -> Option<usize> {
    let (last, character) = text.char_indices().nth_back(skipped)?;
    let mut at = text[..last + character.len_utf8()].rfind(part)?;
    for _ in 0..earlier {
        // The next one must end before this one does.
        let end = text.floor_char_boundary((at + part.len()).checked_sub(1)?);
        at = text[..end].rfind(part)?;
    }
    Some(at)
}
