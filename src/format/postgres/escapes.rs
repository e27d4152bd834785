//! The backslashes of PostgreSQL's text format.

/// The letters that stand for control characters after a backslash.
const CONTROLS: [(u8, u8); 6] = [(b'b', 0x08), (b'f', 0x0c), (b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'v', 0x0b)];

pub(crate) fn write_escaped(text: &[u8], delimiter: u8, out: &mut Vec<u8>) {
    for &byte in text {
        match CONTROLS.iter().find(|(_, control)| *control == byte) {
            Some((letter, _)) => out.extend([b'\\', *letter]),
            None if byte == b'\\' || byte == delimiter => out.extend([b'\\', byte]),
            None => out.push(byte),
        }
    }
}

/// The first `wanted` that no backslash escapes.
pub(crate) fn find_unescaped(wanted: u8, text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(wanted, b'\\', text.get(at..)?)?;
        if text[at] == wanted {
            return Some(at);
        }
        at += 2;
    }
}

pub(crate) fn ends_inside_escape(text: &[u8]) -> bool {
    let backslashes = text.iter().rev().take_while(|&&byte| byte == b'\\').count();
    backslashes % 2 == 1
}

pub(crate) fn unescape(mut raw: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(raw.len());
    while let Some(&byte) = raw.split_off_first() {
        text.push(match (byte, raw) {
            (b'\\', [b'0'..=b'7', ..]) => take_number(&mut raw, 8, 3),
            (b'\\', [b'x', digit, ..]) if digit.is_ascii_hexdigit() => {
                raw = &raw[1..];
                take_number(&mut raw, 16, 2)
            }
            (b'\\', [next, rest @ ..]) => {
                raw = rest;
                CONTROLS.iter().find(|(letter, _)| letter == next).map_or(*next, |(_, control)| *control)
            }
            _ => byte,
        });
    }
    text
}

/// Takes a number of at most `max_digits` from the front, and gives its low byte.
fn take_number(raw: &mut &[u8], radix: u32, max_digits: usize) -> u8 {
    let mut number = 0;
    for _ in 0..max_digits {
        let Some(digit) = raw.first().and_then(|&byte| char::from(byte).to_digit(radix)) else { break };
        number = number * radix + digit;
        *raw = &raw[1..];
    }
    number as u8
}
