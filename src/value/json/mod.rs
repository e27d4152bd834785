//! JSON, read in place. Numbers stay text until their type is known, so no digit is lost.

mod normal;
mod syntax;

use std::borrow::Cow;

use self::syntax::Flaw;
pub(crate) use self::syntax::{after_space, value_end};
use super::{DataType, Misfit, Value};

/// The text of one valid JSON value, with no space around it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub(super) const NULL: Self = Self("null");

    /// Beyond the standard, this takes `NaN`, `Infinity` and `-Infinity`, which Python writes.
    pub(crate) fn parse(text: &'a str) -> Result<Self, Flaw> {
        syntax::check(text.as_bytes())?;
        Ok(Self(text.trim_ascii()))
    }

    /// Only what the standard allows.
    pub(crate) fn parse_standard(text: &'a str) -> Option<Self> {
        Self::parse(text).ok().filter(|json| json.is_standard())
    }

    fn is_standard(self) -> bool {
        // Outside strings, no other JSON has these capitals.
        let is_special = |text: &str| memchr::memchr2(b'N', b'I', text.as_bytes()).is_some();
        !is_special(self.0) || !self.stretches().any(|(outside, _)| is_special(outside))
    }

    /// This document as a `JSON` or a `JSONB`.
    pub(crate) fn to_value(self, data_type: &DataType) -> Result<Value, Misfit> {
        if !self.is_standard() {
            return Err(Misfit::because("JSON has no NaN or infinity"));
        }
        match data_type {
            DataType::Jsonb => {
                self.normal_form().map(Value::Json).ok_or_else(|| Misfit::because("a number is out of range"))
            }
            _ => Ok(Value::Json(self.0.to_owned())),
        }
    }

    /// A record, which must be an object. The error says why it is not.
    pub(crate) fn record(text: &'a str) -> Result<Self, String> {
        match Self::parse(text) {
            Ok(json) if json.is_object() => Ok(json),
            Ok(_) => Err("cannot read the record: it is not a JSON object".to_owned()),
            Err(flaw) => Err(format!("cannot read the record: {flaw}")),
        }
    }

    /// A value that has been checked already.
    #[inline]
    pub(crate) fn checked(text: &'a str) -> Self {
        Self(text)
    }

    #[inline]
    pub(crate) fn raw(self) -> &'a str {
        self.0
    }

    #[inline]
    pub(crate) fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub(crate) fn is_boolean(self) -> bool {
        self.0.starts_with(['t', 'f'])
    }

    pub(crate) fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub(crate) fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub(crate) fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub(crate) fn is_container(self) -> bool {
        self.is_array() || self.is_object()
    }

    /// An integer, or a string that holds one.
    pub(crate) fn as_i64(self) -> Option<i64> {
        self.text().parse().ok()
    }

    /// What a string holds, or else the JSON itself, without spaces between its parts.
    pub(crate) fn text(self) -> Cow<'a, str> {
        if self.is_string() { unescape(&self.0[1..self.0.len() - 1]) } else { self.compact() }
    }

    /// The JSON without spaces between its parts.
    pub(crate) fn compact(self) -> Cow<'a, str> {
        if !self.is_container() || !self.0.contains([' ', '\n', '\r', '\t']) {
            return Cow::Borrowed(self.0);
        }
        let mut compact = String::with_capacity(self.0.len());
        for (outside, string) in self.stretches() {
            compact.extend(outside.split_ascii_whitespace());
            compact.push_str(string);
        }
        Cow::Owned(compact)
    }

    /// The items of an array, or the names and values of an object in turn.
    pub(crate) fn items(self) -> impl Iterator<Item = Json<'a>> {
        let text = self.0.as_bytes();
        let mut at = if self.is_container() { 1 } else { text.len() };
        std::iter::from_fn(move || {
            let start = after_space(text, at);
            let end = value_end(text, start, 0).ok()?;
            // A comma, a colon or the closing bracket follows.
            at = after_space(text, end) + 1;
            Some(Self(&self.0[start..end]))
        })
    }

    /// The members of an object, with their names still in quotes. Any other value has none.
    pub(crate) fn raw_members(self) -> impl Iterator<Item = (Json<'a>, Json<'a>)> {
        let object = if self.is_object() { self } else { Self::NULL };
        let mut items = object.items();
        std::iter::from_fn(move || Some((items.next()?, items.next()?)))
    }

    /// The members of an object. Any other value has none.
    pub(crate) fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        self.raw_members().map(|(name, value)| (name.text(), value))
    }

    /// The members with these names, in one pass. One that is null counts as absent.
    pub(crate) fn pick<const N: usize>(self, names: [&str; N]) -> [Option<Json<'a>>; N] {
        let mut found = [None; N];
        for (name, value) in self.members().filter(|(_, value)| !value.is_null()) {
            if let Some(index) = names.iter().position(|wanted| *wanted == name) {
                found[index] = Some(value);
            }
        }
        found
    }

    /// The member with this name, unless it is null.
    pub(crate) fn member(self, name: &str) -> Option<Json<'a>> {
        let [member] = self.pick([name]);
        member
    }

    /// The whole text, as pairs of what is outside strings and the string that follows it, if any.
    fn stretches(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            if rest.is_empty() {
                return None;
            }
            let (outside, from_quote) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
            let string_len = value_end(from_quote.as_bytes(), 0, 0).unwrap_or(from_quote.len());
            rest = &from_quote[string_len..];
            Some((outside, &from_quote[..string_len]))
        })
    }
}

/// The inside of a valid string, without its escapes.
fn unescape(mut rest: &str) -> Cow<'_, str> {
    if !rest.contains('\\') {
        return Cow::Borrowed(rest);
    }
    let mut text = String::with_capacity(rest.len());
    while let Some(backslash) = rest.bytes().position(|byte| byte == b'\\') {
        text.push_str(&rest[..backslash]);
        rest = &rest[backslash..];
        let character = match rest.as_bytes()[1] {
            b'u' => {
                rest = unescape_utf16(rest, &mut text);
                continue;
            }
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            other => char::from(other),
        };
        text.push(character);
        rest = &rest[2..];
    }
    Cow::Owned(text + rest)
}

/// Appends a run of `\u` escapes, and gives the rest. They are read together because a character may take two.
fn unescape_utf16<'a>(mut rest: &'a str, text: &mut String) -> &'a str {
    let units = std::iter::from_fn(|| {
        let (digits, after) = rest.strip_prefix("\\u")?.split_at(4);
        rest = after;
        u16::from_str_radix(digits, 16).ok()
    });
    text.extend(char::decode_utf16(units).map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)));
    rest
}
