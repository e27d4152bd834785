//! Values put into a template: PostgreSQL's `%s`, DuckDB's `{}`, and C's `%5.2f`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::expr::Outcome;
use crate::expr::eval::{Args, check_size};
use crate::expr::registry::{Definition, rows, scalar};
use crate::value::write::scalar::with_c_exponent;
use crate::value::{DataType, Notation, Value, quoted, quoted_text, to_text};
use crate::wording::quote_name_if_needed;
use crate::wording::quote_text;

/// Each syntax names the parts of a field alike. What matches none of its forms is `stray`.
static PERCENT: LazyLock<Regex> =
    LazyLock::new(|| syntax(r"%%|%(?:(?<index>\d+)\$)?(?<flags>-*)(?<width>\d*)(?<kind>[sIL])|(?<stray>%)"));
static PRINTF: LazyLock<Regex> = LazyLock::new(|| {
    syntax(
        r"%%|%(?:(?<index>\d+)\$)?(?<flags>[-+ 0,]*)(?<width>\d*)(?:\.(?<places>\d+))?l*(?<kind>[a-zA-Z])|(?<stray>%)",
    )
});
static BRACES: LazyLock<Regex> = LazyLock::new(|| {
    syntax(concat!(
        r"\{\{|\}\}|\{(?<position>\d*)(?::(?:(?<fill>[^{}])?(?<align>[<>^]))?(?<flags>[+ ]?0?)(?<width>\d*)(?<comma>,)?",
        r"(?:\.(?<places>\d+))?(?<kind>[a-zA-Z])?)?\}|(?<stray>[{}])"
    ))
});

fn syntax(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is written above")
}

pub(super) fn definitions() -> Vec<Definition> {
    const FILL: &str = "(template VARCHAR, value ANY?...) -> VARCHAR";
    vec![
        scalar(
            "FORMAT",
            "Puts values into PostgreSQL's `%s`, `%I` and `%L`, or if there is none into DuckDB's `{}`, `{1}` and `{:.2f}`.",
        )
        .with(FILL, rows(format).seeing_nulls()),
        scalar("PRINTF", "Puts values into C's `%s`, `%d`, `%x`, `%f`, `%e` and `%g`. NULL if any is.").with(FILL, rows(|args| fill(&PRINTF, args, Field::as_c))),
        scalar("QUOTE_IDENT", "A name as SQL, in double quotes unless it is a plain word in small letters.")
            .with("(name VARCHAR) -> VARCHAR", rows(|args| Ok(quote_name_if_needed(args.text(0))))),
        scalar("QUOTE_LITERAL", "A value's text as SQL, in single quotes.")
            .with("(value ANY) -> VARCHAR", rows(|args| Ok(quote_literal(&to_text(&args.value(0), args.data_type(0), Notation::Standard))))),
    ]
}

fn format(args: Args) -> Outcome<Option<String>> {
    let Some(template) = args.optional(0, Args::text) else { return Ok(None) };
    let has_percent_field = PERCENT.captures_iter(template).any(|field| field.name("kind").is_some());
    let has_braces = BRACES.captures_iter(template).any(|field| field.name("position").is_some());
    if has_percent_field || !has_braces || args.len() == 1 {
        return fill(&PERCENT, args, Field::as_postgres).map(Some);
    }
    if (1..args.len()).all(|at| args.has(at)) { fill(&BRACES, args, Field::as_c).map(Some) } else { Ok(None) }
}

fn fill<'a>(
    syntax: &Regex,
    args: Args<'a>,
    show: fn(&Field<'a>, &Value, &DataType) -> Outcome<String>,
) -> Outcome<String> {
    let template = args.text(0);
    let mut text = String::new();
    let mut copied = 0;
    let mut next = 1;
    for captures in syntax.captures_iter(template) {
        let whole = captures.get_match();
        text.push_str(&template[copied..whole.start()]);
        copied = whole.end();
        let field = Field(captures);
        if field.has("stray") {
            return Err(format!("the template {} has a stray {}", quoted_text(template), whole.as_str()));
        }
        if !field.has("kind") && !field.has("position") {
            // A doubled character stands for itself.
            text.push_str(&whole.as_str()[1..]);
            continue;
        }
        let at = field
            .number("index")
            .or(field.number("position").map(|position| position.saturating_add(1)))
            .unwrap_or(next);
        if !(1..args.len()).contains(&at) {
            return Err(format!("the template {} has a field with no value", quoted_text(template)));
        }
        next = at + 1;
        check_size(field.number("width").max(field.number("places")).unwrap_or(0).saturating_add(text.len()))?;
        text += &field.padded(&show(&field, &args.value(at), args.data_type(at))?, args.data_type(at));
    }
    Ok(text + &template[copied..])
}

struct Field<'a>(Captures<'a>);

