//! Restricts a relay to a part of what its token allows.

use std::fmt::Display;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use dq_api::whoami::Whoami;
use dq_api::{Error, ErrorCode, RoleName, SourceName};

#[derive(Debug, Clone, Default, Args)]
pub struct Scope {
    /// Allow this source only
    #[arg(long, value_parser = name::<SourceName>())]
    pub source: Option<SourceName>,
    /// Allow this role only
    #[arg(long, value_parser = name::<RoleName>())]
    pub role: Option<RoleName>,
    /// Refuse exports, which is what `dq query --out` makes
    #[arg(long)]
    no_export: bool,
}

fn name<Name>() -> impl clap::builder::TypedValueParser<Value = Name>
where
    Name: From<String> + Clone + Send + Sync + 'static,
{
    clap::builder::TypedValueParser::map(NonEmptyStringValueParser::new(), Name::from)
}

impl Scope {
    /// Fills in the source and role if a request leaves them out, and refuses a request for any
    /// others.
    pub fn enforce(
        &self,
        source: &mut Option<SourceName>,
        role: &mut Option<RoleName>,
    ) -> Result<(), Error> {
        pin("source", self.source.as_ref(), source)?;
        pin("role", self.role.as_ref(), role)
    }

    pub fn allow_export(&self) -> Result<(), Error> {
        if self.no_export {
            return Err(ErrorCode::Forbidden
                .because("this relay does not allow exports")
                .with_hint("query without --out, and aggregate or filter in SQL"));
        }
        Ok(())
    }

    /// Removes the roles that this relay does not allow, so that an agent is not shown roles that
    /// it cannot use.
    pub fn narrow(&self, mut caller: Whoami) -> Result<Whoami, Error> {
        caller.roles.retain(|usable| {
            self.enforce(&mut Some(usable.source.clone()), &mut Some(usable.role.clone())).is_ok()
        });
        for usable in &mut caller.roles {
            usable.default |= self.role.is_some();
            if self.no_export {
                usable.max_export_rows = 0;
            }
        }
        if caller.roles.is_empty() {
            let role = self.role.as_ref().map_or("any role".into(), |role| format!("`{role}`"));
            let source = self.source.as_ref().map(|source| format!(" on `{source}`"));
            return Err(ErrorCode::NoMapping
                .because(format!(
                    "this relay allows only {role}{}, which is not mapped to `{}`",
                    source.unwrap_or_default(),
                    caller.subject
                ))
                .with_hint("a person must check the relay's --source and --role"));
        }
        Ok(caller)
    }
}

fn pin<Name: Clone + PartialEq + Display>(
    what: &str,
    allowed: Option<&Name>,
    asked: &mut Option<Name>,
) -> Result<(), Error> {
    match allowed {
        Some(allowed) if asked.get_or_insert_with(|| allowed.clone()) != allowed => {
            Err(ErrorCode::Forbidden
                .because(format!("this relay allows only the {what} `{allowed}`"))
                .with_hint(format!("leave out --{what}")))
        }
        _ => Ok(()),
    }
}
