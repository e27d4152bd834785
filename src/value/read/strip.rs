//! Integers of up to 16 characters, four at a time. A column takes two thirds of the time that it does by words.

/// Where each of a strip's cells starts and ends.
pub(crate) type Strip = [(u32, u32); STRIP_CELLS];

pub(crate) const STRIP_CELLS: usize = 64;

/// Reads what it can of a strip, and gives a bit for each cell that it has left.
#[allow(unsafe_code)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn integers(text: &[u8], cells: &Strip, values: &mut [i64; STRIP_CELLS]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the one feature that the function is compiled for, as checked just above.
        return unsafe { avx2::integers(text, cells, values) };
    }
    u64::MAX
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{STRIP_CELLS, Strip};

    /// For each length, ones in that many of the last bytes. The last entry is for cells that are too long.
    const LAST_BYTES: [[u8; 16]; 18] = {
        let mut masks = [[0; 16]; 18];
        let mut len = 1;
        while len <= 16 {
            masks[len] = (u128::MAX << (128 - 8 * len)).to_le_bytes();
            len += 1;
        }
        masks
    };

    /// Two cells, each at the end of one half of a vector.
    struct Pair {
        /// Pairs of digits have been joined, and then pairs of those.
        fours: __m256i,
        minus_signs: __m256i,
        flaws: __m256i,
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn integers(text: &[u8], cells: &Strip, values: &mut [i64; STRIP_CELLS]) -> u64 {
        let mut left = 0;
        let (cell_groups, _) = cells.as_chunks::<4>();
        let (value_groups, _) = values.as_chunks_mut::<4>();
        for (group, (cells, values)) in cell_groups.iter().zip(value_groups).enumerate() {
            // Packing interleaves the halves of its two inputs, which puts the cells back in order.
            let even = pair(text, cells[0], cells[2]);
            let odd = pair(text, cells[1], cells[3]);

            // Join fours of digits into eights, and those into whole numbers.
            let fours = _mm256_packus_epi32(even.fours, odd.fours);
            let eights = _mm256_madd_epi16(fours, _mm256_set1_epi32(1 << 16 | 10_000));
            let upper = _mm256_mul_epu32(eights, _mm256_set1_epi64x(100_000_000));
            let magnitudes = _mm256_add_epi64(upper, _mm256_srli_epi64::<32>(eights));

            // `is_positive` is -1 or 0, so this is -1 - !m, which is m, or else 0 - m.
            let signs = _mm256_or_si256(
                _mm256_unpacklo_epi64(even.minus_signs, odd.minus_signs),
                _mm256_unpackhi_epi64(even.minus_signs, odd.minus_signs),
            );
            let is_positive = _mm256_cmpeq_epi64(signs, _mm256_setzero_si256());
            let numbers = _mm256_sub_epi64(is_positive, _mm256_xor_si256(magnitudes, is_positive));
            *values = [
                _mm256_extract_epi64::<0>(numbers),
                _mm256_extract_epi64::<1>(numbers),
                _mm256_extract_epi64::<2>(numbers),
                _mm256_extract_epi64::<3>(numbers),
            ];

            // One flaw leaves all four cells to the caller.
            let flaws = _mm256_or_si256(even.flaws, odd.flaws);
            if _mm256_testz_si256(flaws, flaws) == 0 {
                left |= 0b1111 << (4 * group);
            }
        }
        left
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    fn pair(text: &[u8], low: (u32, u32), high: (u32, u32)) -> Pair {
        let window = |(_, end): (u32, u32)| text.get(..end as usize).and_then(<[u8]>::last_chunk).unwrap_or(&[0; 16]);
        let mask = |(start, end): (u32, u32)| &LAST_BYTES[end.wrapping_sub(start).min(17) as usize];
        let bytes = halves(window(low), window(high));
        let inside = halves(mask(low), mask(high));

        // A minus counts only as the first character of several.
        let last = halves(&LAST_BYTES[1], &LAST_BYTES[1]);
        let first_of_several = _mm256_andnot_si256(_mm256_or_si256(_mm256_slli_si256::<1>(inside), last), inside);
        let minus_signs = _mm256_and_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'-' as i8)), first_of_several);

        // Every other byte must be a digit, and a cell that is empty or too long lacks even its last byte.
        let digits = _mm256_xor_si256(bytes, _mm256_set1_epi8(b'0' as i8));
        let digits = _mm256_and_si256(digits, _mm256_xor_si256(inside, minus_signs));
        let flaws = _mm256_or_si256(_mm256_subs_epu8(digits, _mm256_set1_epi8(9)), _mm256_andnot_si256(inside, last));
        let twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
        Pair { fours: _mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100)), minus_signs, flaws }
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    fn halves(low: &[u8; 16], high: &[u8; 16]) -> __m256i {
        let word = |bytes: &[u8; 16], index: usize| i64::from_le_bytes(bytes.as_chunks().0[index]);
        _mm256_setr_epi64x(word(low, 0), word(low, 1), word(high, 0), word(high, 1))
    }
}
