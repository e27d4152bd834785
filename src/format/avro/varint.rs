//! Avro's integers, which frame blocks and strings: zigzag, then seven bits to the byte.

use std::io::{self, Read};

/// Set in every byte but the last.
const MORE: u8 = 0x80;

pub(super) fn write_long(n: i64, out: &mut Vec<u8>) {
    let mut bits = ((n << 1) ^ (n >> 63)) as u64;
    while bits >= u64::from(MORE) {
        out.push(bits as u8 | MORE);
        bits >>= 7;
    }
    out.push(bits as u8);
}

pub(super) fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

pub(super) fn read_long(input: &mut impl Read) -> io::Result<i64> {
    let mut bits = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let mut byte = [0];
        input.read_exact(&mut byte)?;
        bits |= u64::from(byte[0] & !MORE) << shift;
        if byte[0] & MORE == 0 {
            return Ok((bits >> 1) as i64 ^ -((bits & 1) as i64));
        }
    }
    Err(io::Error::other("an integer is too long"))
}

/// A length, a count or an index.
pub(super) fn read_size(input: &mut impl Read) -> io::Result<usize> {
    usize::try_from(read_long(input)?).map_err(|_| io::Error::other("a length or an index is negative"))
}
