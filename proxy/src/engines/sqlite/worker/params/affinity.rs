//! Asks SQLite which operands have a declared type, which it calls their affinity. A name alone does
//! not tell: it may be a table's column, or an expression behind an alias or a view.
//!
//! Each operand is compared with a marker string in a statement that is compiled and not run. The
//! bytecode of that comparison holds the affinity.

use std::collections::HashMap;
use std::ops::Range;

use rusqlite::Statement;

use super::Use;
use super::draft::Draft;
use crate::engines::sqlite::worker::compiler::Compiler;
use crate::engines::sqlite::worker::schema::RelationKind;
use crate::sql::Lexeme;

const MARKER: &str = "dq: operand ";

#[derive(Clone, Copy, PartialEq)]
pub enum Affinity {
    Text,
    Numeric,
}

/// The operands that have an affinity. One that is missing is treated as if it had none, which gives
/// the right rows or a note, but may not use its index.
pub fn of_operands(
    compiler: &Compiler,
    lexemes: &[Lexeme],
    draft: &Draft,
    uses: &[Use],
) -> HashMap<Range<usize>, Affinity> {
    let mut operands: HashMap<_, _> =
        uses.iter().filter_map(|it| Some((it.place.operand()?.clone(), it.at))).collect();
    // `table = ?` is a full-text search, and has no other form.
    let is_search = |operand: &Range<usize>, _: &mut usize| {
        let table = lexemes.get(operand.end - 1).and_then(|it| compiler.schema.get(&it.unquoted()));
        table.is_some_and(|table| table.kind == RelationKind::Virtual)
    };
    let mut affinities: HashMap<_, _> =
        operands.extract_if(is_search).map(|(operand, _)| (operand, Affinity::Text)).collect();
    if operands.is_empty() {
        return affinities;
    }
    let mut probe = draft.clone();
    for (operand, at) in &operands {
        probe.surround(operand, "((", &format!(") = '{MARKER}{at}')"));
    }
    let program = compiler.compile("EXPLAIN ", &probe.text()).ok();
    let found = program.and_then(|program| in_bytecode(program).ok()).unwrap_or_default();
    let known =
        operands.into_iter().filter_map(|(operand, at)| Some((operand, (*found.get(&at)?)?)));
    affinities.extend(known);
    affinities
}

/// For each marker's number, the affinity that all comparisons with it agree on.
fn in_bytecode(mut program: Statement) -> rusqlite::Result<HashMap<usize, Option<Affinity>>> {
    let (mut markers, mut compared) = (Vec::new(), HashMap::new());
    let mut steps = program.raw_query();
    while let Some(step) = steps.next()? {
        match step.get::<_, String>("opcode")?.as_str() {
            "String8" => {
                let text = step.get::<_, String>("p4").unwrap_or_default();
                if let Some(Ok(number)) = text.strip_prefix(MARKER).map(str::parse::<usize>) {
                    markers.push((number, step.get::<_, i64>("p2")?));
                }
            }
            // P1 is the register of the right operand. P5 has one of the SQLITE_AFF_* constants.
            "Eq" | "Ne" => {
                let affinity = match step.get::<_, u16>("p5")? & 0x47 {
                    0x42 => Some(Affinity::Text),
                    0x43.. => Some(Affinity::Numeric),
                    _ => None,
                };
                agree(&mut compared, step.get::<_, i64>("p1")?, affinity);
            }
            _ => {}
        }
    }
    let mut found = HashMap::new();
    for (number, register) in markers {
        agree(&mut found, number, compared.get(&register).copied().flatten());
    }
    Ok(found)
}

fn agree<K: Eq + std::hash::Hash>(
    known: &mut HashMap<K, Option<Affinity>>,
    key: K,
    affinity: Option<Affinity>,
) {
    known.entry(key).or_insert(affinity).take_if(|earlier| Some(*earlier) != affinity);
}
