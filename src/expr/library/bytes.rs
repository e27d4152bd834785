//! Between bytes, text and numbers.

use md5::Md5;
use sha2::{Digest, Sha256};

use crate::expr::Outcome;
use crate::expr::eval::{Args, kernel};
use crate::expr::registry::{Body, Definition, Setting, compiles, prepared, rows, scalar};
use crate::value::read::{read_base64, read_hex};
use crate::value::write::scalar::{base64, collect, hex};
use crate::value::{Value, quoted_text};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        scalar("TO_BYTES DECODE", "The bytes that text stands for in `'hex'`, `'utf8'`, `'ascii'` or `'base64'`.")
            .with(
                "(text VARCHAR, encoding VARCHAR) -> BYTES",
                compiles(1, Encoding::named, |args, encoding| encoding.decode(args.text(0))),
            ),
        scalar("FROM_BYTES", "Bytes as text in `'hex'`, `'utf8'`, `'ascii'` or `'base64'`.").with(
            "(bytes BYTES, encoding VARCHAR) -> VARCHAR",
            compiles(1, Encoding::named, |args, encoding| Ok(encoding.encode_in_capitals(args.bytes(0)))),
        ),
        scalar("ENCODE", "Bytes as text in one of those encodings, or text in one as text in another.")
            .with(
                "(bytes BYTES, encoding VARCHAR) -> VARCHAR",
                compiles(1, Encoding::named, |args, encoding| Ok(encoding.encode(args.bytes(0)))),
            )
            .with("(text VARCHAR, from VARCHAR, to VARCHAR) -> VARCHAR", transcode()),
        digest::<Md5>(scalar("MD5", "The MD5 digest, in hexadecimal.")),
        digest::<Sha256>(scalar("SHA256", "The SHA-256 digest, in hexadecimal.")),
        scalar("TO_BASE64 BASE64", "Bytes in base64.")
            .with("(bytes BYTES) -> VARCHAR", rows(|args| Ok(Encoding::Base64.encode(args.bytes(0))))),
        scalar("FROM_BASE64", "The bytes that base64 stands for.")
            .with("(text VARCHAR) -> BYTES", rows(|args| Encoding::Base64.decode(args.text(0)))),
        scalar("HEX TO_HEX", "A number, text or bytes in hexadecimal.")
            .with("(number BIGINT) -> VARCHAR", rows(|args| Ok(format!("{:X}", args.int(0)))))
            .with(
                "(text VARCHAR) -> VARCHAR",
                rows(|args| Ok(Encoding::Hex.encode_in_capitals(args.text(0).as_bytes()))),
            )
            .with("(bytes BYTES) -> VARCHAR", rows(|args| Ok(Encoding::Hex.encode_in_capitals(args.bytes(0))))),
        scalar(
            "INT_FROM_BYTES",
            "Reads 4 bytes as `'BIG_ENDIAN'` (the default) or `'LITTLE_ENDIAN'`. NULL for anything else.",
        )
        .with("(bytes BYTES, order VARCHAR?) -> INT", number(i32::from_be_bytes)),
        scalar("BIGINT_FROM_BYTES", "Reads 8 bytes as an integer, in the same way.")
            .with("(bytes BYTES, order VARCHAR?) -> BIGINT", number(i64::from_be_bytes)),
        scalar("DOUBLE_FROM_BYTES", "Reads 8 bytes as a double, in the same way.")
            .with("(bytes BYTES, order VARCHAR?) -> DOUBLE", number(f64::from_be_bytes)),
    ]
}

#[derive(Clone, Copy)]
enum Encoding {
    Hex,
    Utf8,
    Ascii,
    Base64,
}

impl Encoding {
    fn named(name: &str) -> Outcome<Self> {
        match name.to_ascii_lowercase().as_str() {
            "hex" => Ok(Self::Hex),
            "utf8" | "utf-8" => Ok(Self::Utf8),
            "ascii" => Ok(Self::Ascii),
            "base64" => Ok(Self::Base64),
            _ => Err(format!("the encodings are 'hex', 'utf8', 'ascii' and 'base64', not {}", quoted_text(name))),
        }
    }

    fn decode(self, text: &str) -> Outcome<Vec<u8>> {
        let malformed = |name| format!("{} is not {name}", quoted_text(text));
        match self {
            Self::Hex => decode_hex(text).ok_or_else(|| malformed("hexadecimal")),
            Self::Utf8 => Ok(text.into()),
            Self::Ascii => Ok(text.chars().map(|c| if c.is_ascii() { c as u8 } else { b'?' }).collect()),
            Self::Base64 => read_base64(text.trim_end_matches('=')).map_err(|_| malformed("base64")),
        }
    }

    fn encode(self, bytes: &[u8]) -> String {
        let ascii = |&byte: &u8| if byte.is_ascii() { byte.into() } else { char::REPLACEMENT_CHARACTER };
        match self {
            Self::Hex => collect(|out| hex(bytes, out)),
            Self::Utf8 => String::from_utf8_lossy(bytes).into_owned(),
            Self::Ascii => bytes.iter().map(ascii).collect(),
            Self::Base64 => collect(|out| base64(bytes, out)),
        }
    }

    /// The same, but with capitals for hexadecimal digits.
    fn encode_in_capitals(self, bytes: &[u8]) -> String {
        let mut text = self.encode(bytes);
        if let Self::Hex = self {
            text.make_ascii_uppercase();
        }
        text
    }
}

/// Reads `1a2b`, `X'1a2b'` or `0x1a2b`. Only the last form may have an odd number of digits.
fn decode_hex(text: &str) -> Option<Vec<u8>> {
    let quoted = || text.strip_prefix(['X', 'x'])?.strip_prefix('\'')?.strip_suffix('\'');
    match text.strip_prefix("0x") {
        Some(digits) if digits.len() % 2 == 1 => read_hex(&format!("0{digits}")),
        Some(digits) => read_hex(digits),
        None => read_hex(quoted().unwrap_or(text)),
    }
}

fn digest<D: Digest + 'static>(definition: Definition) -> Definition {
    let hex = |bytes: &[u8]| Ok(Encoding::Hex.encode(&D::digest(bytes)));
    definition
        .with("(text VARCHAR) -> VARCHAR", rows(move |args| hex(args.text(0).as_bytes())).never_failing())
        .with("(bytes BYTES) -> VARCHAR", rows(move |args| hex(args.bytes(0))).never_failing())
}

fn transcode() -> Body {
    prepared(|arguments| {
        let from = Setting::new(arguments, 1, Encoding::named)?;
        let to = Setting::new(arguments, 2, Encoding::named)?;
        Ok(kernel(move |call| {
            call.values(&mut |args| {
                let bytes = from.get(args, &mut None)?.decode(args.text(0))?;
                Ok(to.get(args, &mut None)?.encode(&bytes).into())
            })
        }))
    })
}

fn number<const N: usize, T: Into<Value> + 'static>(from_big_endian: fn([u8; N]) -> T) -> Body {
    let read = move |args: Args| {
        let mut bytes: [u8; N] = args.bytes(0).try_into().ok()?;
        match args.optional(1, Args::text).map(str::to_ascii_uppercase).as_deref() {
            None | Some("BIG_ENDIAN") => {}
            Some("LITTLE_ENDIAN") => bytes.reverse(),
            Some(_) => return None,
        }
        Some(from_big_endian(bytes))
    };
    rows(move |args| Ok(read(args))).never_failing()
}
