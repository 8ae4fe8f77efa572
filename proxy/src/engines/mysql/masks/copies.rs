//! Follows protected values into the views, foreign keys and generated columns that repeat them.

use std::collections::BTreeSet;

use dq_api::TableName;

use super::facts::{Description, rows_of};
use super::names;
use super::view_text::{Use, ViewText};

/// A column, or every column of a table.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub table: TableName,
    pub column: Option<String>,
}

pub struct Copy {
    pub place: Place,
    /// What the place is, as in "the view".
    pub route: &'static str,
    /// The place that the values come from in the end.
    pub origin: Place,
}

impl Place {
    pub fn column(table: &TableName, name: &str) -> Self {
        Self { table: table.clone(), column: Some(name.to_lowercase()) }
    }

    pub fn whole(table: TableName) -> Self {
        Self { table, column: None }
    }

    pub fn includes(&self, column: &str) -> bool {
        self.column.as_ref().is_none_or(|own| *own == column.to_lowercase())
    }
}

/// Every place that draws on one of `origins`, directly or not, and is not itself among them.
pub fn find(origins: &[Place], views: &[ViewText], described: &Description) -> Vec<Copy> {
    let mut seen: BTreeSet<_> = origins.iter().cloned().collect();
    let mut pending: Vec<_> = origins.iter().map(|it| (it.clone(), it)).collect();
    let mut copies = Vec::new();
    while let Some((from, origin)) = pending.pop() {
        let routes = [
            ("the view", in_views(&from, views, described)),
            ("a foreign key of", in_foreign_keys(&from, described)),
            ("a generated column of", in_generated_columns(&from, described)),
        ];
        for (route, places) in routes {
            for place in places.into_iter().filter(|place| seen.insert(place.clone())) {
                pending.push((place.clone(), origin));
                copies.push(Copy { place, route, origin: origin.clone() });
            }
        }
    }
    copies
}

/// dq knows the columns only of a view that has masks. Any other view counts as a whole.
fn in_views(from: &Place, views: &[ViewText], described: &Description) -> Vec<Place> {
    let mut places = Vec::new();
    for text in views.iter().filter(|text| text.view != from.table) {
        let whole = || Place::whole(text.view.clone());
        match text.use_of(&from.table, from.column.as_deref()) {
            Use::Throughout => places.push(whole()),
            Use::InColumns(positions) => places.extend(positions.into_iter().map(|position| {
                let column = rows_of(&described.columns, &text.view).nth(position);
                column.map_or_else(whole, |[_, _, name, ..]| Place::column(&text.view, name))
            })),
        }
    }
    places
}

/// Both ends of a foreign key hold the same values.
fn in_foreign_keys(from: &Place, described: &Description) -> Vec<Place> {
    let mut places = Vec::new();
    for [database, table, _, column, other_database, other, other_column] in &described.foreign_keys
    {
        let ends = [(database, table, column), (other_database, other, other_column)];
        for [(database, table, column), to] in [ends, [ends[1], ends[0]]] {
            let is_here = *table == from.table.name && database == names::database(&from.table);
            if is_here && from.includes(column) {
                places.push(Place::column(&names::table(to.0, to.1), to.2));
            }
        }
    }
    places
}

fn in_generated_columns(from: &Place, described: &Description) -> Vec<Place> {
    let Some(column) = &from.column else { return Vec::new() };
    let quoted = format!("`{}`", column.replace('`', "``"));
    rows_of(&described.columns, &from.table)
        .filter(|[.., expression]| expression.to_lowercase().contains(&quoted))
        .map(|[_, _, name, ..]| Place::column(&from.table, name))
        .collect()
}
