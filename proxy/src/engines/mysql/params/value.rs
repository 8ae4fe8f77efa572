//! The rule for one parameter: the literal that dq sends for it, and what is in doubt.

/// The most digits that a DECIMAL has.
const MAX_DECIMAL_DIGITS: usize = 65;
/// A double holds every number of up to this many digits.
const MAX_DOUBLE_DIGITS: usize = 15;

#[derive(Clone, Copy)]
pub struct Value<'a> {
    text: &'a str,
    pub shape: Shape,
}

/// What the text of a parameter looks like.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Such as `-12.5`.
    Decimal,
    /// A decimal with more digits than a double holds.
    LongDecimal,
    /// Such as `1e-7`.
    Scientific,
    /// Such as `0x00FF`.
    Hex,
    Boolean(bool),
    Other,
}

/// What a parameter is compared with.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// An integer, a DECIMAL or a BIT.
    Exact,
    /// A number that it is combined with. MariaDB computes with text as a double.
    Operand,
    /// An operand that can have more digits than a double.
    WideOperand,
    Float,
    /// MySQL reports a FLOAT as a double, and the statement names a FLOAT column.
    MaybeFloat,
    Bytes,
    Json,
    /// Any type to which the server converts text correctly.
    Text,
    Unknown,
}

impl Shape {
    fn of(text: &str) -> Self {
        if let Some(digits) = text.strip_prefix("0x") {
            let is_hex = digits.len() % 2 == 0 && digits.bytes().all(|it| it.is_ascii_hexdigit());
            return if is_hex { Self::Hex } else { Self::Other };
        }
        let digits = text.strip_prefix('-').unwrap_or(text).replacen('.', "", 1);
        let is_decimal = digits.bytes().all(|it| it.is_ascii_digit());
        match digits.len() {
            1..=MAX_DOUBLE_DIGITS if is_decimal => Self::Decimal,
            1..=MAX_DECIMAL_DIGITS if is_decimal => Self::LongDecimal,
            _ if text.parse().is_ok_and(f64::is_finite) => Self::Scientific,
            _ => text.to_ascii_lowercase().parse().map_or(Self::Other, Self::Boolean),
        }
    }
}

impl<'a> Value<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, shape: Shape::of(text) }
    }

    /// The value as a literal of its target's type, unless it should be sent as text.
    pub fn typed_literal(self, target: Target) -> Option<String> {
        use {Shape::*, Target::*};
        let Self { text, shape } = self;
        match (target, shape) {
            (Exact, Decimal) | (Exact | Operand | WideOperand, LongDecimal) => Some(text.into()),
            (Exact | Operand | WideOperand, Hex) => {
                u64::from_str_radix(text.strip_prefix("0x")?, 16).ok().map(|it| it.to_string())
            }
            (Exact, Boolean(value)) => Some(u8::from(value).to_string()),
            (Bytes, Hex) => Some(format!("X'{}'", text.strip_prefix("0x")?)),
            // The server widens a FLOAT to compare it, so 0.1 must be sent as the FLOAT nearest to it.
            (Float, Decimal | LongDecimal | Scientific) => {
                let stored = text.parse::<f32>().ok().filter(|it| it.is_normal())?;
                Some(format!("{:e}", f64::from(stored)))
            }
            _ => None,
        }
    }

    /// Why the value may not find the rows that the caller means.
    pub fn doubt(self, target: Target) -> Option<&'static str> {
        use {Shape::*, Target::*};
        let is_json = || serde_json::from_str::<serde::de::IgnoredAny>(self.text).is_ok();
        // dq prints hex in upper case, so hex in lower case may be text that is stored as bytes.
        let is_lower_case = || self.text.contains(|it| matches!(it, 'a'..='f'));
        Some(match (target, self.shape) {
            (Float | MaybeFloat, Decimal | LongDecimal | Scientific) => {
                "may miss a FLOAT that prints the same, because a FLOAT holds more digits than \
                 it prints. For exact results, select and compare CAST(column AS DOUBLE)"
            }
            (WideOperand, Decimal) => {
                "made the arithmetic floating-point. For exact digits write CAST(? AS SIGNED) or \
                 CAST(? AS DECIMAL(30,10))"
            }
            (Json, _) if is_json() => {
                "was compared as a JSON string. For the JSON value that it spells, write \
                 CAST(? AS JSON)"
            }
            (Bytes, Hex) if is_lower_case() => {
                "was read as hex, and sent as bytes. For the text itself, write CAST(? AS CHAR)"
            }
            (Unknown, Hex) => {
                "was sent as text. For bytes write UNHEX(SUBSTRING(?, 3)), and for text \
                 CAST(? AS CHAR)"
            }
            (Unknown, LongDecimal) => {
                "was sent as text, which loses digits if it is compared as a number. Write \
                 CAST(? AS DECIMAL(65,30)), or CAST(? AS CHAR) for text"
            }
            _ => return None,
        })
    }
}
