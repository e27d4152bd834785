//! The functions of regular expressions.

use regex::{Captures, Match, Regex};

use super::limits::array;
use super::regex_syntax::{compile, compile_whole};
use super::splitting::between;
use crate::expr::eval::{Args, check_size, kernel};
use crate::expr::registry::{Body, Definition, prepared, scalar, table, variant};
use crate::expr::{Expr, Outcome};
use crate::value::{DataType, Value, quoted_text};

pub(super) fn definitions() -> Vec<Definition> {
    const TEST: &str = "(text VARCHAR, pattern VARCHAR, options VARCHAR?) -> BOOLEAN";
    const PIECES: &str = "(text VARCHAR, pattern VARCHAR, options VARCHAR?) -> ARRAY<VARCHAR>";
    let matches = |args: Args, regex: &Regex| Ok(regex.is_match(args.text(0)).into());
    let count = |args: Args, regex: &Regex| Ok(Value::Int(regex.find_iter(args.text(0)).count() as i64));
    vec![
        scalar(
            "REGEXP_MATCHES REGEXP_LIKE",
            "Whether the pattern matches somewhere in the text. Of the options, `i` ignores case, `s` lets `.` match a \
             line break, `m` lets `^` and `$` match at one, `x` ignores spaces, and `l` takes the pattern as plain text.",
        )
        .with(TEST, with_regex([1, 2], compile, matches)),
        scalar("REGEXP_FULL_MATCH", "Whether the pattern matches the whole text.")
            .with(TEST, with_regex([1, 2], compile_whole, matches)),
        scalar("REGEXP_COUNT", "The number of matches.")
            .with("(text VARCHAR, pattern VARCHAR) -> INT", with_regex([1, 2], compile, count)),
        scalar("REGEXP_MATCH", "The groups of the first match, or the match itself if there are none. NULL for no match.")
            .with(PIECES, with_regex([1, 2], compile, groups)),
        scalar("REGEXP_SUBSTR", "The first match, or NULL.").with(
            "(text VARCHAR, pattern VARCHAR) -> VARCHAR",
            with_regex([1, 2], compile, |args, regex| Ok(first_match(args.text(0), regex, 0).into())),
        ),
        scalar("REGEXP_EXTRACT", "The first match, or one of its groups. Empty if there is none.").with(
            "(text VARCHAR, pattern VARCHAR, group BIGINT?, options VARCHAR?) -> VARCHAR",
            with_regex([1, 3], compile, |args, regex| {
                Ok(first_match(args.text(0), regex, group(args, regex)?).unwrap_or_default().into())
            }),
        ),
        scalar("REGEXP_EXTRACT_ALL", "Every match, or one group of each.").with(
            "(text VARCHAR, pattern VARCHAR, group BIGINT?, options VARCHAR?) -> ARRAY<VARCHAR>",
            with_regex([1, 3], compile, |args, regex| all_matches(args.text(0), regex, group(args, regex)?)),
        ),
        scalar(
            "REGEXP_REPLACE",
            "Replaces the first match, or with the option `g` every one. In the replacement, `\\1` is a group, and \
             `\\&` or `\\0` the whole match.",
        )
        .with(
            "(text VARCHAR, pattern VARCHAR, replacement VARCHAR, options VARCHAR?) -> VARCHAR",
            with_regex([1, 3], compile, replace),
        ),
        scalar(
            "REGEXP_SPLIT_TO_ARRAY STRING_SPLIT_REGEX",
            "The pieces between matches. An empty pattern splits everywhere.",
        )
        .with(PIECES, with_regex([1, 2], compile, split)),
        table("REGEXP_SPLIT_TO_TABLE", "A row for each of those pieces.").with(
            "(text VARCHAR, pattern VARCHAR, options VARCHAR?) -> VARCHAR",
            with_regex([1, 2], compile, split).returning(|_| DataType::array(DataType::Varchar)),
        ),
    ]
}

/// In ksqlDB the pattern comes first, and a replacement is Java's: for every match, with `$1` or `${name}` for a group.
pub(super) fn variants() -> Vec<Definition> {
    let extract = |args: Args, regex: &Regex| {
        Ok(group(args, regex).ok().and_then(|group| first_match(args.text(1), regex, group)).into())
    };
    let extract_all = |args: Args, regex: &Regex| match group(args, regex) {
        Ok(group) => all_matches(args.text(1), regex, group),
        Err(_) => Ok(Value::Null),
    };
    let replace_all = |args: Args, regex: &Regex| replace_matches(args.text(0), regex, args.text(2), usize::MAX);
    vec![
        variant("REGEXP_EXTRACT")
            .with("(pattern VARCHAR, text VARCHAR, group BIGINT?) -> VARCHAR", with_regex([0, 3], compile, extract)),
        variant("REGEXP_EXTRACT_ALL").with(
            "(pattern VARCHAR, text VARCHAR, group BIGINT?) -> ARRAY<VARCHAR>",
            with_regex([0, 3], compile, extract_all),
        ),
        variant("REGEXP_REPLACE").with(
            "(text VARCHAR, pattern VARCHAR, replacement VARCHAR) -> VARCHAR",
            with_regex([1, 3], compile, replace_all),
        ),
    ]
}

/// `SUBSTRING(text FROM pattern)`.
pub(super) fn first_group() -> Body {
    with_regex([1, 2], compile, |args, regex| {
        Ok(first_match(args.text(0), regex, usize::from(regex.captures_len() > 1)).into())
    })
}

