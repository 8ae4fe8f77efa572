//! One parameter, and what its text spells besides text.

use dq_api::query;
use rusqlite::types::Value;

use super::affinity::Affinity;
use crate::engines::sqlite::worker::values::Printer;

pub struct Param<'a> {
    /// Counted from 1.
    pub number: usize,
    text: &'a str,
    pub meaning: Option<Meaning>,
    /// The value of a placeholder that is not rewritten. It is a number only if SQLite turns that
    /// number back into the same text, so a code such as `007` is not changed.
    pub bound: Value,
    /// The values of a list.
    pub items: Vec<Self>,
}

pub enum Meaning {
    /// `is_plain` unless it looks like a code, as `007`, `1.10` and `1e5` do.
    Number {
        is_plain: bool,
    },
    /// A word that dq prints for a number, with that number as SQL.
    Word(&'static str),
    /// `X'00FF'`, which is also how dq prints text that is not UTF-8.
    Blob {
        is_utf8: bool,
    },
    List,
}

const WORDS: [(&str, &str); 4] =
    [("true", "1"), ("false", "0"), ("Inf", "9e999"), ("-Inf", "-9e999")];

impl<'a> Param<'a> {
    pub fn read(
        number: usize,
        given: &'a query::Param,
        printer: &mut Printer,
    ) -> rusqlite::Result<Self> {
        match given {
            query::Param::Value(cell) => Self::of_value(number, cell.as_deref(), printer),
            query::Param::List(values) => {
                let items = values.iter().map(|it| Self::of_value(number, Some(it), printer));
                let items = items.collect::<Result<_, _>>()?;
                Ok(Self {
                    number,
                    text: "",
                    meaning: Some(Meaning::List),
                    bound: Value::Null,
                    items,
                })
            }
        }
    }

    fn of_value(
        number: usize,
        cell: Option<&'a str>,
        printer: &mut Printer,
    ) -> rusqlite::Result<Self> {
        let (text, bound) = (cell.unwrap_or_default(), cell.map(String::from).into());
        let mut param = Self { number, text, meaning: None, bound, items: Vec::new() };
        if let Ok(integer) = text.trim_ascii().parse::<i64>() {
            let is_plain = integer.to_string() == text;
            param.meaning = Some(Meaning::Number { is_plain });
            if is_plain {
                param.bound = integer.into();
            }
        } else if let Some(real) = text.trim_ascii().parse().ok().filter(|it| f64::is_finite(*it)) {
            let is_printed = printer.real(real)? == text;
            let is_shortest = format!("{real:?}") == text && !text.contains('e');
            param.meaning = Some(Meaning::Number { is_plain: is_printed || is_shortest });
            if is_printed {
                param.bound = real.into();
            }
        } else if let Some((_, sql)) =
            WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text))
        {
            param.meaning = Some(Meaning::Word(sql));
        } else if let Some(bytes) = blob_in(text) {
            param.meaning = Some(Meaning::Blob { is_utf8: str::from_utf8(&bytes).is_ok() });
        }
        Ok(param)
    }

    /// The text, as SQL.
    pub fn as_text(&self) -> String {
        format!("'{}'", self.text.replace('\'', "''"))
    }

    /// The number or the blob, as SQL. Its text has been parsed, so it can hold nothing else.
    pub fn as_other(&self) -> &str {
        match self.meaning {
            Some(Meaning::Number { .. } | Meaning::Blob { .. }) => self.text.trim_ascii(),
            Some(Meaning::Word(sql)) => sql,
            Some(Meaning::List) | None => "NULL",
        }
    }

    /// Every value that the text can stand for, as SQL.
    pub fn as_any(&self) -> Vec<String> {
        let mut values = vec![self.as_text(), self.as_other().into()];
        if let Some(Meaning::Blob { is_utf8: false }) = self.meaning {
            values.push(format!("CAST({} AS TEXT)", self.as_other()));
        }
        values
    }

    /// What stands for this value in the `IN` list of an operand with that affinity.
    pub fn as_list_item(&self, affinity: Option<Affinity>) -> String {
        match (&self.meaning, affinity) {
            (Some(Meaning::Number { .. }), Some(Affinity::Numeric)) => self.as_other().into(),
            (Some(Meaning::Number { .. } | Meaning::Word(_)), Some(Affinity::Text)) | (None, _) => {
                self.as_text()
            }
            _ => self.as_any().join(", "),
        }
    }

    /// Whether it is a real that is read as one where nothing settles its type, although it is
    /// bound as text.
    pub fn is_guessed_a_number(&self) -> bool {
        matches!(self.meaning, Some(Meaning::Number { is_plain: true }))
            && matches!(self.bound, Value::Text(_))
    }

    /// The note for a place where nothing settles the type.
    pub fn guess_note(&self) -> Option<String> {
        let (guess, other, type_name) = match self.meaning.as_ref()? {
            Meaning::Number { is_plain: true } => ("a number", "text", "TEXT"),
            Meaning::Number { .. } | Meaning::Word(_) => ("text", "a number", "NUMERIC"),
            Meaning::Blob { .. } => ("text", "a blob", "BLOB"),
            Meaning::List => return None,
        };
        let number = self.number;
        Some(format!(
            "parameter {number} was read as {guess}, but could be {other}. \
             To state its type, write CAST(? AS {type_name}) or the like"
        ))
    }

    /// The note for an equality that also matches a number which dq prints differently.
    pub fn match_note(&self) -> Option<String> {
        if let Some(Meaning::List) = self.meaning {
            let is_inexact = self.items.iter().any(|item| item.match_note().is_some());
            return is_inexact.then(|| {
                format!(
                    "list {} is compared with values of no declared type, so `007` also matches 7. \
                     For the text alone, write CAST(… AS TEXT) IN (?)",
                    self.number
                )
            });
        }
        let is_inexact = matches!(self.meaning, Some(Meaning::Number { is_plain: false }))
            || (matches!(self.meaning, Some(Meaning::Word(_)))
                && !matches!(self.text, "Inf" | "-Inf"));
        let number = self.number;
        is_inexact.then(|| {
            format!(
                "parameter {number} is compared with values of no declared type, so it matches both \
                 that text and the number it spells. For the text alone, write CAST(? AS TEXT)"
            )
        })
    }
}

fn blob_in(text: &str) -> Option<Vec<u8>> {
    hex::decode(text.strip_prefix(['X', 'x'])?.strip_prefix('\'')?.strip_suffix('\'')?).ok()
}
