//! Claims as text in a form: `NAME=VALUE` on each line, or JSON where lines cannot express them.

use dq_api::mapping::{ExpectedClaim, ExpectedClaims, parse_claim};
use dq_api::{Error, ErrorCode};
use serde::de::DeserializeOwned;

pub const HELP: &str = "One `NAME=VALUE` on each line, or a JSON object for nested claims.";

/// Parses the conditions of a mapping, or the claims of a token.
pub fn parse<Claims: DeserializeOwned>(text: &str) -> Result<Claims, Error> {
    let invalid = |why: String| ErrorCode::BadRequest.because(why).with_hint(HELP);
    let malformed = |cause| invalid(format!("the claims are not valid: {cause}"));
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(malformed);
    }
    let mut claims = serde_json::Map::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (name, value) = parse_claim(line)
            .map_err(|cause| invalid(format!("the claim `{line}` is not valid: {cause}")))?;
        // Keeping only one of the two would drop a condition.
        if claims.insert(name.clone(), value).is_some() {
            return Err(invalid(format!("the claim `{name}` is given twice")));
        }
    }
    serde_json::from_value(claims.into()).map_err(malformed)
}

/// Formats `claims` so that [`parse`] reads them back exactly.
pub fn write(claims: &ExpectedClaims) -> String {
    let lines = claims.iter().filter_map(|(name, value)| match value {
        ExpectedClaim::Text(value) => Some(format!("{name}={value}")),
        _ => None,
    });
    let lines = lines.collect::<Vec<_>>().join("\n");
    if !lines.contains(['\r', '\0']) && parse(&lines).as_ref() == Ok(claims) {
        lines
    } else {
        serde_json::to_string(claims).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_claims_survive_the_form() {
        let all = [
            json!({}),
            json!({"hd": "example.test", "ref": "a=b"}),
            json!({"kubernetes.io": {"namespace": "ci"}, "id": 7, "admin": true}),
            json!({"a=b": "c"}),
            json!({"{": " padded ", "a": "two\nlines=2"}),
        ];
        for claims in all.map(|claims| serde_json::from_value(claims).unwrap()) {
            assert_eq!(parse(&write(&claims)), Ok(claims));
        }
    }

    #[test]
    fn no_condition_is_dropped() {
        for text in ["hd", "=x", "a=1\r\na=2", "{\"a\": [1]}"] {
            assert!(parse::<ExpectedClaims>(text).is_err(), "{text}");
        }
    }
}
