//! Reads the elements that embeddings are made of, such as `-0.0123`, several times as fast as the
//! parser. Their signs and lengths cannot be predicted, so neither takes a branch.

/// With one more before the point, these digits are exact in a double. So is their power of ten, and
/// a division then rounds correctly.
const EXACT_DIGITS_MAX: usize = 14;
const POWERS_OF_TEN: [u64; EXACT_DIGITS_MAX + 1] = {
    let (mut powers, mut power) = ([0; _], 1);
    let mut rest = powers.as_mut_slice();
    while let [first, others @ ..] = rest {
        *first = power;
        (power, rest) = (10 * power, others);
    }
    powers
};

/// A number with one digit before its point, and no exponent.
pub(crate) struct Decimal<'a> {
    pub(crate) text: &'a [u8],
    /// `None` if it has many digits.
    pub(crate) value: Option<f64>,
}

/// Takes a decimal and its comma off the front of `rest`. `None` leaves what is there to the parser.
#[inline(always)]
pub(crate) fn take_decimal<'a>(rest: &mut &'a [u8]) -> Option<Decimal<'a>> {
    let sign_bytes = usize::from(*rest.first()? == b'-');
    let (&[units @ b'0'..=b'9', b'.'], fraction) = rest.get(sign_bytes..)?.split_first_chunk()?
    else {
        return None;
    };
    let window = fraction.first_chunk()?;
    let mut digits = leading_digits(window);
    if digits == window.len() {
        digits += leading_digits(fraction.get(digits..)?.first_chunk()?);
    }
    let (text, after) = rest.split_at_checked(sign_bytes + "0.".len() + digits)?;
    *rest = after.strip_prefix(b",").filter(|_| digits > 0)?;
    let value = POWERS_OF_TEN.get(digits).map(|&scale| {
        let aligned = digit_values(window) << (8 * (window.len() - digits));
        let mantissa = u64::from(units - b'0') * scale
            + eight_digits(aligned as u64) * 100_000_000
            + eight_digits((aligned >> 64) as u64);
        let size = mantissa.cast_signed() as f64 / scale.cast_signed() as f64;
        f64::from_bits(size.to_bits() | (sign_bytes as u64) << 63)
    });
    Some(Decimal { text, value })
}

const fn in_each_byte(byte: u8) -> u128 {
    u128::from_le_bytes([byte; _])
}

#[inline(always)]
fn digit_values(window: &[u8; 16]) -> u128 {
    u128::from_le_bytes(*window) ^ in_each_byte(b'0')
}

#[inline(always)]
fn leading_digits(window: &[u8; 16]) -> usize {
    let values = digit_values(window);
    let above_nine = (values.wrapping_add(in_each_byte(0x80 - 10)) | values) & in_each_byte(0x80);
    above_nine.trailing_zeros() as usize / 8
}

/// The number whose digits are these bytes, from the lowest on.
#[inline(always)]
fn eight_digits(values: u64) -> u64 {
    let pairs = (values.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}
