//! One edit, as its form holds it. Every field is text, so that even invalid input can be shown
//! again.

use dq_api::mapping::{
    Edit, EditRequest, Effect, Mapping, MappingFields, Mappings, NewGrant, parse_expiry,
};
use dq_api::{Error, ErrorCode, Revision, RoleName, SourceName};
use jiff::Timestamp;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{claims, table};
use crate::web::console::view::link;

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
    /// Whether the role is to become the callers' default.
    pub default: bool,
    pub expires: String,
    pub note: String,
    /// The search and the page of the list that the admin came from, and returns to.
    pub search: String,
    pub page: String,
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
            was: Some(table::fingerprint(mapping)),
            issuer: mapping.who.issuer.to_string(),
            kind: kind.into(),
            name: name.into(),
            claims: claims::write(&mapping.who.claims),
            role,
            priority: if priority == 0 { String::new() } else { priority.to_string() },
            expires: mapping.expires_at.map(|end| end.to_string()).unwrap_or_default(),
            note: mapping.note.clone().unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Moves the draft from the mapping `old` to `newer`, which another admin changed it to. Each
    /// field that this admin did not touch takes the newer value.
    pub fn rebase(&mut self, old: &Mapping, newer: &Mapping) {
        let (old, newer) = (Self::of(old), Self::of(newer));
        for (mine, old, newer) in [
            (&mut self.name, old.name, newer.name),
            (&mut self.claims, old.claims, newer.claims),
            (&mut self.priority, old.priority, newer.priority),
            (&mut self.expires, old.expires, newer.expires),
            (&mut self.note, old.note, newer.note),
        ] {
            if is_untouched(mine, &old) {
                *mine = newer;
            }
        }
        self.was = newer.was;
    }

    /// The link to the list as the admin left it, with the parameters `more`.
    pub fn list_link(&self, more: &[(&str, &str)]) -> String {
        link("mappings", [&[("search", &*self.search), ("page", &self.page)], more].concat())
    }

    /// The mapping that the draft changes or removes, if it names one.
    pub fn old<'a>(&self, now: &'a Mappings) -> Result<Option<&'a Mapping>, Error> {
        let Some(was) = &self.was else { return Ok(None) };
        let found = now.mappings.iter().find(|mapping| table::fingerprint(mapping) == *was);
        found.map(Some).ok_or_else(|| {
            ErrorCode::NotFound.because("that mapping has been changed or removed since")
        })
    }

    /// The edit that the draft asks for. `seen` is the revision that its form was filled in on.
    pub fn request(&self, seen: &Mappings) -> Result<EditRequest, Error> {
        let edit = match (self.intent, self.old(seen)?) {
            (Intent::Remove, Some(old)) => Edit::RemoveExactly(old.clone()),
            (Intent::Remove, None) => return Err(invalid("the form names no mapping")),
            (_, Some(old)) => Edit::Change {
                from: Box::new(old.clone()),
                to: Box::new(self.mapping(Some(old))?),
                default: self.default,
            },
            (_, None) => self.addition()?,
        };
        // The review shows what is replaced or lifted, so saving it is the admin's consent.
        Ok(EditRequest { edit, revision: Some(seen.revision), unblock: true })
    }

    fn addition(&self) -> Result<Edit, Error> {
        let Mapping { who, effect, expires_at, note, .. } = self.mapping(None)?;
        let Effect::Grant { source, role, priority } = effect else {
            return Ok(Edit::Block { who, expires_at, note });
        };
        let (priority, default) = (non_empty(&self.priority).map(|_| priority), self.default);
        let grant =
            NewGrant { who, source, role, priority, default, expires_at, note, replace: true };
        Ok(Edit::Add(grant))
    }

    /// The mapping that the form describes. An expiry or a note that is still that of `old` is taken
    /// from it, since the expiry may be in the past, and a form does not keep white space exactly.
    fn mapping(&self, old: Option<&Mapping>) -> Result<Mapping, Error> {
        let (source, role) = match self.intent {
            Intent::Grant => {
                serde_json::from_str(&self.role).map_err(|_| invalid("choose a role"))?
            }
            _ => (None, None),
        };
        let keeping = |field: fn(&Self) -> &str| {
            old.filter(|old| is_untouched(field(self), field(&Self::of(old))))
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
            expires_at: match keeping(|it| &it.expires) {
                Some(old) => old.expires_at,
                None => expiry(&self.expires)?,
            },
            note: match keeping(|it| &it.note) {
                Some(old) => old.note.clone(),
                None => non_empty(&self.note).map(|note| note.replace("\r\n", "\n")),
            },
        };
        Mapping::try_from(fields).map_err(|cause| invalid(&cause.to_string()))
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

/// Whether a field holds what the form was filled in with. A browser changes the line ends.
fn is_untouched(sent: &str, shown: &str) -> bool {
    sent.trim().lines().eq(shown.trim().lines())
}

fn expiry(text: &str) -> Result<Option<Timestamp>, Error> {
    let Some(text) = non_empty(text) else { return Ok(None) };
    let parsed = parse_expiry(text).map(|expiry| expiry.0);
    parsed.map_err(|cause| invalid(&format!("the expiry is not valid: {cause}")))
}
