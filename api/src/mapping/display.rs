//! Mappings as text for people. The text includes what an admin typed, so it must be escaped before
//! it is shown.

use std::fmt::{self, Display, Formatter};

use super::{Effect, ExpectedClaim, ExpectedClaims, Identity, Mapping, Selector};
use crate::text::{escape_controls, is_invisible};

/// The most lines of a list that an error message shows.
const MAX_LINES_IN_ERROR: usize = 10;

impl Display for Selector {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (field, name) = self.identity.parts();
        write!(f, "{field} {name} at {}", self.issuer)?;
        if !self.claims.is_empty() {
            write!(f, " with {}", claims_text(&self.claims))?;
        }
        Ok(())
    }
}

impl Display for Effect {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Grant { source, role, .. } => write!(f, "{source}/{role}"),
            Self::Block => f.write_str("blocked"),
        }
    }
}

impl Display for Mapping {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.who, self.effect)?;
        if let Effect::Grant { priority, .. } = self.effect
            && priority != 0
        {
            write!(f, ", priority {priority}")?;
        }
        if let Some(end) = self.expires_at {
            write!(f, ", until {end}")?;
        }
        for (name, value) in &self.unknown_fields {
            write!(f, ", {name}={value}")?;
        }
        self.note.iter().try_for_each(|note| write!(f, ", note \"{note}\""))
    }
}

impl Display for ExpectedClaim {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::Nested(claims) => write!(f, "{{{}}}", claims_text(claims)),
        }
    }
}

/// Formats claims as `ref=main repository=acme/shop`.
pub fn claims_text(claims: &ExpectedClaims) -> String {
    let pairs: Vec<_> = claims.iter().map(|(name, value)| format!("{name}={value}")).collect();
    pairs.join(" ")
}

/// Formats `lead`, followed by the first few of `lines`, which are escaped.
pub fn with_list(lead: &str, lines: impl IntoIterator<Item = impl ToString>) -> String {
    let mut lines = lines.into_iter().map(|line| escape_controls(&line.to_string()).into_owned());
    let shown: Vec<String> = lines.by_ref().take(MAX_LINES_IN_ERROR).collect();
    match lines.count() {
        0 => format!("{lead}:\n{}", shown.join("\n")),
        more => format!("{lead}:\n{}\nand {more} more", shown.join("\n")),
    }
}

impl Selector {
    /// A warning if the selector is probably not what its author meant. Such a selector is not
    /// refused, because a token may really hold that name, and an admin must be able to block it.
    pub fn likely_mistake(&self) -> Option<String> {
        let (field, name) = self.identity.parts();
        let is_address = name.contains('@')
            && !name.starts_with('@')
            && !name.contains([' ', '<', ',', ';', ':']);
        let problem = match name.chars().find(|it| *it != ' ' && is_invisible(*it)) {
            Some(invisible) => format!("holds the invisible {}", invisible.escape_unicode()),
            None if name.contains('*') => "holds a `*`, which is no wildcard".into(),
            None if matches!(self.identity, Identity::Email(_)) && !is_address => {
                "is not one bare address".into()
            }
            None => return None,
        };
        Some(format!(
            "the {field} `{name}` {problem}: it matches only a token that has exactly that"
        ))
    }
}
