//! Reads short ASCII strings without escapes, which most names and values are, without a call to
//! the parser. That call costs more than the reading.

/// Longer strings are left to the parser, whose steps are wider.
const WORDS_MAX: usize = 8;

/// The string that ends at the first quote in `inside`. `None` leaves it to the parser.
#[inline(always)]
pub(crate) fn plain_str(inside: &[u8]) -> Option<&str> {
    let words = inside.as_chunks::<8>().0.iter().take(WORDS_MAX);
    let length = words.enumerate().find_map(|(place, word)| {
        let found = special_bytes(u64::from_le_bytes(*word));
        (found != 0).then(|| 8 * place + found.trailing_zeros() as usize / 8)
    })?;
    let (text, [b'"', ..]) = inside.split_at_checked(length)? else {
        return None;
    };
    debug_assert!(text.is_ascii());
    // SAFETY: `text` ends before the first special byte, and every byte that is not ASCII is special.
    Some(unsafe { str::from_utf8_unchecked(text) })
}

/// Sets the high bit of the first byte that is a quote, a backslash, a control character or not
/// ASCII, and of none before it.
#[inline(always)]
fn special_bytes(word: u64) -> u64 {
    let each = |byte| u64::from_le_bytes([byte; _]);
    let equal_to = |byte| (word ^ each(byte)).wrapping_sub(each(1));
    (word | word.wrapping_sub(each(b' ')) | equal_to(b'"') | equal_to(b'\\')) & each(0x80)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_byte_at_any_place_is_read_as_the_parser_reads_it_or_left_to_the_parser() {
        for (place, byte) in (0..70).flat_map(|place| (0..=u8::MAX).map(move |byte| (place, byte)))
        {
            let text = [b"\"", &[b'~'; 70][..place], &[byte], b"\"        "].concat();
            let is_plain = (b' '..0x80).contains(&byte) && byte != b'\\';
            let is_short = place + usize::from(byte != b'"') < 8 * WORDS_MAX;
            let mut parser = jiter::Jiter::new(&text);
            let parsed = parser.next_str().ok().filter(|_| is_plain && is_short);
            assert_eq!(plain_str(&text[1..]), parsed, "{byte} at {place}");
        }
        assert_eq!(plain_str(b"never closed"), None);
    }
}
