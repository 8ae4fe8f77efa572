//! The tour. Every step goes through the HTTP routes and the client, and prints what came back.

use std::io::Write;

use anyhow::{Context, bail, ensure};
use dq_api::ErrorCode;
use dq_api::audit::QueryPage;
use dq_api::limits::MAX_REPLY_BYTES;
use dq_api::mapping::Mappings;
use dq_api::query::{Cell, QueryRequest};
use dq_api::reveal::{RevealReply, RevealRequest};
use dq_api::schema::SchemaRequest;
use dq_api::text::{escape_controls, shorten};
use dq_cli::client::{Client, Method, Token};
use dq_cli::output::{write_error, write_table};
use dq_common::answer::Answer;

use super::files::{ADMIN, ANALYST, DemoFiles, FINANCE};

const BEST_SELLERS: &str = "SELECT name, sum(quantity * price) AS revenue \
    FROM orders JOIN products p ON p.id = product_id GROUP BY name ORDER BY 2 DESC";
const SALARIES: &str = "SELECT job, salary FROM salaries";
const TOP_CUSTOMERS: &str = "SELECT email, sum(quantity) AS items \
    FROM customers c JOIN orders ON customer_id = c.id WHERE email IS NOT NULL \
    GROUP BY email ORDER BY 2 DESC LIMIT 3";
const REVEAL_REASON: &str = "Thank our best customer";
const SQL_SHOWN_IN_LOG: usize = 36;

struct Tour<'a, W> {
    files: &'a DemoFiles,
    client: Client,
    out: &'a mut W,
    queries: usize,
}

/// Returns a query that works on this source, for the user to try.
pub async fn run(files: &DemoFiles, url: &str, out: &mut impl Write) -> anyhow::Result<String> {
    writeln!(out, "dq is serving at {url}, from {}", files.folder.display())?;
    let mut tour = Tour { files, client: Client::new(url.parse()?)?, out, queries: 0 };
    tour.map_logins().await?;
    let example =
        if files.is_sample { tour.of_the_shop().await? } else { tour.of_own_database().await? };
    tour.step("Every query is in the signed log.")?;
    tour.show_log().await?;
    Ok(example)
}

impl<W: Write> Tour<'_, W> {
    async fn of_the_shop(&mut self) -> anyhow::Result<String> {
        self.step("An agent asks a question. It holds a token, and no password.")?;
        self.query_as(ANALYST, BEST_SELLERS, None).await?;
        self.step("It cannot write.")?;
        self.query_as(ANALYST, "DELETE FROM orders", Some(ErrorCode::NotReadOnly)).await?;
        self.step("Each login reads what its role may: only finance sees the salaries.")?;
        self.query_as(ANALYST, SALARIES, Some(ErrorCode::PermissionDenied)).await?;
        self.query_as(FINANCE, SALARIES, None).await?;
        self.step("It can rank customers without seeing their emails, which are masked.")?;
        let ranking = self.query_as(ANALYST, TOP_CUSTOMERS, None).await?;
        let top =
            ranking.into_iter().flatten().flatten().next().context("the shop has no orders")?;
        self.step("A person reveals the top one. Their reason is logged, and the value is not.")?;
        self.reveal(&format!("Our best customer is {top}")).await?;
        Ok("SELECT name, email, country FROM customers".into())
    }

    async fn reveal(&mut self, answer: &str) -> anyhow::Result<()> {
        let command = format!("dqctl reveal --source shop --reason \"{REVEAL_REASON}\"");
        writeln!(self.out, "{ADMIN}$ echo \"{answer}\" | {command}")?;
        let (answer, person) = (Answer::new(answer, None), self.client_for(ADMIN)?);
        let (source, reason) = ("shop".into(), REVEAL_REASON.into());
        let request = RevealRequest { source, reason, pseudonyms: answer.pseudonyms() };
        let RevealReply { values, .. } =
            person.json(person.request(Method::POST, "/v1/reveal").json(&request)).await?;
        Ok(writeln!(self.out, "{}", answer.with_values(&values, MAX_REPLY_BYTES)?)?)
    }

    /// The tour of the user's own database. It reads none of their rows, and tries its write on a
    /// table that does not exist.
    async fn of_own_database(&mut self) -> anyhow::Result<String> {
        let schema = self.client_for(ANALYST)?.schema(&SchemaRequest::default()).await?;
        self.queries += 1;
        self.step(&format!(
            "An agent connects. It sees {} tables of {}.",
            schema.tables.len(),
            schema.dialect
        ))?;
        self.query_as(ANALYST, "SELECT 1 AS connected", None).await?;
        self.step("It cannot write.")?;
        self.query_as(ANALYST, "DELETE FROM dq_demo_no_such_table", Some(ErrorCode::NotReadOnly))
            .await?;
        Ok(schema
            .tables
            .first()
            .map_or("SELECT 1".into(), |table| format!("SELECT count(*) FROM {}", table.name)))
    }

    fn client_for(&self, name: &str) -> anyhow::Result<Client> {
        Ok(self.client.with_token(Token::from_file(&self.files.token_file(name))?))
    }

    fn step(&mut self, title: &str) -> std::io::Result<()> {
        writeln!(self.out, "\n# {title}")
    }

    /// Sets the demo's mappings, replacing any that a reused folder has.
    async fn map_logins(&self) -> anyhow::Result<()> {
        let admin = self.client_for(ADMIN)?;
        let Mappings { revision, .. } =
            admin.json(admin.request(Method::GET, "/v1/mappings")).await?;
        let wanted = Mappings { revision, mappings: self.files.mappings.clone() };
        admin.send(admin.request(Method::PUT, "/v1/mappings").json(&wanted)).await?;
        Ok(())
    }

    async fn query_as(
        &mut self,
        login: &str,
        sql: &str,
        refusal: Option<ErrorCode>,
    ) -> anyhow::Result<Vec<Vec<Cell>>> {
        writeln!(self.out, "{login}$ dq query \"{sql}\"")?;
        self.queries += 1;
        let request = QueryRequest { sql: sql.into(), ..QueryRequest::default() };
        match self.client_for(login)?.query(&request).await {
            Ok(reply) => {
                ensure!(refusal.is_none(), "the query was answered, and should have been refused");
                let header: Vec<&str> =
                    reply.columns.iter().map(|column| column.name.as_str()).collect();
                write_table(self.out, &header, &reply.rows)?;
                return Ok(reply.rows);
            }
            Err(error) if Some(error.code) == refusal => write_error(self.out, &error, None)?,
            Err(error) => bail!("{}", escape_controls(&error.to_string())),
        }
        Ok(Vec::new())
    }

    async fn show_log(&mut self) -> anyhow::Result<()> {
        let auditor = self.client_for(ADMIN)?;
        let request =
            auditor.request(Method::GET, "/v1/audit/queries").query(&[("limit", self.queries)]);
        let page: QueryPage = auditor.json(request).await?;
        let rows = page.queries.iter().rev().map(|logged| {
            let query = &logged.query;
            let sql = if query.sql.is_empty() { query.kind.as_str() } else { &query.sql };
            let cells = [
                logged.time.strftime("%H:%M:%S").to_string(),
                query.actor.subject.clone(),
                logged.outcome.to_string(),
                logged.error_code.map(|code| code.to_string()).unwrap_or_default(),
                shorten(sql, SQL_SHOWN_IN_LOG).into_owned(),
            ];
            cells.into_iter().map(Some).collect()
        });
        Ok(write_table(
            self.out,
            &["time", "caller", "outcome", "error", "sql"],
            &rows.collect::<Vec<_>>(),
        )?)
    }
}
