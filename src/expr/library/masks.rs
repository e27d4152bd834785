//! Hiding the characters of text, but not their kinds.

use std::ops::Range;

use crate::expr::Outcome;
use crate::expr::eval::Args;
use crate::expr::registry::{Definition, rows, scalar};

/// What capitals, small letters, digits and all other characters become.
const DEFAULT_MASKS: [char; 4] = ['X', 'x', 'n', '-'];

/// Which characters to mask, given the count and the text's length.
type Choose = fn(usize, usize) -> Range<usize>;

pub(super) fn definitions() -> Vec<Definition> {
    const MASKS: &str = "upper VARCHAR?, lower VARCHAR?, digit VARCHAR?, other VARCHAR?";
    let partial = |name, description, choose: Choose| {
        let body = rows(move |args| mask_part(args, choose)).seeing_nulls();
        scalar(name, description).with(&format!("(text VARCHAR, count BIGINT, {MASKS}) -> VARCHAR"), body)
    };
    vec![
        scalar(
            "MASK",
            "Turns capitals to `X`, small letters to `x`, digits to `n` and the rest to `-`, or \
             to the characters given. A NULL leaves its kind alone.",
        )
        .with(&format!("(text VARCHAR, {MASKS}) -> VARCHAR"), rows(mask_all).seeing_nulls()),
        partial("MASK_LEFT", "Masks only the first characters.", |count, _| 0..count),
        partial("MASK_RIGHT", "Masks only the last characters.", |count, length| length.saturating_sub(count)..length),
        partial("MASK_KEEP_LEFT", "Masks all but the first characters.", |count, length| count..length),
        partial("MASK_KEEP_RIGHT", "Masks all but the last characters.", |count, length| {
            0..length.saturating_sub(count)
        }),
    ]
}

fn mask_all(args: Args) -> Outcome<Option<String>> {
    if !args.has(0) {
        return Ok(None);
    }
    mask(args, 1, 0..usize::MAX).map(Some)
}

fn mask_part(args: Args, choose: Choose) -> Outcome<Option<String>> {
    if !args.has(0) || !args.has(1) {
        return Ok(None);
    }
    let count = usize::try_from(args.int(1)).map_err(|_| "the number of characters to mask or keep is negative")?;
    mask(args, 2, choose(count, args.text(0).chars().count())).map(Some)
}

/// Masks the characters at the positions `masked`. The masks are the arguments from `first_mask` on.
fn mask(args: Args, first_mask: usize, masked: Range<usize>) -> Outcome<String> {
    let mut masks = DEFAULT_MASKS.map(Some);
    for (mask, at) in masks.iter_mut().zip(first_mask..args.len()) {
        let given = args.optional(at, Args::text).map(str::parse).transpose();
        *mask = given.map_err(|_| "a mask is one character, or NULL")?;
    }
    let [upper, lower, digit, other] = masks;
    let hide = |(at, character): (usize, char)| {
        let mask = match character {
            _ if !masked.contains(&at) => None,
            _ if character.is_uppercase() => upper,
            _ if character.is_lowercase() => lower,
            _ if character.is_numeric() => digit,
            _ => other,
        };
        mask.unwrap_or(character)
    };
    Ok(args.text(0).chars().enumerate().map(hide).collect())
}
