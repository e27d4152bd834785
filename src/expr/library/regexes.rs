//! Regular expressions in Java's syntax, less what cannot run in linear time.

use regex::{Captures, Regex};

use super::limits::array;
use super::splitting::between;
use crate::expr::Outcome;
use crate::expr::eval::{Args, check_size};
use crate::expr::registry::{Definition, compiles, scalar};
use crate::value::{Value, quoted_text};

pub(super) fn definitions() -> Vec<Definition> {
    const TEST: &str = "(text VARCHAR, pattern VARCHAR) -> BOOLEAN";
    let matches = |args: Args, regex: &Regex| Ok(regex.is_match(args.text(0)));
    vec![
        scalar("REGEXP_MATCHES REGEXP_LIKE", "Whether the pattern matches somewhere in the text.")
            .with(TEST, compiles(1, compile, matches)),
        scalar("REGEXP_FULL_MATCH", "Whether the pattern matches the whole text.")
            .with(TEST, compiles(1, compile_whole, matches)),
        scalar(
            "REGEXP_EXTRACT",
            "The first match, or one of its groups. NULL if there is none. The pattern comes first.",
        )
        .with("(pattern VARCHAR, text VARCHAR, group BIGINT?) -> VARCHAR", compiles(0, compile, extract)),
        scalar("REGEXP_EXTRACT_ALL", "Every match, or one group of each. The pattern comes first.").with(
            "(pattern VARCHAR, text VARCHAR, group BIGINT?) -> ARRAY<VARCHAR>",
            compiles(0, compile, extract_all),
        ),
        scalar(
            "REGEXP_REPLACE",
            "Replaces every match. In the replacement, `$1` or `${name}` is a group, and `\\` escapes. With options it \
             is PostgreSQL's: `\\1` is a group, and `'g'` replaces every match where `''` replaces the first.",
        )
        .with("(text VARCHAR, pattern VARCHAR, replacement VARCHAR) -> VARCHAR", compiles(1, compile, replace))
        .with(
            "(text VARCHAR, pattern VARCHAR, replacement VARCHAR, options VARCHAR) -> VARCHAR",
            compiles(1, compile, replace_with_options),
        ),
        scalar("REGEXP_SPLIT_TO_ARRAY", "The pieces between matches. An empty pattern splits everywhere.")
            .with("(text VARCHAR, pattern VARCHAR) -> ARRAY<VARCHAR>", compiles(1, compile, split)),
    ]
}

fn compile(pattern: &str) -> Outcome<Regex> {
    translate(pattern).and_then(|translated| build(&translated)).map_err(|why| refusal(pattern, &why))
}

fn compile_whole(pattern: &str) -> Outcome<Regex> {
    build(&format!("^(?:{})$", compile(pattern)?)).map_err(|why| refusal(pattern, &why))
}

fn refusal(pattern: &str, why: &str) -> String {
    format!("cannot use the regular expression {}: {why}", quoted_text(pattern))
}

fn build(pattern: &str) -> Outcome<Regex> {
    // The last line of the error is its reason. Those before it draw the translated pattern.
    Regex::new(pattern).map_err(|error| {
        let message = error.to_string();
        message.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
    })
}

/// Rewrites what Java and the `regex` crate read differently. Java's classes are ASCII, for one.
fn translate(pattern: &str) -> Outcome<String> {
    let mut translated = String::new();
    let mut rest = pattern;
    let mut open_classes: usize = 0;
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        match character {
            '\\' => {
                rest = translate_escape(rest, &mut translated);
                continue;
            }
            '[' => open_classes += 1,
            ']' => open_classes = open_classes.saturating_sub(1),
            '*' | '+' | '?' | '}' if open_classes == 0 && rest.starts_with('+') => {
                return Err("possessive quantifiers are not supported".to_owned());
            }
            '(' if open_classes == 0 && rest.starts_with("?>") => {
                return Err("atomic groups are not supported".to_owned());
            }
            _ => {}
        }
        translated.push(character);
    }
    Ok(translated)
}

