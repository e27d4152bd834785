//! Names ignore case.

use super::Field;

/// Whether two names are the same but for case.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { a.to_lowercase() == b.to_lowercase() }
}

/// Where `name` is among `names`: spelled the same if possible, else apart from letter case and outer spaces.
pub(crate) fn find_name<'a>(mut names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    let exact = names.clone().position(|candidate| candidate == name);
    exact.or_else(|| names.position(|candidate| same_name(candidate.trim(), name.trim())))
}

/// The position of the field that [`find_name`] picks.
pub(crate) fn find_field(fields: &[Field], name: &str) -> Option<usize> {
    find_name(fields.iter().map(|field| field.name.as_str()), name)
}

/// What follows an ASCII word at the start of `text`, in any letter case.
pub(super) fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    if start.eq_ignore_ascii_case(word) { Some(rest) } else { None }
}
