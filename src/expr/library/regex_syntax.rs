//! Regular expressions as Java, PostgreSQL and DuckDB write them, less what cannot run in linear time.

use regex::Regex;

use crate::expr::Outcome;
use crate::value::quoted_text;

/// Compiles a pattern with options such as `'gi'`. What `g` means is the caller's affair.
pub(super) fn compile(pattern: &str, options: &str) -> Outcome<Regex> {
    let is_literal = options.contains(['l', 'q']);
    let translated = if is_literal { Ok(regex::escape(pattern)) } else { translate(pattern) };
    let flags: String = options.chars().map(flag).collect::<Outcome<_>>()?;
    translated.and_then(|translated| build(&(flags + &translated))).map_err(|why| refusal(pattern, &why))
}

/// The same, for matches of a whole text.
pub(super) fn compile_whole(pattern: &str, options: &str) -> Outcome<Regex> {
    build(&format!("^(?:{})$", compile(pattern, options)?)).map_err(|why| refusal(pattern, &why))
}

fn flag(option: char) -> Outcome<&'static str> {
    Ok(match option {
        'g' | 'l' | 'q' => "",
        'c' => "(?-i)",
        'i' => "(?i)",
        'm' | 'n' => "(?m-s)",
        'p' => "(?-ms)",
        's' => "(?s-m)",
        'w' => "(?ms)",
        'x' => "(?x)",
        _ => return Err(format!("{} is not an option of a regular expression", quoted_text(&option.to_string()))),
    })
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
        // These are PostgreSQL's bounds of a word.
        ("y", _) => (r"\b".to_owned(), rest),
        ("Y", _) => (r"\B".to_owned(), rest),
        ("m", _) => (r"\<".to_owned(), rest),
        ("M", _) => (r"\>".to_owned(), rest),
        ("<" | ">", _) => (letter.to_owned(), rest),
        _ => (format!("\\{letter}"), rest),
    };
    translated.push_str(&replacement);
    rest
}
