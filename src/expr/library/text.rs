//! Measuring, joining and rewriting text.

use super::documents;
use super::limits::array;
use super::same_as;
use crate::error::Result;
use crate::expr::eval::{Args, check_like, check_size, like};
use crate::expr::registry::{Body, Definition, computes, expands, prepared, rows, scalar, variant, writes};
use crate::expr::{Expr, Outcome};
use crate::value::DataType;

/// Where padding goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Start,
    End,
}

const OF_CODE: &str = "(code BIGINT) -> VARCHAR";
const REWRITE: &str = "(text VARCHAR) -> VARCHAR";
const REPLACE: &str = "(text VARCHAR, old VARCHAR, new VARCHAR) -> VARCHAR";

pub(super) fn definitions() -> Vec<Definition> {
    let replace_some = |args: Args, text: &mut String| {
        if !args.text(1).is_empty() {
            return replace(args, text);
        }
        text.push_str(args.text(0));
        Ok(())
    };
    vec![
        scalar("LEN LENGTH CHAR_LENGTH CHARACTER_LENGTH", "The number of characters, bytes or elements.")
            .with("(text VARCHAR) -> INT", computes(|args| args.text(0).chars().count() as i64))
            .with("(bytes BYTES) -> INT", computes(|args| args.bytes(0).len() as i64))
            .with("(list ARRAY<T>) -> INT", computes(|args| args.items(0).len() as i64)),
        scalar("OCTET_LENGTH STRLEN", "The number of bytes, in UTF-8 for text.")
            .with("(text VARCHAR) -> INT", computes(|args| args.text(0).len() as i64))
            .with("(bytes BYTES) -> INT", computes(|args| args.bytes(0).len() as i64)),
        scalar("UCASE UPPER", "The text in capitals.")
            .with(REWRITE, recase(str::make_ascii_uppercase, str::to_uppercase)),
        scalar("LCASE LOWER", "The text in small letters.")
            .with(REWRITE, recase(str::make_ascii_lowercase, str::to_lowercase)),
        scalar("INITCAP", "Each word with a capital and then small letters. A word is letters and digits.")
            .with(REWRITE, rows(|args| Ok(capitalise(args.text(0), |gap| !gap.is_alphanumeric()))).never_failing()),
        scalar("REVERSE", "The characters from last to first.")
            .with(REWRITE, rows(|args| Ok(args.text(0).chars().rev().collect::<String>())).never_failing()),
        scalar("CONCAT", "The arguments end to end. NULLs are skipped.")
            .with("(text VARCHAR...) -> VARCHAR", writes(|args, text| join_text(args, 0, "", text)).seeing_nulls())
            .with("(bytes BYTES...) -> BYTES", rows(|args| Ok(join_bytes(args, 0, &[]))).seeing_nulls())
            .with("(value ANY...) -> VARCHAR", on_texts("CONCAT")),
        scalar(
            "CONCAT_WS",
            "The arguments with a separator between them. NULLs are skipped, but a NULL separator gives NULL.",
        )
        .with("(separator VARCHAR, text VARCHAR?...) -> VARCHAR", rows(join_with_separator).seeing_nulls())
        .with(
            "(separator BYTES, bytes BYTES?...) -> BYTES",
            rows(|args| Ok(args.optional(0, Args::bytes).map(|separator| join_bytes(args, 1, separator))))
                .seeing_nulls(),
        )
        .with("(separator VARCHAR, value ANY...) -> VARCHAR", on_texts("CONCAT_WS")),
        scalar("||", "The two end to end, or NULL if either is.")
            .with("(a VARCHAR, b VARCHAR) -> VARCHAR", writes(|args, text| join_text(args, 0, "", text)))
            .with("(a BYTES, b BYTES) -> BYTES", rows(|args| Ok(join_bytes(args, 0, &[]))))
            .with("(a ARRAY<T>, b ARRAY<T>) -> ARRAY<T>", rows(|args| array([args.items(0), args.items(1)].concat())))
            .with("(list ARRAY<T>, item T) -> ARRAY<T>", same_as("ARRAY_APPEND"))
            .with("(item T, list ARRAY<T>) -> ARRAY<T>", same_as("ARRAY_PREPEND"))
            .with("(a JSONB, b JSONB) -> JSONB", rows(documents::concatenate))
            .with("(a ANY, b ANY) -> VARCHAR", on_texts("||")),
        scalar("REPEAT", "The text some number of times.")
            .with("(text VARCHAR, times BIGINT) -> VARCHAR", rows(repeat)),
        scalar("REPLACE", "Replaces every occurrence of one text by another.").with(REPLACE, writes(replace_some)),
        scalar(
            "TRANSLATE",
            "Replaces each character of `old` by the one at its place in `new`, or drops it if there is none.",
        )
        .with("(text VARCHAR, old VARCHAR, new VARCHAR) -> VARCHAR", rows(|args| Ok(translate(args)))),
        pad(scalar("LPAD", "Pads at the start, or cuts, to a length."), Side::Start, |_, _| true),
        pad(scalar("RPAD", "Pads at the end, or cuts, to a length."), Side::End, |_, _| true),
        scalar(
            "CHR",
            "The character with a code point. Or that with an escape such as `'\\u00e9'`, and NULL if there is none.",
        )
        .with(
            OF_CODE,
            rows(|args| character(args.int(0)).ok_or_else(|| format!("no character has the code {}", args.int(0)))),
        )
        .with("(escape VARCHAR) -> VARCHAR", rows(|args| Ok(unescape(args.text(0)))).never_failing()),
        scalar("ASCII UNICODE", "The code point of the first character, or 0 for empty text.")
            .with("(text VARCHAR) -> INT", computes(|args| args.text(0).chars().next().map_or(0, |c| c as i64))),
        scalar(
            "LEVENSHTEIN",
            "How many characters must be inserted, removed or replaced to turn one text into the other.",
        )
        .with("(a VARCHAR, b VARCHAR) -> INT", rows(edit_distance)),
        scalar("ILIKE", "`LIKE`, ignoring case.").with(
            "(text VARCHAR, pattern VARCHAR, escape VARCHAR?) -> BOOLEAN",
            prepared(|arguments| check_like(arguments).map(|()| like(arguments, true))),
        ),
    ]
}

