//! Checks the issuer, source and role that a mapping names against the configuration.

use dq_api::mapping::{Effect, Mapping};
use dq_api::text::{nearest, shorten};
use dq_api::{Error, ErrorCode};

use crate::config::Config;

pub const MAX_NAME_SHOWN: usize = 100;

pub fn check_names(config: &Config, mapping: &Mapping) -> Result<(), Error> {
    let issuers = config.issuers.iter().map(|issuer| issuer.name.as_str());
    check_name(mapping, "issuer", mapping.who.issuer.as_str(), issuers)?;
    if let Effect::Grant { source, role, .. } = &mapping.effect {
        check_name(
            mapping,
            "source",
            source.as_str(),
            config.sources.keys().map(|it| it.as_str()),
        )?;
        let roles = config.sources.get(source).into_iter().flat_map(|source| source.roles.keys());
        check_name(mapping, "role", role.as_str(), roles.map(|it| it.as_str()))?;
    }
    Ok(())
}

fn check_name<'a>(
    mapping: &Mapping,
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> Result<(), Error> {
    let known: Vec<&str> = known.collect();
    if known.contains(&name) {
        return Ok(());
    }
    let problem = format!("names an unknown {kind}, `{}`", shorten(name, MAX_NAME_SHOWN));
    Err(invalid(mapping, &problem).with_hint(suggest(kind, name, &known)))
}

pub fn suggest(kind: &str, name: &str, known: &[&str]) -> String {
    match (nearest(name, known.iter().copied()).first(), known.is_empty()) {
        (Some(near), _) => format!("did you mean `{near}`?"),
        (None, true) => format!("the configuration has no {kind} yet"),
        (None, false) => format!("the configuration has: {}", known.join(", ")),
    }
}

pub fn invalid(mapping: &Mapping, problem: &str) -> Error {
    ErrorCode::BadRequest.because(format!("the mapping for {} {problem}", mapping.who))
}
