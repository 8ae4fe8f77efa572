//! `dqctl audit list`.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use clap::{Args, ValueEnum};
use dq_api::Error;
use dq_api::audit::{LoggedQuery, Omissions, QueryPage, Search};
use dq_api::limits::MAX_AUDIT_PAGE;
use dq_common::output::{QueryFormat, json_text};

use super::filter::Filter;
use super::{NEW_OPTIONS, follow, line, notices};
use crate::client::Method;
use crate::control::manage_client;
use crate::control::old_proxy::too_old;
use crate::control::report::{self, count};
use crate::output::{CommandError, notice};

#[derive(Args)]
pub struct List {
    /// How many to show
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
    /// Show every one
    #[arg(long, conflicts_with_all = ["limit", "follow"])]
    all: bool,
    /// Begin with the oldest, as a session went
    #[arg(long, conflicts_with = "follow")]
    oldest_first: bool,
    /// Show the newest, oldest first, and then each new query as it comes
    #[arg(long, short, conflicts_with = "until")]
    follow: bool,
    /// How to print them. With --follow, json is jsonl
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
    Jsonl,
    Csv,
}

/// The queries that meet a filter, a page at a time.
struct Pages<'a> {
    search: &'a Search,
    oldest_first: bool,
    wanted: usize,
    cursor: Option<String>,
    /// Where the log ended when the first page was read.
    head_seq: Option<u64>,
    omissions: Omissions,
}

impl Pages<'_> {
    async fn next(&mut self) -> Result<Option<Vec<LoggedQuery>>, Error> {
        if self.wanted == 0 || (self.head_seq.is_some() && self.cursor.is_none()) {
            return Ok(None);
        }
        let client = manage_client().await?;
        let request = client.request(Method::GET, "/v1/audit/queries").query(self.search);
        let request = request.query(&[("limit", self.wanted.min(MAX_AUDIT_PAGE))]);
        let request = request.query(&[("oldest_first", self.oldest_first.then_some(true))]);
        let page = client.json(request.query(&[("cursor", &self.cursor)])).await;
        let page: QueryPage = page.map_err(too_old(NEW_OPTIONS))?;
        self.wanted = self.wanted.saturating_sub(page.queries.len());
        self.cursor = page.next;
        if self.head_seq.is_none() {
            (self.head_seq, self.omissions) = (Some(page.head_seq), page.omissions);
        }
        Ok(Some(page.queries))
    }
}

impl List {
    pub async fn run(self) -> Result<(), CommandError> {
        let search = Search::from(self.filter);
        let wanted = if self.all { usize::MAX } else { self.limit.get() };
        let mut pages = Pages {
            search: &search,
            oldest_first: self.oldest_first,
            wanted,
            cursor: None,
            head_seq: None,
            omissions: Omissions::default(),
        };
        if self.follow {
            let mut newest = Vec::new();
            while let Some(page) = pages.next().await? {
                newest.extend(page);
            }
            newest.reverse();
            notices::omissions(&pages.omissions);
            return follow::run(&search, newest, pages.head_seq, self.format.for_programs()).await;
        }
        let mut printer =
            Printer { out: report::out(), format: self.format, printed: 0, rows: Vec::new() };
        let mut damage = None;
        while let Some(page) = pages.next().await? {
            damage = damage.or_else(|| page.iter().find_map(LoggedQuery::damage));
            page.iter().try_for_each(|logged| printer.print(logged, &search))?;
        }
        let printed = printer.finish()?;
        if pages.cursor.is_some() {
            let shown = count(printed, "query", "queries");
            let end = if self.oldest_first { "oldest" } else { "newest" };
            notice(&format!(
                "showing the {end} {shown}: narrow the filters, or add --limit N or --all"
            ));
        } else if printed == 0 && self.format == Format::Table {
            notice("no logged query matches");
        }
        notices::omissions(&pages.omissions);
        damage.map_or(Ok(()), |error| Err(error.into()))
    }
}

impl Format {
    fn for_programs(self) -> Option<QueryFormat> {
        match self {
            Self::Table => None,
            Self::Json | Self::Jsonl => Some(QueryFormat::Jsonl),
            Self::Csv => Some(QueryFormat::Csv),
        }
    }
}

struct Printer {
    out: report::Out,
    format: Format,
    printed: usize,
    /// A table waits for all of its rows, to know its widths.
    rows: Vec<[String; line::HEADER.len()]>,
}

impl Printer {
    fn print(&mut self, logged: &LoggedQuery, search: &Search) -> io::Result<()> {
        notices::if_damaged(logged);
        let is_first = self.printed == 0;
        self.printed += 1;
        match self.format.for_programs() {
            None => self.rows.push(line::cells(logged, search)),
            Some(_) if self.format == Format::Json => {
                write!(self.out, "{}\n{}", if is_first { '[' } else { ',' }, json_text(logged)?)?;
            }
            Some(format) => {
                if is_first {
                    format.write_start(&mut self.out)?;
                }
                format.write(&mut self.out, logged)?;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<usize> {
        match (self.format, self.printed) {
            (Format::Table, _) => report::table(&mut self.out, line::HEADER, self.rows)?,
            (Format::Json, 0) => writeln!(self.out, "[]")?,
            (Format::Json, _) => writeln!(self.out, "\n]")?,
            (Format::Csv, 0) => QueryFormat::Csv.write_start(&mut self.out)?,
            (Format::Csv | Format::Jsonl, _) => {}
        }
        self.out.flush().map(|()| self.printed)
    }
}