impl Field<'_> {
    fn has(&self, part: &str) -> bool {
        self.0.name(part).is_some()
    }

    fn text(&self, part: &str) -> &str {
        self.0.name(part).map_or("", |found| found.as_str())
    }

    fn number(&self, part: &str) -> Option<usize> {
        let digits = self.text(part);
        if digits.is_empty() { None } else { Some(digits.parse().unwrap_or(usize::MAX)) }
    }

    fn as_postgres(&self, value: &Value, data_type: &DataType) -> Outcome<String> {
        let text = match value {
            Value::Boolean(_) | Value::Array(_) => to_text(value, data_type, Notation::Postgres),
            _ => to_text(value, data_type, Notation::Standard),
        };
        match self.text("kind") {
            "I" if value.is_null() => Err("NULL cannot be a name".to_owned()),
            "I" => Ok(quote_name_if_needed(&text)),
            "L" if value.is_null() => Ok("NULL".to_owned()),
            "L" => Ok(quote_literal(&text)),
            _ => Ok(text),
        }
    }

    fn as_c(&self, value: &Value, data_type: &DataType) -> Outcome<String> {
        /// Rust formats no more, and a double has fewer.
        const MAX_PLACES: usize = 1100;
        let places = self.number("places");
        let digits = places.unwrap_or(6).min(MAX_PLACES);
        let kind = self.text("kind");
        let text = match (kind.to_ascii_lowercase().as_str(), value, value.as_f64()) {
            ("" | "d" | "i" | "u", Value::Int(n), _) => n.to_string(),
            ("d" | "i", Value::Decimal(whole), _) if whole.scale() == 0 => whole.to_string(),
            ("x", Value::Int(n), _) => format!("{n:x}"),
            ("o", Value::Int(n), _) => format!("{n:o}"),
            ("b", Value::Int(n), _) => format!("{n:b}"),
            ("f", _, Some(x)) => format!("{x:.digits$}"),
            ("e", _, Some(x)) => with_c_exponent(&format!("{x:.digits$e}")),
            ("g", _, Some(x)) => significant(x, digits),
            ("", _, Some(x)) if places.is_some() => significant(x, digits),
            ("", _, Some(_)) => value.to_string(),
            ("" | "s", ..) => {
                return Ok(to_text(value, data_type, Notation::Standard)
                    .chars()
                    .take(places.unwrap_or(usize::MAX))
                    .collect());
            }
            _ => return Err(format!("{} cannot show {}", self.0.get_match().as_str(), quoted(value))),
        };
        let text = if kind.starts_with(char::is_uppercase) { text.to_uppercase() } else { text };
        let text = if self.has("comma") || self.text("flags").contains(',') { with_groups(&text) } else { text };
        let sign = self.text("flags").matches(['+', ' ']).max().filter(|_| !text.starts_with('-'));
        Ok(format!("{}{text}", sign.unwrap_or_default()))
    }

    fn padded(&self, text: &str, data_type: &DataType) -> String {
        let missing = self.number("width").unwrap_or(0).saturating_sub(text.chars().count());
        let is_left_by_default = self.has("position") && !data_type.is_numeric();
        let before = match self.text("align") {
            "" if self.text("flags").contains('-') || is_left_by_default => 0,
            "" if self.text("flags").contains('0') && data_type.is_numeric() => {
                let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+', ' '])));
                return format!("{sign}{}{digits}", "0".repeat(missing));
            }
            "<" => 0,
            "^" => missing / 2,
            _ => missing,
        };
        let fill = if self.has("fill") { self.text("fill") } else { " " };
        format!("{}{text}{}", fill.repeat(before), fill.repeat(missing - before))
    }
}

/// C's `%g`: so many digits, with an exponent only if it is large, and no zeros at the end.
fn significant(x: f64, digits: usize) -> String {
    let trimmed = |number: &str| {
        if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }.to_owned()
    };
    let places = digits.saturating_sub(1);
    let scientific = format!("{x:.places$e}");
    let Some((mantissa, exponent)) = scientific.split_once('e') else { return scientific };
    match exponent.parse::<isize>() {
        Ok(power @ -4..) if let Some(places) = places.checked_add_signed(-power) => trimmed(&format!("{x:.places$}")),
        _ => with_c_exponent(&format!("{}e{exponent}", trimmed(mantissa))),
    }
}

/// Puts commas between the thousands.
fn with_groups(number: &str) -> String {
    let first = usize::from(number.starts_with('-'));
    let mut at = first + number[first..].bytes().take_while(u8::is_ascii_digit).count();
    let mut grouped = number.to_owned();
    while at > first + 3 {
        at -= 3;
        grouped.insert(at, ',');
    }
    grouped
}

/// With a backslash it is an escape string, which means the same under any setting.
fn quote_literal(text: &str) -> String {
    if text.contains('\\') { format!("E{}", quote_text(&text.replace('\\', r"\\"))) } else { quote_text(text) }
}
