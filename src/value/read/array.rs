//! Arrays of one dimension: PostgreSQL's `{1,NULL,"a b"}`, and DuckDB's `[1, NULL, 'a b']`.

use std::borrow::Cow;

use super::Spelling;
use crate::value::{DataType, Misfit, Value};

/// An item's text, or `None` for NULL.
type Item<'a> = Option<Cow<'a, str>>;

impl Spelling {
    pub(super) fn read_array(&self, text: &str, element: &DataType) -> Result<Value, Misfit> {
        let mut values = Vec::new();
        for item in items(text).ok_or_else(Misfit::default)? {
            values.push(match item {
                Some(text) => self.read(&text, element)?,
                None => Value::Null,
            });
        }
        Ok(Value::Array(values))
    }
}

fn items(text: &str) -> Option<Vec<Item<'_>>> {
    let (open, close, quote) = if text.starts_with('[') { ('[', ']', '\'') } else { ('{', '}', '"') };
    let mut rest = text.strip_prefix(open)?.strip_suffix(close)?.trim();
    let mut items = Vec::new();
    while !rest.is_empty() {
        if !items.is_empty() {
            rest = rest.strip_prefix(',')?.trim_start();
        }
        let (item, after) = match rest.strip_prefix(quote) {
            Some(quoted) => quoted_item(quoted, quote)?,
            None => bare_item(rest, [',', open, close, '"', '\\'])?,
        };
        items.push(item);
        rest = after.trim_start();
    }
    Some(items)
}

/// The text up to a closing quote, and what follows that.
fn quoted_item(text: &str, quote: char) -> Option<(Item<'_>, &str)> {
    let mut item = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            character if character == quote => return Some((Some(item.into()), characters.as_str())),
            '\\' => item.push(characters.next()?),
            character => item.push(character),
        }
    }
}

/// The text up to the next punctuation, and the rest.
fn bare_item(text: &str, punctuation: [char; 5]) -> Option<(Item<'_>, &str)> {
    let end = text.find(punctuation).unwrap_or(text.len());
    let (item, rest) = text.split_at(end);
    match item.trim_end() {
        "" => None,
        item if item.eq_ignore_ascii_case("null") => Some((None, rest)),
        item => Some((Some(item.into()), rest)),
    }
}
