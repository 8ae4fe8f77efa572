//! Decimals, which Parquet keeps as integers with one scale for the whole column.

use num_bigint::{BigInt, Sign};

/// The most digits that every reader supports.
const USUAL_DIGITS: u8 = 38;
/// The most digits that Arrow supports.
const MAX_DIGITS: u8 = 76;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Decimal {
    pub precision: u8,
    pub scale: u8,
}

impl Decimal {
    /// Parquet's scale is from zero to the precision, so a type with another scale is widened.
    /// `None` if that takes too many digits.
    pub fn declared((precision, scale): (u16, i16)) -> Option<Self> {
        let (precision, scale) = (i32::from(precision), i32::from(scale));
        let precision = u8::try_from((precision - scale.min(0)).max(scale)).ok()?;
        let scale = u8::try_from(scale.max(0)).ok()?;
        (1..=MAX_DIGITS).contains(&precision).then_some(Self { precision, scale })
    }

    /// A type that holds `values`. If more follow, half of the spare digits go to the fraction.
    pub fn fitting<'a>(values: impl Iterator<Item = &'a str>, more_follow: bool) -> Self {
        let (mut whole_digits, mut scale) = (0, 0);
        for (_, whole, fraction) in values.filter_map(split) {
            (whole_digits, scale) = (whole.len().max(whole_digits), fraction.len().max(scale));
        }
        let is_usual = whole_digits + scale <= usize::from(USUAL_DIGITS);
        let precision = if is_usual { USUAL_DIGITS } else { MAX_DIGITS };
        let room = usize::from(precision).saturating_sub(whole_digits);
        let spare = if more_follow { room.saturating_sub(scale) / 2 } else { 0 };
        Self { precision, scale: (scale + spare).min(room) as u8 }
    }

    pub fn is_wide(self) -> bool {
        self.precision > USUAL_DIGITS
    }

    pub fn bytes(self) -> u8 {
        match self.precision {
            ..=9 => 4,
            10..=18 => 8,
            19..=USUAL_DIGITS => 16,
            _ => 32,
        }
    }

    /// The scaled value in big-endian two's complement. `None` if a digit would be lost.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        let (sign, whole, fraction) = split(text)?;
        let (fraction, scale) = (fraction.trim_end_matches('0'), usize::from(self.scale));
        if fraction.len() > scale || whole.len() + scale > usize::from(self.precision) {
            return None;
        }
        let mut digits: Vec<_> =
            whole.bytes().chain(fraction.bytes()).map(|it| it - b'0').collect();
        digits.resize(whole.len() + scale, 0);
        let value = BigInt::from_radix_be(sign, &digits, 10)?;
        let mut bytes = value.to_signed_bytes_le();
        bytes.resize(self.bytes().into(), if value.sign() == Sign::Minus { 0xFF } else { 0 });
        bytes.reverse();
        Some(bytes)
    }
}

/// The sign, the digits before the point without leading zeros, and the digits after it.
fn split(text: &str) -> Option<(Sign, &str, &str)> {
    let (sign, digits) = text.strip_prefix('-').map_or((Sign::Plus, text), |it| (Sign::Minus, it));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_number = whole.bytes().chain(fraction.bytes()).all(|it| it.is_ascii_digit());
    (is_number && !digits.is_empty()).then(|| (sign, whole.trim_start_matches('0'), fraction))
}
