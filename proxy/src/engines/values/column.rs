//! Counts the values of one column, and picks those worth showing.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use dq_api::query::LogicalType;
use dq_api::text::prefix;
use dq_api::values::{ColumnValues, Counted, MAX_DISTINCT};

use super::literal::{self, Literal};
use super::{LARGE_MARK, json_keys};
use crate::query::Column;

/// A longer value is cut. It is even, so that bytes in hex are cut between two bytes.
const VALUE_BYTES: usize = 80;
/// A column whose values repeat is listed up to these limits, because each value may be a code.
const MAX_CODES: usize = 25;
const LIST_BYTES: usize = 400;
const MAX_EXAMPLES: usize = 3;
const MAX_KEYS: usize = 30;

pub struct Tally {
    logical_type: LogicalType,
    result: ColumnValues,
    values: Counts,
    keys: Counts,
    /// The least and the greatest value, each with its place in the order.
    range: Option<[(Place, String); 2]>,
    has_unordered: bool,
}

/// A float cannot tell large integers apart. Dates and times compare as their text.
type Place = (f64, i128);

/// The first [`MAX_DISTINCT`] different texts, by their hash, so that only their start is kept.
#[derive(Default)]
struct Counts {
    hasher: RandomState,
    entries: HashMap<u64, Counted>,
}

impl Tally {
    pub fn new(column: &Column) -> Self {
        let result = ColumnValues { name: column.name.clone(), ..ColumnValues::default() };
        let (values, keys, range, has_unordered) = Default::default();
        Self { logical_type: column.logical_type, result, values, keys, range, has_unordered }
    }

    pub fn add(&mut self, cell: Option<&str>) {
        match cell {
            None => self.result.nulls += 1,
            Some(LARGE_MARK) => *self.result.too_large.get_or_insert(0) += 1,
            // An empty PostgreSQL array looks like an empty object.
            Some(cell) if let Some(keys) = json_keys::of(cell).filter(|_| cell != "{}") => {
                keys.names.iter().for_each(|name| self.keys.add(name));
                self.result.has_more_keys |= !keys.are_all;
            }
            Some(cell) => {
                self.values.add(cell);
                self.widen_range(cell);
            }
        }
    }

    fn widen_range(&mut self, cell: &str) {
        let Some(place) = place(cell, self.logical_type) else {
            self.has_unordered = true;
            return;
        };
        let owned = || (place, cell.to_owned());
        let [least, greatest] = self.range.get_or_insert_with(|| [owned(), owned()]);
        if (place, cell) < (least.0, &least.1) {
            *least = owned();
        } else if (place, cell) > (greatest.0, &greatest.1) {
            *greatest = owned();
        }
    }

    pub fn finish(self, rows: u64, literal: Literal, max_values: usize) -> ColumnValues {
        let write = |cell: &str| literal::write(cell, self.logical_type, literal);
        let (distinct, distinct_keys) = (self.values.entries.len(), self.keys.entries.len());
        let mut common = self.values.most_frequent();
        let counted: u64 = common.iter().map(|it| it.rows).sum();
        let may_be_codes = distinct <= MAX_CODES || distinct as u64 * 2 <= counted;
        // Text has a range only if all of it is dates.
        let is_ordered = !(self.has_unordered && self.logical_type == LogicalType::Text);
        let range = self.range.filter(|_| is_ordered && distinct > 1);
        if range.is_some() && distinct > MAX_CODES {
            // Beside a range, only a value that stands out is of interest, such as 0 for "none".
            common.retain(|it| it.rows > 1 && it.rows * 10 >= rows);
        }
        let is_short = !common.iter().take(MAX_CODES).any(|it| it.is_cut);
        let limit = if may_be_codes && is_short { MAX_CODES } else { MAX_EXAMPLES };
        let common = first_of(common, limit.min(max_values), write);
        let range = range.filter(|_| common.len() < distinct);
        let key = |name: &str| literal(name, LogicalType::Text);
        let keys = first_of(self.keys.most_frequent(), MAX_KEYS, key);
        ColumnValues {
            distinct,
            common,
            range: range.map(|ends| ends.iter().map(|(_, cell)| write(cell)).collect()),
            has_more_keys: self.result.has_more_keys || keys.len() < distinct_keys,
            keys,
            ..self.result
        }
    }
}

impl Counts {
    fn add(&mut self, text: &str) {
        let hash = self.hasher.hash_one(text);
        if let Some(entry) = self.entries.get_mut(&hash) {
            entry.rows += 1;
        } else if self.entries.len() < MAX_DISTINCT {
            let (literal, is_cut) = (prefix(text, VALUE_BYTES).into(), text.len() > VALUE_BYTES);
            self.entries.insert(hash, Counted { literal, rows: 1, is_cut });
        }
    }

    /// Each `literal` is still the cell's own text.
    fn most_frequent(self) -> Vec<Counted> {
        let mut all: Vec<_> = self.entries.into_values().collect();
        all.sort_by(|a, b| (Reverse(a.rows), &a.literal).cmp(&(Reverse(b.rows), &b.literal)));
        all
    }
}

/// As many as fit `limit` and [`LIST_BYTES`], written as literals.
fn first_of(all: Vec<Counted>, limit: usize, write: impl Fn(&str) -> String) -> Vec<Counted> {
    let mut bytes = 0;
    let written =
        all.into_iter().take(limit).map(|it| Counted { literal: write(&it.literal), ..it });
    let fits = |it: &Counted| {
        let has_room = bytes < LIST_BYTES;
        bytes += it.literal.len();
        has_room
    };
    written.take_while(fits).collect()
}

/// `None` for a value that has no order worth showing.
fn place(cell: &str, logical_type: LogicalType) -> Option<Place> {
    use LogicalType::{Date, Decimal, Float, Integer, Text, Time, Timestamp};
    let is_date = || {
        let fits =
            |(byte, form): (u8, &u8)| byte == *form || (*form == b'0' && byte.is_ascii_digit());
        cell.len() >= 10 && cell.bytes().zip(b"0000-00-00").all(fits)
    };
    match logical_type {
        _ if cell.len() > VALUE_BYTES => None,
        Integer { .. } | Decimal { .. } | Float { .. } => {
            let number = cell.parse::<f64>().ok().filter(|it| !it.is_nan())?;
            Some((number, cell.parse().unwrap_or_default()))
        }
        Date | Timestamp { .. } if cell == "-infinity" => Some((f64::NEG_INFINITY, 0)),
        Date | Timestamp { .. } if cell.ends_with(" BC") => {
            Some((-cell.get(..4)?.parse::<f64>().ok()?, 0))
        }
        Date | Time { .. } | Timestamp { .. } => Some((0.0, 0)),
        Text => is_date().then_some((0.0, 0)),
        _ => None,
    }
}
