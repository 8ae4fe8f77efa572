//! Writes random queries of `reads.schema.sql`. Every column is text, so any two can be compared.
//! Aliases reuse the columns' names, and a name is qualified only where it must be.

use fastrand::Rng;

#[rustfmt::skip]
pub const TABLES: [(&str, &[&str]); 3] = [
    ("customers", &["id", "name", "email", "region"]),
    ("suppliers", &["id", "company", "email", "city"]),
    ("orders", &["id", "customer", "total", "city"]),
];
const VIEWS: [(&str, &[&str]); 3] = [
    ("contacts", &["id", "name", "address"]),
    ("mailing", &["target", "name"]),
    ("everyone", &["name", "email"]),
];
const NAMES: [&str; 8] = ["id", "name", "email", "region", "city", "total", "x", "y"];

pub struct Generator {
    random: Rng,
    /// Whether to use what only PostgreSQL has.
    is_postgres: bool,
    aliases: usize,
    ctes: Vec<Relation>,
}

/// A query, or a name that a FROM clause can use, with its columns.
#[derive(Clone)]
pub struct Relation {
    pub sql: String,
    pub columns: Vec<&'static str>,
}

/// The FROM items of each enclosing SELECT, innermost last.
type Scopes = Vec<Vec<Relation>>;

impl Generator {
    pub fn new(seed: u64, is_postgres: bool) -> Self {
        Self { random: Rng::with_seed(seed), is_postgres, aliases: 0, ctes: Vec::new() }
    }

    pub fn statement(&mut self) -> Relation {
        self.ctes.clear();
        let mut with = Vec::new();
        for name in ["one", "two"].into_iter().take(self.random.usize(..5).saturating_sub(2)) {
            let Relation { sql, columns } = self.select(1, &Vec::new(), None);
            with.push(format!("{name} AS ({sql})"));
            self.ctes.push(Relation { sql: name.into(), columns });
        }
        let mut query = self.select(2, &Vec::new(), None);
        if self.one_in(5) {
            let operator = self.pick(&["UNION", "UNION ALL", "UNION ALL", "EXCEPT"]);
            let other = self.select(1, &Vec::new(), Some(query.columns.len()));
            query.sql = format!("{} {operator} {}", query.sql, other.sql);
        } else if self.one_in(4) {
            query.sql += &format!(" ORDER BY {}", self.pick(&query.columns));
        }
        if !with.is_empty() {
            query.sql = format!("WITH {} {}", with.join(", "), query.sql);
        }
        query
    }

    fn select(&mut self, depth: u32, outer: &Scopes, width: Option<usize>) -> Relation {
        let (from, items) = self.joins(depth, outer);
        let scopes = [outer.clone(), vec![items.clone()]].concat();
        let mut names = NAMES;
        self.random.shuffle(&mut names);
        let mut columns = names[..width.unwrap_or_else(|| self.random.usize(1..4))].to_vec();
        let mut tail = String::new();
        let outputs = if width.is_none() && self.one_in(5) {
            let item = self.pick(&items);
            columns = item.columns;
            if items.len() == 1 { "*".into() } else { format!("{}.*", item.sql) }
        } else if self.one_in(5) {
            let own = vec![items];
            tail = format!(" GROUP BY {}", self.column(&own));
            let output = |name: &&str| format!("max({}) AS {name}", self.column(&own));
            columns.iter().map(output).collect::<Vec<_>>().join(", ")
        } else {
            let output = |name: &&str| format!("{} AS {name}", self.value(depth, &scopes));
            columns.iter().map(output).collect::<Vec<_>>().join(", ")
        };
        let distinct = if self.one_in(8) { "DISTINCT " } else { "" };
        let filter =
            self.random.bool().then(|| format!(" WHERE {}", self.condition(depth, &scopes)));
        let sql =
            format!("SELECT {distinct}{outputs} FROM {from}{}{tail}", filter.unwrap_or_default());
        Relation { sql, columns }
    }

