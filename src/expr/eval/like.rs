//! `LIKE` and `ILIKE`.

use memchr::memmem::Finder;
use regex::{Regex, RegexBuilder};

use super::{Args, Kernel, kernel};
use crate::expr::{Expr, Outcome};
use crate::value::quoted_text;

/// The kernel for a text, a pattern and perhaps an escape character.
pub(in crate::expr) fn like(arguments: &[Expr], ignore_case: bool) -> Kernel {
    if let Some(Ok(matcher)) = constant(arguments, ignore_case) {
        return kernel(move |call| {
            let texts = &call.arguments[0];
            let scope = call.scope;
            call.finish((0..call.len()).map(|row| scope.reaches(row) && matcher.matches(texts.text(row))).collect())
        });
    }
    kernel(move |call| {
        // Neighbouring rows often have the same pattern.
        let mut last = None;
        call.primitives(|args| {
            let pattern = args.text(1);
            let escape = args.optional(2, Args::text);
            let matcher = match &last {
                Some((known, matcher)) if *known == (pattern, escape) => matcher,
                _ => {
                    let matcher = Matcher::new(pattern, escape, ignore_case)?;
                    &last.insert(((pattern, escape), matcher)).1
                }
            };
            Ok(Some(matcher.matches(args.text(0))))
        })
    })
}

/// Refuses a constant pattern that is malformed.
pub(in crate::expr) fn check_like(arguments: &[Expr]) -> Outcome<()> {
    match constant(arguments, false) {
        Some(Err(why)) => Err(why),
        _ => Ok(()),
    }
}

fn constant(arguments: &[Expr], ignore_case: bool) -> Option<Outcome<Matcher>> {
    let escape = match arguments.get(2) {
        Some(escape) => Some(escape.as_text()?),
        None => None,
    };
    Some(Matcher::new(arguments[1].as_text()?, escape, ignore_case))
}

enum Matcher {
    Exact(String),
    /// Plain texts with `%` between them.
    Parts {
        prefix: String,
        middle: Vec<Finder<'static>>,
        suffix: String,
    },
    Regex(Regex),
}

impl Matcher {
    fn new(pattern: &str, escape: Option<&str>, ignore_case: bool) -> Outcome<Self> {
        let parts = split(pattern, escape.unwrap_or_default())?;
        let plain: Option<Vec<String>> = parts.iter().map(|part| part.iter().copied().collect()).collect();
        Ok(match plain.as_deref() {
            Some([only]) if !ignore_case => Self::Exact(only.clone()),
            Some([prefix, middle @ .., suffix]) if !ignore_case => Self::Parts {
                prefix: prefix.clone(),
                middle: middle.iter().map(|part| Finder::new(part).into_owned()).collect(),
                suffix: suffix.clone(),
            },
            _ => Self::Regex(to_regex(&parts, ignore_case)?),
        })
    }

    #[inline]
    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Exact(wanted) => text == wanted,
            Self::Parts { prefix, middle, suffix } => has_parts(text, prefix, middle, suffix),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

#[inline]
fn has_parts(mut text: &str, prefix: &str, middle: &[Finder<'_>], suffix: &str) -> bool {
    // Most patterns lack one end or the other, and testing for that spares a call of `memcmp`.
    if !prefix.is_empty() {
        let Some(rest) = text.strip_prefix(prefix) else { return false };
        text = rest;
    }
    if !suffix.is_empty() {
        let Some(rest) = text.strip_suffix(suffix) else { return false };
        text = rest;
    }
    let mut rest = text.as_bytes();
    for part in middle {
        let Some(at) = part.find(rest) else { return false };
        rest = &rest[at + part.needle().len()..];
    }
    true
}

/// The stretches between `%` signs. In each, `None` stands for `_`.
fn split(pattern: &str, escape: &str) -> Outcome<Vec<Vec<Option<char>>>> {
    if escape.chars().count() > 1 {
        return Err(format!("ESCAPE takes one character, not {}", quoted_text(escape)));
    }
    let mut parts = Vec::new();
    let mut part = Vec::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if escape.starts_with(character) => {
                let dangling = || format!("the pattern {} ends with its escape character", quoted_text(pattern));
                part.push(Some(characters.next().ok_or_else(dangling)?));
            }
            '%' => parts.push(std::mem::take(&mut part)),
            '_' => part.push(None),
            _ => part.push(Some(character)),
        }
    }
    parts.push(part);
    Ok(parts)
}

fn to_regex(parts: &[Vec<Option<char>>], ignore_case: bool) -> Outcome<Regex> {
    let piece = |piece: &Option<char>| match piece {
        Some(character) => regex::escape(&character.to_string()),
        None => ".".to_owned(),
    };
    let parts: Vec<String> = parts.iter().map(|part| part.iter().map(piece).collect()).collect();
    RegexBuilder::new(&format!("^{}$", parts.join(".*")))
        .dot_matches_new_line(true)
        .case_insensitive(ignore_case)
        .build()
        .map_err(|_| "the LIKE pattern is too long".to_owned())
}
