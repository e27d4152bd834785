//! The parts of URLs, as RFC 3986 divides them. A text that is no URL has none.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::expr::Outcome;
use crate::expr::eval::Args;
use crate::expr::registry::{Body, Definition, rows, scalar};
use crate::value::{Value, quoted_text};

/// What a form escapes. A space becomes `+` instead.
const ESCAPED_IN_FORMS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'*').remove(b' ');

pub(super) fn definitions() -> Vec<Definition> {
    const PART: &str = "(url VARCHAR) -> VARCHAR";
    const RECODE: &str = "(text VARCHAR) -> VARCHAR";
    let encode = |args: Args| Ok(utf8_percent_encode(args.text(0), ESCAPED_IN_FORMS).to_string().replace(' ', "+"));
    vec![
        scalar("URL_ENCODE_PARAM", "Escapes text for a query string, as forms do.").with(RECODE, rows(encode)),
        scalar("URL_DECODE_PARAM", "Undoes `URL_ENCODE_PARAM`.")
            .with(RECODE, rows(|args| decode_parameter(args.text(0)))),
        scalar("URL_EXTRACT_PROTOCOL", "The scheme, such as `https`.")
            .with(PART, part(|url, _| url.scheme.map(str::to_owned))),
        scalar("URL_EXTRACT_HOST", "The host.").with(PART, part(|url, _| Some(url.host_and_port()?.0.to_owned()))),
        scalar("URL_EXTRACT_PORT", "The port, if one is written.")
            .with("(url VARCHAR) -> INT", part(|url, _| url.host_and_port()?.1.parse::<i32>().ok())),
        scalar("URL_EXTRACT_PATH", "The path, decoded. It may be empty.")
            .with(PART, part(|url, _| Some(decode(url.path)))),
        scalar("URL_EXTRACT_QUERY", "What follows the `?`, decoded.").with(PART, part(|url, _| url.query.map(decode))),
        scalar("URL_EXTRACT_FRAGMENT", "What follows the `#`, decoded.")
            .with(PART, part(|url, _| url.fragment.map(decode))),
        scalar("URL_EXTRACT_PARAMETER", "The first value of a parameter in the query, decoded.")
            .with("(url VARCHAR, name VARCHAR) -> VARCHAR", part(|url, args| url.parameter(args.text(1)))),
    ]
}

fn part<T: Into<Value> + 'static>(pick: fn(Url, Args) -> Option<T>) -> Body {
    rows(move |args| Ok(Url::parse(args.text(0)).and_then(|url| pick(url, args)))).never_failing()
}

struct Url<'a> {
    scheme: Option<&'a str>,
    authority: Option<&'a str>,
    path: &'a str,
    query: Option<&'a str>,
    fragment: Option<&'a str>,
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let is_forbidden = |c: char| c.is_whitespace() || c.is_control() || "\"<>\\^`{|}".contains(c);
        if text.contains(is_forbidden) || !escapes_are_whole(text) {
            return None;
        }
        let (rest, fragment) = cut_off(text, '#');
        let (rest, query) = cut_off(rest, '?');
        let (scheme, rest) = match rest.split_once(':') {
            Some((scheme, rest)) if is_scheme(scheme) => (Some(scheme), rest),
            // Without a scheme, a colon may stand only after a slash.
            Some((before, _)) if !before.contains('/') => return None,
            _ => (None, rest),
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => {
                let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                (Some(authority), path)
            }
            None => (None, rest),
        };
        Some(Self { scheme, authority, path, query, fragment })
    }

    fn host_and_port(&self) -> Option<(&'a str, &'a str)> {
        let address = self.authority?.rsplit('@').next()?;
        // The colons of an IPv6 address are inside brackets.
        let (host, port) = match address.rsplit_once(':') {
            Some(parts) if !address.ends_with(']') => parts,
            _ => (address, ""),
        };
        if host.is_empty() || !port.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        Some((host, port))
    }

    fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = self.query?.split('&').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| decode(key) == name).map(|(_, value)| decode(value))
    }
}

/// What precedes the first `mark`, and what follows it if there is one.
fn cut_off(text: &str, mark: char) -> (&str, Option<&str>) {
    match text.split_once(mark) {
        Some((before, after)) => (before, Some(after)),
        None => (text, None),
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

fn escapes_are_whole(text: &str) -> bool {
    text.split('%').skip(1).all(|after| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2)
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn decode_parameter(text: &str) -> Outcome<String> {
    if !escapes_are_whole(text) {
        return Err(format!("{} has a % without two hexadecimal digits", quoted_text(text)));
    }
    Ok(decode(&text.replace('+', " ")))
}