    fn joins(&mut self, depth: u32, outer: &Scopes) -> (String, Vec<Relation>) {
        let (mut sql, first) = self.item(depth, None);
        let mut items = vec![first];
        for _ in 0..self.random.usize(..4).saturating_sub(1) {
            let (text, item) =
                self.item(depth, Some([outer.clone(), vec![items.clone()]].concat()));
            let shared = item.columns.iter().find(|name| items[0].columns.contains(name)).copied();
            let (is_second, kind) = (items.len() == 1, self.pick(&["JOIN", "LEFT JOIN"]));
            items.push(item);
            sql += &match (self.random.u8(..4), shared) {
                (0, _) if is_second => format!(" NATURAL {kind} {text}"),
                (1, Some(name)) if is_second => format!(" {kind} {text} USING ({name})"),
                (2, _) => format!(" CROSS JOIN {text}"),
                _ => {
                    // In SQLite a condition sees the later tables too. A rival for each name gets it qualified.
                    let rivals = if self.is_postgres { &[][..] } else { &items };
                    format!(
                        " {kind} {text} ON {}",
                        self.condition(0, &vec![[&items, rivals].concat()])
                    )
                }
            };
        }
        (sql, items)
    }

    /// A FROM item, and its alias and columns. `lateral` is what a LATERAL subquery would see.
    fn item(&mut self, depth: u32, lateral: Option<Scopes>) -> (String, Relation) {
        let stored =
            |(name, columns): (&str, &[_])| Relation { sql: name.into(), columns: columns.into() };
        let Relation { mut sql, mut columns } = match self.random.u8(..8) {
            0 | 1 if depth > 0 => {
                let lateral = lateral.filter(|_| self.is_postgres);
                let word = if lateral.is_some() { "LATERAL " } else { "" };
                let query = self.select(depth - 1, &lateral.unwrap_or_default(), None);
                Relation { sql: format!("{word}({})", query.sql), ..query }
            }
            2 => stored(self.pick(&VIEWS)),
            3 | 4 if !self.ctes.is_empty() => self.pick(&self.ctes.clone()),
            _ => stored(self.pick(&TABLES)),
        };
        self.aliases += 1;
        let alias = format!("t{}", self.aliases);
        sql += &format!(" {alias}");
        if self.is_postgres && self.one_in(6) && !columns.contains(&"z") {
            let position = self.random.usize(..columns.len());
            columns[position] = "z";
            sql += &format!(" ({})", columns[..=position].join(", "));
        }
        (sql, Relation { sql: alias, columns })
    }

    fn column(&mut self, scopes: &Scopes) -> String {
        let depth =
            if self.one_in(3) { self.random.usize(..scopes.len()) } else { scopes.len() - 1 };
        let item = self.pick(&scopes[depth]);
        let name = self.pick(&item.columns);
        let rivals = scopes[depth..].iter().flatten().filter(|it| it.columns.contains(&name));
        if rivals.count() == 1 { name.into() } else { format!("{}.{name}", item.sql) }
    }

    fn value(&mut self, depth: u32, scopes: &Scopes) -> String {
        let (a, b) = (self.column(scopes), self.column(scopes));
        match self.random.u8(..12) {
            0 => format!("coalesce({a}, {b})"),
            1 => format!("CASE WHEN {} THEN {a} ELSE 'b' END", self.condition(depth, scopes)),
            2 => format!("min({a}) OVER (PARTITION BY {b})"),
            3 if depth > 0 => {
                let inner = self.subquery(depth, scopes);
                format!("(SELECT max({}) {})", inner.0, inner.1)
            }
            4 if self.is_postgres => format!("{}::text", self.pick(scopes.last().unwrap()).sql),
            5 if self.is_postgres => format!("(ARRAY[{a}, {b}])[2]"),
            _ => a,
        }
    }

    fn condition(&mut self, depth: u32, scopes: &Scopes) -> String {
        let (a, b) = (self.column(scopes), self.column(scopes));
        match self.random.u8(..6) {
            0 if depth > 0 => format!("EXISTS (SELECT 1 {})", self.subquery(depth, scopes).1),
            1 if depth > 0 => {
                let inner = self.subquery(depth, scopes);
                format!("{a} IN (SELECT {} {})", inner.0, inner.1)
            }
            2 => format!("{a} NOT LIKE 'c%'"),
            3 => format!("({a} BETWEEN 'a' AND 'b' OR {b} IS NULL)"),
            _ => format!("{a} >= {b}"),
        }
    }

    /// One of a subquery's own columns, and its FROM and WHERE clauses.
    fn subquery(&mut self, depth: u32, outer: &Scopes) -> (String, String) {
        let (from, items) = self.joins(0, outer);
        let scopes = [outer.clone(), vec![items.clone()]].concat();
        let filter = self.condition(depth - 1, &scopes);
        (self.column(&vec![items]), format!("FROM {from} WHERE {filter}"))
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.random.u8(..count) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }
}
