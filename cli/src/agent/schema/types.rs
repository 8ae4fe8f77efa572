//! Short spellings of declared types.

use dq_api::schema::TypeAliases;

/// The type with its length or precision: `varchar(40)`.
pub fn exact(declared: &str, aliases: &TypeAliases) -> String {
    let Parts { name, modifier, array } = Parts::of(declared, aliases);
    // An enum's values are listed beside its type.
    let modifier = if name == "enum" { "" } else { modifier };
    let (first_word, rest) =
        name.split_at(name.find(" with").or(name.find(" unsigned")).unwrap_or(name.len()));
    format!("{first_word}{modifier}{rest}{array}")
}

/// The type with only the detail needed to write a query, such as `text` for `varchar(40)`.
pub fn brief(declared: &str, aliases: &TypeAliases) -> String {
    let Parts { name, modifier, array } = Parts::of(declared, aliases);
    let inner_types = if matches!(&*name, "array" | "map" | "row") { modifier } else { "" };
    format!("{}{inner_types}{array}", aliases.similar.get(&name).unwrap_or(&name))
}

struct Parts<'a> {
    name: String,
    modifier: &'a str,
    array: &'a str,
}

impl<'a> Parts<'a> {
    fn of(declared: &'a str, aliases: &TypeAliases) -> Self {
        let (element, array) = declared.split_at(declared.trim_end_matches("[]").len());
        // A quoted name is a user-defined type, whose letter case and brackets are significant.
        if element.ends_with('"') {
            return Self { name: element.into(), modifier: "", array };
        }
        let (name, modifier) = match (element.find('('), element.rfind(')')) {
            (Some(open), Some(close)) if open < close => (
                [element[..open].trim_end(), &element[close + 1..]].concat(),
                &element[open..=close],
            ),
            _ => (element.to_owned(), ""),
        };
        let name = if name.contains('"') { name } else { name.to_lowercase() };
        Self { name: aliases.exact.get(&name).cloned().unwrap_or(name), modifier, array }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_short_and_still_valid() {
        let same = [("character varying", "varchar"), ("timestamp with time zone", "timestamptz")];
        let aliases = &TypeAliases::new(&same, &[("varchar", "text")]);
        for (declared, exactly, briefly) in [
            ("character varying(40)[]", "varchar(40)[]", "text[]"),
            ("timestamp(3) with time zone", "timestamptz(3)", "timestamptz"),
            ("time(3) with time zone", "time(3) with time zone", "time with time zone"),
            ("row(a char(1))", "row(a char(1))", "row(a char(1))"),
            ("NUMERIC (10,2)", "numeric(10,2)", "numeric"),
            ("int(10) unsigned", "int(10) unsigned", "int unsigned"),
            ("enum('a)','b')", "enum", "enum"),
            ("\"Mood (old)\"[]", "\"Mood (old)\"[]", "\"Mood (old)\"[]"),
            (")(", ")(", ")("),
            ("", "", ""),
        ] {
            assert_eq!(
                (exact(declared, aliases), brief(declared, aliases)),
                (exactly.into(), briefly.into())
            );
        }
    }
}
