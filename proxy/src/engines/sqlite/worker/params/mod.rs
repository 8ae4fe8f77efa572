//! Gives types to parameters, which arrive as text.
//!
//! The rule: a parameter takes the type of the value that it is compared with. SQLite does this
//! itself only for a column with a declared type. Elsewhere `count(*) > '5'` is always false, and so
//! is `coalesce(zip, '') = 10115`. So dq rewrites such a comparison to test text against the text
//! and a number against the number. Where a type matters and nothing settles it, the caller gets a
//! note.

mod affinity;
mod draft;
mod param;
mod place;

use std::collections::BTreeMap;

use dq_api::ErrorCode;
use rusqlite::Statement;

use self::affinity::Affinity;
use self::draft::Draft;
use self::param::{Meaning, Param};
use self::place::{Form, Place, Syntax};
use super::compiler::Compiler;
use super::values::Printer;
use crate::engines::sqlite::guard::lexemes;
use crate::engines::sqlite::protocol::{OwnedStatement, WorkerError};
use crate::sql::{Kind, Lexeme, check_lists};

pub struct Bound<'a> {
    pub statement: Statement<'a>,
    pub notes: Vec<String>,
}

/// A placeholder whose parameter spells something other than text.
struct Use<'a> {
    /// The index of its lexeme.
    at: usize,
    param: &'a Param<'a>,
    meaning: &'a Meaning,
    place: Place,
}

/// The notes, by the number of the parameter that each is about.
type Notes = BTreeMap<usize, String>;

/// Binds the parameters. `original` is the compiler's own text, compiled with `prefix`.
pub fn bind<'a>(
    compiler: &'a Compiler,
    prefix: &str,
    original: Statement<'a>,
    OwnedStatement { sql, params }: &OwnedStatement,
) -> Result<Bound<'a>, WorkerError> {
    let given = crate::query::Statement { sql, params };
    given.expect_params(original.parameter_count(), "give one --param for each `?`")?;
    let has_list = params.iter().any(|param| param.as_list().is_some());
    if has_list {
        let lexemes = lexemes(sql);
        check_lists(given, &lexemes, numbers(&lexemes, &original).unwrap_or_default())?;
    }
    let mut printer = Printer::new(&compiler.source.database)?;
    let params = (1..).zip(params).map(|(number, it)| Param::read(number, it, &mut printer));
    let params = params.collect::<Result<Vec<_>, _>>()?;
    let (mut statement, notes) = if params.iter().all(|param| param.meaning.is_none()) {
        (original, Notes::new())
    } else {
        match rewrite(compiler, prefix, original, &params) {
            Some(rewritten) => rewritten,
            None if has_list => {
                let error = ErrorCode::TooLarge.because("the query is too large with its lists");
                return Err(error.with_hint("use each list once, or split it").into());
            }
            None => {
                let unsure = params.iter().filter_map(|it| Some((it.number, it.guess_note()?)));
                (compiler.compile(prefix, &compiler.text)?, unsure.collect())
            }
        }
    };
    // The last placeholders may have been replaced by their values.
    for param in params.iter().take(statement.parameter_count()) {
        statement.raw_bind_parameter(param.number, &param.bound)?;
    }
    Ok(Bound { statement, notes: summarize(notes) })
}

