//! Reads the types that are strict in requests from replies and events, where a later release may
//! have added fields to them.
//!
//! Mappings, selectors and filters refuse unknown fields by default, because ignoring a condition
//! would grant or match more than was meant. A field of a reply or an event opts out of that with
//! `#[serde(deserialize_with = "lenient::read")]`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use crate::SourceName;
use crate::audit::QueryFilter;
use crate::mapping::{Mapping, MappingWithUnknownFields, Selector};

pub(crate) trait Lenient: Sized {
    /// The type that is deserialized in place of `Self`.
    type Wire: serde::de::DeserializeOwned;

    fn from_wire(wire: Self::Wire) -> Result<Self, String>;
}

pub(crate) fn read<'de, D: Deserializer<'de>, T: Lenient>(input: D) -> Result<T, D::Error> {
    T::from_wire(T::Wire::deserialize(input)?).map_err(serde::de::Error::custom)
}

/// serde gives a flattened struct only the fields that it declares, so `T` never sees the others.
#[derive(Deserialize)]
pub(crate) struct KnownFieldsOf<T> {
    #[serde(flatten)]
    known: T,
}

impl Lenient for Mapping {
    type Wire = MappingWithUnknownFields;

    fn from_wire(wire: Self::Wire) -> Result<Self, String> {
        let known = Self::try_from(wire.known).map_err(|error| error.to_string())?;
        Ok(Self { unknown_fields: wire.unknown, ..known })
    }
}

impl Lenient for Selector {
    type Wire = KnownFieldsOf<Self>;

    fn from_wire(wire: Self::Wire) -> Result<Self, String> {
        Ok(wire.known)
    }
}

impl Lenient for Box<QueryFilter> {
    type Wire = KnownFieldsOf<Self>;

    fn from_wire(wire: Self::Wire) -> Result<Self, String> {
        Ok(wire.known)
    }
}

impl<T: Lenient> Lenient for Option<T> {
    type Wire = Option<T::Wire>;

    fn from_wire(wire: Self::Wire) -> Result<Self, String> {
        wire.map(T::from_wire).transpose()
    }
}

impl<T: Lenient> Lenient for Vec<T> {
    type Wire = Vec<T::Wire>;

    fn from_wire(wire: Self::Wire) -> Result<Self, String> {
        wire.into_iter().map(T::from_wire).collect()
    }
}

impl<T: Lenient> Lenient for BTreeMap<SourceName, T> {
    type Wire = BTreeMap<SourceName, T::Wire>;

    fn from_wire(wire: Self::Wire) -> Result<Self, String> {
        wire.into_iter().map(|(name, it)| Ok((name, T::from_wire(it)?))).collect()
    }
}
