//! The mappings as a TOML file.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;

use dq_api::audit::parse_instant;
use dq_api::limits::MAX_MAPPINGS_BYTES;
use dq_api::mapping::{ExpectedClaim, ExpectedClaims, Mapping, MappingFields, Mappings};
use dq_api::{Error, ErrorCode, Revision, text};
use dq_common::output::json_text;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::control::files;

/// Larger than the limit on the mappings, to allow for comments and for UTF-16.
const MAX_FILE_BYTES: u64 = 4 * MAX_MAPPINGS_BYTES as u64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    revision: Option<Revision>,
    mappings: Option<Vec<Spanned<MappingFields>>>,
}

/// The position of an error in the text, and its message.
struct ParseError(Option<Range<usize>>, String);

impl From<toml::de::Error> for ParseError {
    fn from(error: toml::de::Error) -> Self {
        Self(error.span(), error.message().into())
    }
}

/// The revision that the file is based on, if it names one, and its mappings.
pub fn read(path: &Path) -> Result<(Option<Revision>, Vec<Mapping>), Error> {
    let mut bytes = Vec::new();
    let read = files::open_input(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
    let wrong =
        |cause: String| ErrorCode::BadRequest.because(format!("{}: {cause}", path.display()));
    if read.map_err(|cause| files::cannot_read(path, &cause))? as u64 > MAX_FILE_BYTES {
        return Err(wrong("it is too large to be mappings".into()));
    }
    // Line endings are normalized, so that an editor on Windows does not change a note of several
    // lines.
    let text = text::decode(&bytes).map_err(|cause| wrong(cause.to_string()))?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let line_at = |offset: usize| 1 + text::prefix(&text, offset).matches('\n').count();
    let File { revision, mappings } = parse(&text).map_err(|ParseError(span, message)| {
        let line = span.as_ref().map(|span| format!("line {}: ", line_at(span.start)));
        wrong(line.unwrap_or_default() + &text::explain_toml_error(&message, &text, span))
    })?;
    let listed = mappings.ok_or_else(|| {
        wrong("it holds no mappings, so nothing was changed".into())
            .with_hint("to remove every mapping, write `mappings = []`")
    })?;
    let (mut mappings, mut offsets) = (Vec::new(), HashMap::new());
    for fields in listed {
        let offset = fields.span().start;
        let error_at_line = |cause: String| wrong(format!("line {}: {cause}", line_at(offset)));
        let mapping = Mapping::try_from(fields.into_inner())
            .map_err(|cause| error_at_line(cause.to_string()))?;
        if let Some(first) = offsets.insert(mapping.clone(), offset) {
            return Err(error_at_line(format!(
                "it repeats the mapping of line {}",
                line_at(first)
            )));
        }
        mappings.push(mapping);
    }
    Ok((revision, mappings))
}

/// Parses the file. An expiry may be a string or a TOML date, and is in UTC if it has no offset.
fn parse(text: &str) -> Result<File, ParseError> {
    let mut root = DeTable::parse(text)?;
    if let Some(DeValue::Array(mappings)) = root.get_mut().get_mut("mappings").map(Spanned::get_mut)
    {
        for mapping in mappings.iter_mut() {
            let DeValue::Table(fields) = mapping.get_mut() else { continue };
            let Some(end) = fields.get_mut("expires_at") else { continue };
            let instant = match end.get_ref() {
                DeValue::String(text) => parse_instant(text),
                DeValue::Datetime(date) => parse_instant(&date.to_string()),
                _ => None,
            };
            let forms = "write `expires_at` as 2027-03-01 or 2027-03-01T18:00:00Z";
            let instant = instant.ok_or_else(|| ParseError(Some(end.span()), forms.into()))?;
            *end.get_mut() = DeValue::String(instant.to_string().into());
        }
    }
    Ok(File::deserialize(Deserializer::from(root))?)
}

/// Writes the mappings as TOML. It does not use a serializer, so that the claims stay on one line:
/// under a `[mappings.claims]` header, a key that someone appends would become a claim. Values are
/// written as JSON, since a JSON string is also a TOML string.
pub fn write(out: &mut impl Write, state: Mappings, decided_on: Revision) -> io::Result<()> {
    writeln!(out, "# dq's mappings, as they were at revision {}.", state.revision)?;
    writeln!(out, "# `dqctl mappings apply` will not undo an edit made after the revision below.")?;
    writeln!(out, "revision = {decided_on}")?;
    if state.mappings.is_empty() {
        writeln!(out, "mappings = [] # delete this line to add the first [[mappings]]")?;
    }
    for mapping in state.mappings {
        let MappingFields {
            issuer,
            subject,
            email,
            group,
            claims,
            source,
            role,
            priority,
            block,
            expires_at,
            note,
        } = mapping.into();
        writeln!(out, "\n[[mappings]]")?;
        write_key(out, "issuer", Some(issuer))?;
        write_key(out, "subject", subject)?;
        write_key(out, "email", email)?;
        write_key(out, "group", group)?;
        if !claims.is_empty() {
            writeln!(out, "claims = {}", inline_table(&claims)?)?;
        }
        write_key(out, "source", source)?;
        write_key(out, "role", role)?;
        write_key(out, "priority", priority)?;
        write_key(out, "block", block.then_some(true))?;
        write_key(out, "expires_at", expires_at)?;
        write_key(out, "note", note)?;
    }
    Ok(())
}

fn write_key(out: &mut impl Write, key: &str, value: Option<impl Serialize>) -> io::Result<()> {
    value.map_or(Ok(()), |value| writeln!(out, "{key} = {}", json_text(&value)?))
}

fn inline_table(claims: &ExpectedClaims) -> io::Result<String> {
    let pair = |(name, value): (&String, &ExpectedClaim)| {
        let value = match value {
            ExpectedClaim::Nested(inner) => inline_table(inner)?,
            plain => json_text(plain)?,
        };
        Ok(format!("{} = {value}", json_text(name)?))
    };
    Ok(format!("{{ {} }}", claims.iter().map(pair).collect::<io::Result<Vec<_>>>()?.join(", ")))
}