/// Returns `None` if the rewritten statement is too large or too deep to compile.
fn rewrite<'a>(
    compiler: &'a Compiler,
    prefix: &str,
    original: Statement,
    params: &[Param],
) -> Option<(Statement<'a>, Notes)> {
    let lexemes = lexemes(&compiler.text);
    let (syntax, mut draft) = (Syntax::of(&lexemes), Draft::of(&compiler.text, &lexemes));
    let mut uses = Vec::new();
    let placeholders = (0..lexemes.len()).filter(|at| lexemes[*at].kind == Kind::Placeholder);
    for (at, number) in placeholders.zip(numbers(&lexemes, &original)?) {
        // With its number written out, a placeholder can be copied or removed.
        draft.replace(at, &format!("?{number}"))?;
        let param = params.get(number.checked_sub(1)?)?;
        let place = |meaning| Use { at, param, meaning, place: syntax.place(at) };
        uses.extend(param.meaning.as_ref().map(place));
    }
    let affinities = affinity::of_operands(compiler, &lexemes, &draft, &uses);
    // An operand may be copied, so the comparisons inside it are rewritten first.
    uses.sort_by_key(|it| it.place.operand().map(|operand| operand.len()));
    let mut notes = Notes::new();
    for placeholder in &uses {
        let affinity = placeholder.place.operand().and_then(|operand| affinities.get(operand));
        placeholder.rewrite(affinity.copied(), &mut draft, &mut notes)?;
    }
    Some((compiler.compile(prefix, &draft.text()).ok()?, notes))
}

/// The number of each placeholder's parameter.
fn numbers(lexemes: &[Lexeme], statement: &Statement) -> Option<Vec<usize>> {
    let mut highest = 0;
    let number = |placeholder: &Lexeme| {
        let number = match placeholder.text.strip_prefix('?') {
            Some("") => highest + 1,
            Some(digits) => digits.parse().ok()?,
            None => statement.parameter_index(placeholder.text).ok()??,
        };
        highest = highest.max(number);
        Some(number)
    };
    lexemes.iter().filter(|lexeme| lexeme.kind == Kind::Placeholder).map(number).collect()
}

impl Use<'_> {
    /// `affinity` is that of the operand that the placeholder is compared with.
    fn rewrite(
        &self,
        affinity: Option<Affinity>,
        draft: &mut Draft,
        notes: &mut Notes,
    ) -> Option<()> {
        let Self { at, param, meaning, place } = self;
        let (text, other) = (param.as_text(), param.as_other());
        let mut note = |note: Option<String>| notes.extend(note.map(|note| (param.number, note)));
        match (place, meaning, affinity) {
            // The values are written out, because a list can have more than SQLite can bind.
            (_, Meaning::List, _) => {
                note(param.match_note().filter(|_| affinity.is_none()));
                let items: Vec<_> =
                    param.items.iter().map(|it| it.as_list_item(affinity)).collect();
                draft.replace(*at, &items.join(", "))
            }
            (Place::CastToBlob, Meaning::Blob { .. }, _) => draft.replace(*at, other),
            (Place::Cast | Place::CastToBlob, ..) => draft.replace(*at, &text),
            (Place::Converted, Meaning::Number { .. } | Meaning::Word(_), _) => Some(()),
            (Place::Converted | Place::Unknown, ..) => {
                note(param.guess_note());
                if param.is_guessed_a_number() { draft.replace(*at, other) } else { Some(()) }
            }
            (_, Meaning::Number { .. }, Some(Affinity::Numeric)) => draft.replace(*at, other),
            (_, Meaning::Number { .. } | Meaning::Word(_), Some(Affinity::Text)) => {
                draft.replace(*at, &text)
            }
            (Place::Compared { operand, form: Form::Other }, ..) => {
                let operand = draft.part(operand);
                draft.replace(*at, &format!("iif(typeof({operand}) = 'text', {text}, {other})"))
            }
            // A list of constants can use an index, which the form above cannot.
            (Place::Compared { form, .. }, ..) => {
                note(param.match_note().filter(|_| affinity.is_none()));
                let values = param.as_any().join(", ");
                let Form::Equality { negated } = form else { return draft.replace(*at, &values) };
                draft.replace(at - 1, if *negated { "NOT IN" } else { "IN" })?;
                draft.replace(*at, &format!("({values})"))
            }
        }
    }
}

/// A list of a hundred parameters gets one note, and not a hundred.
fn summarize(notes: Notes) -> Vec<String> {
    const MAX_SHOWN: usize = 2;
    let more = notes.len().saturating_sub(MAX_SHOWN);
    let more = (more > 0).then(|| format!("the type of {more} more of the parameters is in doubt"));
    notes.into_values().take(MAX_SHOWN).chain(more).collect()
}
