//! Eight bytes at a time, in one word whose lowest byte is the first.

/// One in each byte.
pub(super) const ONES: u64 = 0x0101_0101_0101_0101;

const TOP_BITS: u64 = ONES * 0x80;

/// `00000000`. An exclusive or with it turns digits into their values, and back.
pub(super) const ZERO_DIGITS: u64 = ONES * b'0' as u64;

/// Sets the top bit of the first byte that is above 9, and of no byte before it.
#[inline(always)]
pub(super) fn non_digits(values: u64) -> u64 {
    (values.wrapping_add(ONES * (0x80 - 10)) | values) & TOP_BITS
}

/// Sets the top bit of the first byte that is below `limit`, and of no byte before it. `limit` is at most 128.
#[inline(always)]
pub(super) fn bytes_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & TOP_BITS
}

/// Sets the top bit of the first byte that is `byte`, and of no byte before it.
#[inline(always)]
pub(super) fn bytes_equal(word: u64, byte: u8) -> u64 {
    bytes_below(word ^ (ONES * u64::from(byte)), 1)
}

/// The position of the first byte that is not zero.
#[inline(always)]
pub(super) fn first_marked_byte(marks: u64) -> usize {
    marks.trailing_zeros() as usize / 8
}
