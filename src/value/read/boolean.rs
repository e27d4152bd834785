use crate::value::Notation;
use crate::value::name::strip_word;

const TRUE_WORDS: [&str; 6] = ["true", "t", "yes", "y", "on", "1"];
const FALSE_WORDS: [&str; 6] = ["false", "f", "no", "n", "off", "0"];

/// ksqlDB takes any beginning of these, and no digit.
const KSQL_TRUE_WORDS: [&str; 2] = ["true", "yes"];
const KSQL_FALSE_WORDS: [&str; 2] = ["false", "no"];

/// The truth that a word stands for, in any letter case.
pub(crate) fn read_boolean(text: &str, notation: Notation) -> Option<bool> {
    let (is_true, is_false) = match notation {
        Notation::Ksql => (begins_one_of(text, &KSQL_TRUE_WORDS), begins_one_of(text, &KSQL_FALSE_WORDS)),
        // PostgreSQL also takes their beginnings.
        Notation::Standard | Notation::Postgres => (
            is_one_of(text, &TRUE_WORDS) || begins_one_of(text, &KSQL_TRUE_WORDS),
            is_one_of(text, &FALSE_WORDS) || begins_one_of(text, &KSQL_FALSE_WORDS),
        ),
        _ => (is_one_of(text, &TRUE_WORDS), is_one_of(text, &FALSE_WORDS)),
    };
    if is_true || is_false { Some(is_true) } else { None }
}

fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn begins_one_of(text: &str, words: &[&str]) -> bool {
    !text.is_empty() && words.iter().any(|word| strip_word(word, text).is_some())
}