/// A function with a pattern and options at these places. They are compiled once if they are constant, and else
/// whenever they differ from the row before.
fn with_regex(
    [pattern_at, options_at]: [usize; 2],
    compile: fn(&str, &str) -> Outcome<Regex>,
    compute: fn(Args, &Regex) -> Outcome<Value>,
) -> Body {
    prepared(move |arguments| {
        let options = arguments.get(options_at).map_or(Some(""), Expr::as_text);
        let constant = arguments[pattern_at].as_text().zip(options).map(|(pattern, options)| compile(pattern, options));
        let constant = constant.transpose()?;
        Ok(kernel(move |call| {
            let mut last = None;
            call.values(&mut |args| {
                if let Some(regex) = &constant {
                    return compute(args, regex);
                }
                let source = (args.text(pattern_at), args.optional(options_at, Args::text).unwrap_or_default());
                match &last {
                    Some((known, regex)) if *known == source => compute(args, regex),
                    _ => compute(args, &last.insert((source, compile(source.0, source.1)?)).1),
                }
            })
        }))
    })
}

/// The group that a call asks for.
fn group(args: Args, regex: &Regex) -> Outcome<usize> {
    let asked = args.optional(2, Args::int).unwrap_or(0);
    let group = usize::try_from(asked).ok().filter(|&group| group < regex.captures_len());
    group.ok_or_else(|| format!("the pattern has no group {asked}"))
}

fn first_match<'a>(text: &'a str, regex: &Regex, group: usize) -> Option<&'a str> {
    let found = if group == 0 { regex.find(text) } else { regex.captures(text)?.get(group) };
    found.as_ref().map(Match::as_str)
}

fn all_matches(text: &str, regex: &Regex, group: usize) -> Outcome<Value> {
    array(regex.captures_iter(text).map(|captures| captures.get(group).map(|found| found.as_str())))
}

fn groups(args: Args, regex: &Regex) -> Outcome<Value> {
    let Some(captures) = regex.captures(args.text(0)) else { return Ok(Value::Null) };
    array(captures.iter().skip(usize::from(captures.len() > 1)).map(|found| found.map(|found| found.as_str())))
}

fn split(args: Args, regex: &Regex) -> Outcome<Value> {
    let text = args.text(0);
    let is_at_edge = |found: &Match| found.is_empty() && (found.start() == 0 || found.end() == text.len());
    let separators = regex.find_iter(text).filter(|found| !is_at_edge(found)).map(|found| found.range());
    array(between(separators, text.len()).map(|piece| &text[piece]))
}

fn replace(args: Args, regex: &Regex) -> Outcome<Value> {
    let is_global = args.optional(3, Args::text).is_some_and(|options| options.contains('g'));
    let replacement = as_java_replacement(args.text(2), regex.captures_len());
    replace_matches(args.text(0), regex, &replacement, if is_global { usize::MAX } else { 1 })
}

/// Turns `\1` into `$1`, and escapes every other character. A group that the pattern lacks stands for nothing.
fn as_java_replacement(replacement: &str, groups: usize) -> String {
    let mut java = String::new();
    let mut characters = replacement.chars().peekable();
    while let Some(character) = characters.next() {
        let is_escaped = |next: &char| character == '\\' && matches!(next, '0'..='9' | '&' | '\\');
        match characters.next_if(is_escaped) {
            Some('&') => java.push_str("$0"),
            Some(group @ '0'..='9') if (group as usize - '0' as usize) < groups => java.extend(['$', group]),
            Some('0'..='9') => {}
            _ => java.extend(['\\', character]),
        }
    }
    java
}

fn replace_matches(text: &str, regex: &Regex, replacement: &str, most: usize) -> Outcome<Value> {
    let mut replaced = String::new();
    let mut copied = 0;
    for captures in regex.captures_iter(text).take(most) {
        replaced.push_str(&text[copied..captures.get_match().start()]);
        copied = captures.get_match().end();
        expand(replacement, &captures, &mut replaced)?;
    }
    Ok(Value::Text(replaced + &text[copied..]))
}

fn expand(replacement: &str, captures: &Captures, text: &mut String) -> Outcome<()> {
    let malformed = || format!("the replacement {} has a stray $ or \\", quoted_text(replacement));
    let mut rest = replacement;
    while let Some(at) = rest.find(['$', '\\']) {
        text.push_str(&rest[..at]);
        let after = &rest[at + 1..];
        let found = match rest.as_bytes()[at] {
            b'$' => reference(after, captures),
            _ => after.chars().next().map(|escaped| after.split_at(escaped.len_utf8())),
        };
        let (inserted, remaining) = found.ok_or_else(malformed)?;
        rest = remaining;
        text.push_str(inserted);
        check_size(text.len())?;
    }
    text.push_str(rest);
    check_size(text.len())
}

/// The group named at the start of `text`, and the rest. `$12` is group 12 if there is one, else group 1 and a 2.
fn reference<'a>(text: &'a str, captures: &Captures<'a>) -> Option<(&'a str, &'a str)> {
    const MAX_DIGITS: usize = 3;
    let text_of = |found: Option<Match<'a>>| found.map_or("", |found| found.as_str());
    if let Some((name, rest)) = text.strip_prefix('{').and_then(|text| text.split_once('}')) {
        return Some((text_of(captures.name(name)), rest));
    }
    let available = text.bytes().take(MAX_DIGITS).take_while(u8::is_ascii_digit).count();
    for digits in (1..=available).rev() {
        let (number, rest) = text.split_at(digits);
        let group = number.parse().ok()?;
        if group < captures.len() {
            return Some((text_of(captures.get(group)), rest));
        }
    }
    None
}