pub(super) fn variants() -> Vec<Definition> {
    let has_result = |length: i64, padding: usize| length >= 0 && padding > 0;
    vec![
        variant("CHR").with(OF_CODE, rows(|args| Ok(character(args.int(0)))).never_failing()),
        variant("INITCAP")
            .with(REWRITE, rows(|args| Ok(capitalise(args.text(0), char::is_whitespace))).never_failing()),
        variant("REPLACE").with(REPLACE, writes(replace)),
        pad(variant("LPAD"), Side::Start, has_result),
        pad(variant("RPAD"), Side::End, has_result),
    ]
}

/// Casts every argument to text, and calls the function again.
fn on_texts(name: &'static str) -> Body {
    expands(move |arguments, functions| {
        let texts = arguments.into_iter().map(|argument: Expr| functions.dialect().cast(argument, &DataType::Varchar));
        functions.call(name, texts.collect::<Result<_>>()?)
    })
}

/// ASCII text is changed in place, which saves an allocation.
fn recase(ascii: fn(&mut str), general: fn(&str) -> String) -> Body {
    let write = move |args: Args, text: &mut String| {
        let start = text.len();
        if args.text(0).is_ascii() {
            text.push_str(args.text(0));
            ascii(&mut text[start..]);
        } else {
            text.push_str(&general(args.text(0)));
        }
        Ok(())
    };
    writes(write).never_failing()
}

fn capitalise(text: &str, is_gap: fn(char) -> bool) -> String {
    let word = |word: &str| {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        first.to_uppercase() + &rest.to_lowercase()
    };
    text.split_inclusive(is_gap).map(word).collect()
}

