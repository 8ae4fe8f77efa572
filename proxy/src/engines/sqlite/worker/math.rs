//! SQLite's mathematical functions. Its usual builds have them, and the bundled one gains them only
//! through an environment variable, which whoever runs `cargo install` would not set.

use std::f64::consts::PI;

use rusqlite::Connection;
use rusqlite::functions::Context;
use rusqlite::types::{Value, ValueRef};

use super::file::PURE_FUNCTION;

type OfOne = fn(f64) -> f64;
type OfTwo = fn(f64, f64) -> f64;

/// These functions return an integer unchanged.
const ROUNDINGS: &[(&str, OfOne)] =
    &[("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];
#[rustfmt::skip]
const OF_ONE: &[(&str, OfOne)] = &[
    ("sqrt", f64::sqrt), ("exp", f64::exp), ("degrees", f64::to_degrees), ("radians", f64::to_radians),
    ("ln", |x| positive(x).ln()), ("log2", |x| positive(x).log2()),
    ("log", |x| positive(x).log10()), ("log10", |x| positive(x).log10()),
    ("sin", f64::sin), ("asin", f64::asin), ("sinh", f64::sinh), ("asinh", f64::asinh),
    ("cos", f64::cos), ("acos", f64::acos), ("cosh", f64::cosh), ("acosh", f64::acosh),
    ("tan", f64::tan), ("atan", f64::atan), ("tanh", f64::tanh), ("atanh", f64::atanh),
];
const OF_TWO: &[(&str, OfTwo)] = &[
    ("pow", f64::powf),
    ("power", f64::powf),
    ("atan2", f64::atan2),
    ("mod", |x, y| x % y),
    ("log", |base, x| positive(x).ln() / positive(base.ln())),
];

/// Registers the functions. As in SQLite's own versions, a result that is not a number is NULL.
pub fn add_to(database: &Connection) -> rusqlite::Result<()> {
    for (name, round) in ROUNDINGS {
        database.create_scalar_function(*name, 1, PURE_FUNCTION, |call| {
            Ok(match number(call, 0) {
                Value::Real(real) => Value::Real(round(real)),
                whole => whole,
            })
        })?;
    }
    for (name, function) in OF_ONE {
        database.create_scalar_function(*name, 1, PURE_FUNCTION, |call| {
            Ok(real(call, 0).map(*function))
        })?;
    }
    for (name, function) in OF_TWO {
        database.create_scalar_function(*name, 2, PURE_FUNCTION, |call| {
            Ok(real(call, 0).zip(real(call, 1)).map(|(x, y)| function(x, y)))
        })?;
    }
    database.create_scalar_function("pi", 0, PURE_FUNCTION, |_| Ok(PI))
}

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

/// The argument as an integer, a real or NULL. Text is NULL unless all of it is a number.
fn number(call: &Context, index: usize) -> Value {
    match call.get_raw(index) {
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(text) => {
            let text = str::from_utf8(text.trim_ascii()).unwrap_or_default();
            let real = || text.parse().ok().filter(|real: &f64| real.is_finite()).into();
            text.parse().map_or_else(|_| real(), Value::Integer)
        }
        ValueRef::Blob(_) | ValueRef::Null => Value::Null,
    }
}

fn real(call: &Context, index: usize) -> Option<f64> {
    match number(call, index) {
        Value::Integer(integer) => Some(integer as f64),
        Value::Real(real) => Some(real),
        _ => None,
    }
}