/// Translates what follows a backslash, and gives the rest.
fn translate_escape<'a>(text: &'a str, translated: &mut String) -> &'a str {
    const ASCII_CLASSES: &str = "Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space";
    let (letter, rest) = text.split_at(text.ceil_char_boundary(1));
    let braced = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
    let negation = if letter.starts_with(char::is_uppercase) { "^" } else { "" };
    let class = |name: &str| format!("[[:{negation}{}:]]", name.to_lowercase());
    let (replacement, rest) = match (letter, braced) {
        ("d" | "D", _) => (class("digit"), rest),
        ("w" | "W", _) => (class("word"), rest),
        ("s" | "S", _) => (class("space"), rest),
        ("p" | "P", Some((name, rest))) if ASCII_CLASSES.split(' ').any(|known| known == name) => (class(name), rest),
        ("p" | "P" | "x", Some((name, rest))) => (format!("\\{letter}{{{name}}}"), rest),
        ("Q", _) => {
            let (quoted, rest) = rest.split_once("\\E").unwrap_or((rest, ""));
            (regex::escape(quoted), rest)
        }
        ("<" | ">", _) => (letter.to_owned(), rest),
        _ => (format!("\\{letter}"), rest),
    };
    translated.push_str(&replacement);
    rest
}

/// The group that a call asks for, if the pattern has it.
fn group(args: Args, regex: &Regex) -> Option<usize> {
    usize::try_from(args.optional(2, Args::int).unwrap_or(0)).ok().filter(|&group| group < regex.captures_len())
}

fn extract(args: Args, regex: &Regex) -> Outcome<Value> {
    let found = group(args, regex).and_then(|group| match group {
        0 => regex.find(args.text(1)),
        _ => regex.captures(args.text(1))?.get(group),
    });
    Ok(found.map(|found| found.as_str()).into())
}

fn extract_all(args: Args, regex: &Regex) -> Outcome<Value> {
    let Some(group) = group(args, regex) else { return Ok(Value::Null) };
    array(regex.captures_iter(args.text(1)).map(|captures| captures.get(group).map(|found| found.as_str())))
}

fn split(args: Args, regex: &Regex) -> Outcome<Value> {
    let text = args.text(0);
    let is_at_edge = |found: &regex::Match| found.is_empty() && (found.start() == 0 || found.end() == text.len());
    let separators = regex.find_iter(text).filter(|found| !is_at_edge(found)).map(|found| found.range());
    array(between(separators, text.len()).map(|piece| &text[piece]))
}

fn replace(args: Args, regex: &Regex) -> Outcome<String> {
    replace_matches(args.text(0), regex, args.text(2), usize::MAX)
}

fn replace_with_options(args: Args, regex: &Regex) -> Outcome<String> {
    let most = match args.text(3) {
        "g" => usize::MAX,
        "" => 1,
        other => {
            return Err(format!(
                "the options {} are not 'g' or '': put others in the pattern, as (?i)",
                quoted_text(other)
            ));
        }
    };
    replace_matches(args.text(0), regex, &as_java_replacement(args.text(2)), most)
}

/// Turns PostgreSQL's `\1` into `$1`, and escapes every other character.
fn as_java_replacement(replacement: &str) -> String {
    let mut java = String::new();
    let mut characters = replacement.chars();
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match escaped {
            Some(group @ '0'..='9') => java.extend(['$', group]),
            _ => java.extend(['\\', escaped.unwrap_or(character)]),
        }
    }
    java
}

fn replace_matches(text: &str, regex: &Regex, replacement: &str, most: usize) -> Outcome<String> {
    let mut replaced = String::new();
    let mut copied = 0;
    for captures in regex.captures_iter(text).take(most) {
        replaced.push_str(&text[copied..captures.get_match().start()]);
        copied = captures.get_match().end();
        expand(replacement, &captures, &mut replaced)?;
    }
    Ok(replaced + &text[copied..])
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
    let text_of = |found: Option<regex::Match<'a>>| found.map_or("", |found| found.as_str());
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
