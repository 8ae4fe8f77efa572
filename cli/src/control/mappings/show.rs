//! Prints mappings for a person to read.

use std::io::{self, Write};

use dq_api::mapping::{Difference, Effect, Mark, MarkedMapping, MarkedMappings, claims_text};

use crate::control::report::{count, table, time, write_line};

pub fn heading(state: &MarkedMappings) -> String {
    format!(
        "Revision {} has {}.",
        state.revision,
        count(state.mappings.len(), "mapping", "mappings")
    )
}

pub fn mappings<'a>(
    out: &mut impl Write,
    mappings: impl IntoIterator<Item = &'a MarkedMapping>,
) -> io::Result<()> {
    let row = |MarkedMapping { mapping, marks }: &MarkedMapping| {
        let (field, name) = mapping.who.identity.parts();
        let priority = match mapping.effect {
            Effect::Grant { priority, .. } if priority != 0 => priority.to_string(),
            _ => String::new(),
        };
        let unknown: Vec<_> =
            mapping.unknown_fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
        [
            mapping.who.issuer.to_string(),
            format!("{field} {name}"),
            claims_text(&mapping.who.claims),
            mapping.effect.to_string(),
            priority,
            mapping.expires_at.map(time).unwrap_or_default(),
            unknown.join(" "),
            marks_text(marks),
            mapping.note.clone().unwrap_or_default(),
        ]
    };
    let header =
        ["issuer", "who", "claims", "gets", "priority", "expires", "other", "no effect", "note"];
    table(out, header, mappings.into_iter().map(row))
}

pub fn marks_text(marks: &[Mark]) -> String {
    marks.iter().map(Mark::to_string).collect::<Vec<_>>().join(", ")
}

pub fn difference(out: &mut impl Write, difference: &Difference) -> io::Result<()> {
    diff_lines(difference).try_for_each(|line| write_line(out, line))
}

pub fn diff_lines(Difference { added, removed }: &Difference) -> impl Iterator<Item = String> {
    let removed = removed.iter().map(|mapping| format!("- {mapping}"));
    removed.chain(added.iter().map(|mapping| format!("+ {mapping}")))
}
