//! Enums that can also hold a value that a later release added.
//!
//! A client or a verifier may be older than the proxy whose replies and log it reads. It keeps a
//! value that it does not know as `Other`, and shows and writes it again as the same text.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use crate::text::is_control;

const MAX_OTHER_NAMES: usize = 1024;
const MAX_NAME_BYTES: usize = 128;

/// Every unknown value that this process has read. The two limits above bound its size.
static OTHER_NAMES: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());

/// The text of a value that this release does not know. The text is interned, so that the enums
/// stay small and `Copy`. It holds no control character, so it is safe to print.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OtherName(u16);

impl OtherName {
    pub(crate) fn intern(text: &str) -> Result<Self, &'static str> {
        if text.len() > MAX_NAME_BYTES || text.contains(is_control) {
            return Err("an unknown value is too long or holds a control character");
        }
        let mut names = OTHER_NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let index = names.iter().position(|name| *name == text).unwrap_or(names.len());
        if index == MAX_OTHER_NAMES {
            return Err("there are too many different unknown values");
        }
        if index == names.len() {
            names.push(text.to_owned().leak());
        }
        Ok(Self(index as u16))
    }

    pub fn as_str(self) -> &'static str {
        OTHER_NAMES.lock().unwrap_or_else(PoisonError::into_inner)[usize::from(self.0)]
    }
}

impl fmt::Debug for OtherName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// Declares an enum whose variants are written as the given strings, with one more variant,
/// `Other`, for any other string.
macro_rules! open_enum {
    (
        $(#[doc = $doc:literal])*
        $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+ }
    ) => {
        $(#[doc = $doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
            /// A value that a later release added. Only deserializing creates it.
            Other($crate::OtherName),
        }

        impl $name {
            /// Every value that this release knows.
            pub const ALL: [Self; [$($text),+].len()] = [$(Self::$variant),+];

            /// The value as it is written in JSON.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                    Self::Other(name) => name.as_str(),
                }
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
                output.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                match String::deserialize(input)?.as_str() {
                    $($text => Ok(Self::$variant),)+
                    other => $crate::OtherName::intern(other)
                        .map(Self::Other)
                        .map_err(serde::de::Error::custom),
                }
            }
        }

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let description = Some(concat!($($doc),*).trim()).filter(|text| !text.is_empty());
                utoipa::openapi::ObjectBuilder::new()
                    .schema_type(utoipa::openapi::Type::String)
                    .description(description)
                    .enum_values(Some([$($text),+]))
                    .into()
            }
        }

        impl utoipa::ToSchema for $name {}
    };
}
pub(crate) use open_enum;

/// Implements `FromStr` for an open enum. It accepts only the values that this release knows, since
/// the text is a filter that a user typed.
macro_rules! parse_known {
    ($name:ident, $noun:literal) => {
        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.into_iter().find(|value| value.as_str() == text);
                let known = || Self::ALL.map(Self::as_str).join(", ");
                found.ok_or_else(|| format!("{} is one of {}", $noun, known()))
            }
        }
    };
}
pub(crate) use parse_known;

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use crate::ErrorCode;

    #[test]
    fn an_unknown_value_keeps_its_text_and_equals_only_itself() {
        let read = |text: &str| from_value::<ErrorCode>(json!(text)).unwrap();
        assert_eq!(read("busy"), ErrorCode::Busy);
        assert_eq!(json!(read("over_budget")), "over_budget");
        assert_eq!(read("over_budget"), read("over_budget"));
        assert_ne!(read("over_budget"), read("over_quota"));
    }

    #[test]
    fn a_value_that_is_unsafe_to_keep_or_print_is_refused() {
        for text in ["\x1b[2J".to_owned(), "x".repeat(129)] {
            assert!(from_value::<ErrorCode>(json!(text)).is_err());
        }
    }
}
