//! The options that say whom a mapping is about.

use clap::{ArgGroup, Args};
use dq_api::mapping::{ExpectedClaims, Selector, SelectorFields, parse_claim};
use dq_api::{Error, ErrorCode};
use serde_json::Value;

#[derive(Args)]
#[command(group(ArgGroup::new("identity").required(true).args(["subject", "email", "group"])))]
pub struct Who {
    /// The issuer's name in the proxy's configuration
    #[arg(long)]
    issuer: String,
    /// A token's subject, exactly
    #[arg(long)]
    subject: Option<String>,
    /// An email, in any letter case
    #[arg(long)]
    email: Option<String>,
    /// A group, exactly
    #[arg(long)]
    group: Option<String>,
    /// A claim that the token must also have. A nested one takes a JSON object. Can be repeated
    #[arg(long = "claim", value_name = "NAME=VALUE", value_parser = parse_claim)]
    claims: Vec<(String, Value)>,
}

impl Who {
    pub fn selector(self) -> Result<Selector, Error> {
        let wrong = |cause: String| ErrorCode::BadRequest.because(cause);
        let mut claims = ExpectedClaims::new();
        for (name, value) in self.claims {
            let value = serde_json::from_value(value)
                .map_err(|cause| wrong(format!("--claim {name}: {cause}")))?;
            if claims.insert(name.clone(), value).is_some() {
                return Err(wrong(format!("--claim {name} is given twice"))
                    .with_hint("add one mapping for each value"));
            }
        }
        let Self { subject, email, group, .. } = self;
        let fields = SelectorFields { issuer: self.issuer.into(), subject, email, group, claims };
        Selector::try_from(fields).map_err(|cause| wrong(cause.to_string()))
    }
}
