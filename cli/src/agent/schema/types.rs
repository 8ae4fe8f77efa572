//! Short spellings of declared types.

/// The type with its length or precision: `varchar(40)`.
pub fn exact(declared: &str) -> String {
    let Parts { name, modifier, array } = Parts::of(declared);
    // An enum's values are listed beside its type.
    let modifier = if name == "enum" { "" } else { modifier };
    match name.split_once(' ').filter(|(_, rest)| *rest == "unsigned") {
        Some((number, rest)) => format!("{number}{modifier} {rest}"),
        None => format!("{name}{modifier}{array}"),
    }
}

/// The type with only the detail needed to write a query, such as `text` for `varchar(40)`.
pub fn brief(declared: &str) -> String {
    let Parts { name, array, .. } = Parts::of(declared);
    match name.as_str() {
        "varchar" | "nvarchar" | "tinytext" | "mediumtext" | "longtext" => format!("text{array}"),
        _ => format!("{name}{array}"),
    }
}

struct Parts<'a> {
    name: String,
    modifier: &'a str,
    array: &'a str,
}

impl<'a> Parts<'a> {
    fn of(declared: &'a str) -> Self {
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
        let alias = match name.as_str() {
            "integer" => "int",
            "boolean" => "bool",
            "character varying" => "varchar",
            "character" => "char",
            "bit varying" => "varbit",
            "double precision" => "float8",
            "timestamp without time zone" => "timestamp",
            "timestamp with time zone" => "timestamptz",
            "time without time zone" => "time",
            "time with time zone" => "timetz",
            other => other,
        };
        Self { name: alias.into(), modifier, array }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_short_and_still_valid() {
        for (declared, exactly, briefly) in [
            ("character varying(40)[]", "varchar(40)[]", "text[]"),
            ("timestamp(3) with time zone", "timestamptz(3)", "timestamptz"),
            ("NUMERIC (10,2)", "numeric(10,2)", "numeric"),
            ("int(10) unsigned", "int(10) unsigned", "int unsigned"),
            ("enum('a)','b')", "enum", "enum"),
            ("\"Mood (old)\"[]", "\"Mood (old)\"[]", "\"Mood (old)\"[]"),
            (")(", ")(", ")("),
            ("", "", ""),
        ] {
            assert_eq!((exact(declared), brief(declared)), (exactly.into(), briefly.into()));
        }
    }
}
