//! The parts of a sample's SQL that are the same in every dialect.

use dq_api::schema::{Table, TableColumn};
use dq_api::values::Sample;

use super::max_rows_of;

/// It tells an auditor where the SQL came from. A caller can write it too, so it grants nothing.
pub const SAMPLE_COMMENT: &str = "/* dq schema --values */";
/// A sample selects at most this much of a value.
pub const CELL_CHARS: usize = 500;
/// In place of a longer JSON object, a sample may select this and a JSON array of the object's keys.
pub const KEYS_MARK: &str = "dq:keys";
/// A sample may select this in place of a value that would take long to read.
pub const LARGE_MARK: &str = "dq:large";
/// The SQL for more would be over the guards' limits.
const MAX_COLUMNS: usize = 1_200;
const SLICES: u64 = 25;

pub struct SampleQuery<'a> {
    table: &'a Table,
    select_list: String,
    pub max_rows: u64,
}

impl<'a> SampleQuery<'a> {
    /// `cell` is given a column and the SQL that refers to it. It returns an expression of bounded size.
    pub fn of(table: &'a Table, cell: impl Fn(&TableColumn, &str) -> String) -> Self {
        let item = |column: &TableColumn| {
            let reference = format!("t.{}", column.name);
            let cell = cell(column, &reference);
            if cell == reference { cell } else { format!("{cell} AS {}", column.name) }
        };
        let items: Vec<_> = table.columns.iter().take(MAX_COLUMNS).map(item).collect();
        Self { table, max_rows: max_rows_of(items.len()), select_list: items.join(", ") }
    }

    /// The estimated number of rows, if that is more than the sample takes.
    pub fn rows_if_large(&self) -> Option<u64> {
        self.table.rows.filter(|rows| *rows >= self.max_rows)
    }

    /// The start of the query. The table must be given the alias `t`.
    pub fn select(&self) -> String {
        format!("SELECT {}", self.select_list)
    }

    pub fn first_rows(&self) -> Sample {
        let sql = format!("{} FROM {} t", self.select(), self.table.name);
        Sample { is_first_rows: true, ..self.finish(&sql) }
    }

    /// Completes a query that picks its rows in some other way.
    pub fn finish(&self, query: &str) -> Sample {
        let Self { table, max_rows, .. } = *self;
        let sql = format!("{SAMPLE_COMMENT} {query} LIMIT {max_rows}");
        Sample { table: table.name.clone(), sql, max_rows, is_first_rows: false }
    }

    /// The primary key, unless a part of it is masked: no index can find a pseudonym.
    pub fn key(&self) -> Option<Key<'a>> {
        let find = |name: &String| {
            self.table.columns.iter().find(|it| it.name == *name && it.mask.is_none())
        };
        let parts: Vec<_> = self.table.primary_key.iter().map(find).collect::<Option<_>>()?;
        let first_word = parts.first()?.type_name.split([' ', '(']).next();
        let is_integer = first_word.is_some_and(|it| it.ends_with("int") || it == "integer");
        Some(Key { columns: parts.iter().map(|it| it.name.as_str()).collect(), is_integer })
    }

    /// Takes runs of rows through the key's index: the last rows, which have the newest codes, and
    /// either runs at even steps of an integer key or else the first rows.
    pub fn by_key(&self, Key { columns, is_integer }: &Key<'_>) -> Sample {
        let (table, first, key) = (&self.table.name, columns[0], columns.join(", "));
        let slices = if *is_integer { SLICES } else { 2 };
        let slice = |step: u64| {
            let (mut length, steps) = (self.max_rows / slices, slices - 1);
            // MariaDB uses the index only for subqueries as simple as these. Each bound is divided
            // first, so that nothing overflows.
            let part =
                |end, share| format!("(SELECT {end}({first}) FROM {table}) / {steps} * {share}");
            let rest = if step == steps {
                // The last rows are always in the sample, and must not distort its shares.
                length = if *is_integer { length.div_ceil(4) } else { length };
                format!("ORDER BY {} DESC", columns.join(" DESC, "))
            } else if step == 0 {
                format!("ORDER BY {key}")
            } else {
                let (low, high) = (part("min", steps - step), part("max", step));
                format!("WHERE {first} >= {low} + {high} ORDER BY {key}")
            };
            format!("SELECT {key} FROM (SELECT {key} FROM {table} {rest} LIMIT {length}) s")
        };
        let keys = (0..slices).map(slice).collect::<Vec<_>>().join(" UNION ");
        let matches: Vec<_> = columns.iter().map(|it| format!("t.{it} = k.{it}")).collect();
        let (select, matches) = (self.select(), matches.join(" AND "));
        self.finish(&format!("{select} FROM ({keys}) k CROSS JOIN {table} t WHERE {matches}"))
    }
}

/// Unique columns with an index, as a query spells them. There is at least one.
pub struct Key<'a> {
    pub columns: Vec<&'a str>,
    /// Whether the first of them is an integer.
    pub is_integer: bool,
}