fn join_text(args: Args, from: usize, separator: &str, text: &mut String) -> Outcome<()> {
    let start = text.len();
    for (count, at) in (from..args.len()).filter(|&at| args.has(at)).enumerate() {
        if count > 0 {
            text.push_str(separator);
        }
        text.push_str(args.text(at));
        check_size(text.len() - start)?;
    }
    Ok(())
}

fn join_with_separator(args: Args) -> Outcome<Option<String>> {
    let Some(separator) = args.optional(0, Args::text) else { return Ok(None) };
    let mut text = String::new();
    join_text(args, 1, separator, &mut text)?;
    Ok(Some(text))
}

fn join_bytes(args: Args, from: usize, separator: &[u8]) -> Vec<u8> {
    (from..args.len()).filter_map(|at| args.optional(at, Args::bytes)).collect::<Vec<_>>().join(separator)
}

fn repeat(args: Args) -> Outcome<String> {
    let times = usize::try_from(args.int(1)).unwrap_or(0);
    check_size(args.text(0).len().saturating_mul(times))?;
    Ok(args.text(0).repeat(times))
}

fn replace(args: Args, text: &mut String) -> Outcome<()> {
    let start = text.len();
    for (count, piece) in args.text(0).split(args.text(1)).enumerate() {
        if count > 0 {
            text.push_str(args.text(2));
        }
        text.push_str(piece);
        check_size(text.len() - start)?;
    }
    Ok(())
}

fn translate(args: Args) -> String {
    // A character that is listed twice goes by its first place.
    let mut table = foldhash::HashMap::default();
    let mut replacements = args.text(2).chars();
    for old in args.text(1).chars() {
        table.entry(old).or_insert(replacements.next());
    }
    args.text(0).chars().filter_map(|character| table.get(&character).copied().unwrap_or(Some(character))).collect()
}

fn edit_distance(args: Args) -> Outcome<i64> {
    // The work is the product of the lengths.
    check_size(args.text(0).len().saturating_mul(args.text(1).len()))
        .map_err(|_| "the texts are too long to compare")?;
    Ok(strsim::levenshtein(args.text(0), args.text(1)) as i64)
}

/// The result is NULL where `has_result` is false for the length and the size of the padding.
fn pad(definition: Definition, side: Side, has_result: fn(i64, usize) -> bool) -> Definition {
    let of_text = move |args: Args| {
        let characters = |text: &str| text.chars().collect::<Vec<_>>();
        let padding = characters(args.optional(2, Args::text).unwrap_or(" "));
        let text = padded(&characters(args.text(0)), args.int(1), &padding, side)?;
        Ok(has_result(args.int(1), padding.len()).then(|| String::from_iter(text)))
    };
    let of_bytes = move |args: Args| {
        let bytes = padded(args.bytes(0), args.int(1), args.bytes(2), side)?;
        Ok(has_result(args.int(1), args.bytes(2).len()).then_some(bytes))
    };
    definition
        .with("(text VARCHAR, length BIGINT, padding VARCHAR?) -> VARCHAR", rows(of_text))
        .with("(bytes BYTES, length BIGINT, padding BYTES) -> BYTES", rows(of_bytes))
}

fn padded<T: Copy>(items: &[T], length: i64, padding: &[T], side: Side) -> Outcome<Vec<T>> {
    let length = usize::try_from(length).unwrap_or(0);
    if !padding.is_empty() {
        check_size(length)?;
    }
    let kept = items.iter().copied().take(length);
    let filler = padding.iter().copied().cycle().take(length.saturating_sub(items.len()));
    Ok(if side == Side::Start { filler.chain(kept).collect() } else { kept.chain(filler).collect() })
}

fn character(code: i64) -> Option<String> {
    char::from_u32(code.try_into().ok()?).map(String::from)
}

fn unescape(escapes: &str) -> Option<String> {
    let unit = |hex: &str| if hex.len() == 4 { u16::from_str_radix(hex, 16).ok() } else { None };
    let units: Option<Vec<u16>> = escapes.strip_prefix("\\u")?.split("\\u").map(unit).collect();
    String::from_utf16(&units?).ok()
}
