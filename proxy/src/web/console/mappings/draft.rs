//! One edit, as its form holds it. Every field is text, so that even invalid input can be shown
//! again.

use dq_api::mapping::{Effect, Mapping, MappingFields, Mappings, parse_expiry};
use dq_api::{Error, ErrorCode, Revision, RoleName, SourceName};
use jiff::Timestamp;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{claims, table};

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Intent {
    #[default]
    Grant,
    Block,
    Remove,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub intent: Intent,
    /// The revision that the admin saw. It is `None` when the form is opened from a link.
    pub revision: Option<Revision>,
    /// The fingerprint of the mapping that the draft changes or removes.
    pub was: Option<String>,
    pub issuer: String,
    pub kind: String,
    pub name: String,
    pub claims: String,
    /// See [`role_value`].
    pub role: String,
    pub priority: String,
    pub expires: String,
    pub note: String,
}

/// Encodes a source and a role as the value of one `option`.
pub fn role_value(source: &SourceName, role: &RoleName) -> String {
    serde_json::to_string(&(source, role)).unwrap_or_default()
}

fn invalid(why: &str) -> Error {
    ErrorCode::BadRequest.because(why)
}

impl Draft {
    /// A draft that is filled in from `mapping`, and so changes nothing yet.
    pub fn of(mapping: &Mapping) -> Self {
        let (kind, name) = mapping.who.identity.parts();
        let (intent, role, priority) = match &mapping.effect {
            Effect::Block => (Intent::Block, String::new(), 0),
            Effect::Grant { source, role, priority } => {
                (Intent::Grant, role_value(source, role), *priority)
            }
        };
        Self {
            intent,
            revision: None,
            was: Some(table::fingerprint(mapping)),
            issuer: mapping.who.issuer.to_string(),
            kind: kind.into(),
            name: name.into(),
            claims: claims::write(&mapping.who.claims),
            role,
            priority: if priority == 0 { String::new() } else { priority.to_string() },
            expires: mapping.expires_at.map(|end| end.to_string()).unwrap_or_default(),
            note: mapping.note.clone().unwrap_or_default(),
        }
    }

    /// The mapping that the draft changes or removes, if it names one.
    pub fn old<'a>(&self, now: &'a Mappings) -> Result<Option<&'a Mapping>, Error> {
        let Some(was) = &self.was else { return Ok(None) };
        let found = now.mappings.iter().find(|mapping| table::fingerprint(mapping) == *was);
        found.map(Some).ok_or_else(|| {
            ErrorCode::NotFound.because("that mapping has been changed or removed since")
        })
    }

    /// The mappings as they would be after this edit. A new mapping replaces any that gives the
    /// same callers the same role, because otherwise adding an expiry would leave the old access in
    /// place.
    pub fn applied_to(&self, now: &Mappings) -> Result<Mappings, Error> {
        let (old, new) = (self.old(now)?, self.mapping()?);
        let is_replaced = |it: &Mapping| match old {
            Some(old) => it == old,
            None => new.as_ref().is_some_and(|new| new.is_variant_of(it)),
        };
        let mut mappings = now.mappings.clone();
        let place = mappings.iter().position(is_replaced).unwrap_or(mappings.len());
        mappings.retain(|it| !is_replaced(it));
        mappings.splice(place..place, new);
        if mappings == now.mappings {
            return Err(invalid("the mappings already say this, so it would change nothing"));
        }
        Ok(Mappings { revision: now.revision, mappings })
    }

    fn mapping(&self) -> Result<Option<Mapping>, Error> {
        let (source, role) = match self.intent {
            Intent::Remove => return Ok(None),
            Intent::Block => (None, None),
            Intent::Grant => {
                serde_json::from_str(&self.role).map_err(|_| invalid("choose a role"))?
            }
        };
        let name_if = |kind| (self.kind == kind).then(|| self.name.trim().to_owned());
        let priority = non_empty(&self.priority).map(str::parse).transpose();
        let fields = MappingFields {
            issuer: self.issuer.as_str().into(),
            subject: name_if("subject"),
            email: name_if("email"),
            group: name_if("group"),
            claims: claims::parse(&self.claims)?,
            source,
            role,
            priority: priority.map_err(|_| invalid("the priority must be a whole number"))?,
            block: self.intent == Intent::Block,
            expires_at: non_empty(&self.expires).map(expiry).transpose()?,
            note: non_empty(&self.note).map(|note| note.replace("\r\n", "\n")),
        };
        Mapping::try_from(fields).map(Some).map_err(|cause| invalid(&cause.to_string()))
    }

    /// Renders the fields for which `is_hidden` is true as hidden inputs.
    pub fn hidden_inputs(&self, is_hidden: impl Fn(&str) -> bool) -> Markup {
        let form = serde_urlencoded::to_string(self).unwrap_or_default();
        html! {
            @for (name, value) in url::form_urlencoded::parse(form.as_bytes()) {
                @if is_hidden(&name) { input type="hidden" name=(name) value=(value); }
            }
        }
    }
}

pub fn non_empty(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

fn expiry(text: &str) -> Result<Timestamp, Error> {
    parse_expiry(text).map_err(|cause| invalid(&format!("the expiry is not valid: {cause}")))
}
