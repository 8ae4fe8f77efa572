//! The tour. Every step goes through the HTTP routes and the client, and prints what came back.

use std::io::Write;

use anyhow::{bail, ensure};
use dq_api::ErrorCode;
use dq_api::audit::QueryPage;
use dq_api::mapping::Mappings;
use dq_api::query::QueryRequest;
use dq_api::schema::SchemaRequest;
use dq_api::text::{escape_controls, shorten};
use dq_cli::client::{Client, Method, Token};
use dq_cli::output::{write_error, write_table};

use super::stage::{ADMIN, ANALYST, FINANCE, Stage};

const BEST_SELLERS: &str = "SELECT name, sum(quantity * price) AS revenue \
    FROM orders JOIN products p ON p.id = product_id GROUP BY name ORDER BY 2 DESC";
const SALARIES: &str = "SELECT job, salary FROM salaries";
const SQL_SHOWN_IN_LOG: usize = 36;

struct Tour<'a, W> {
    stage: &'a Stage,
    client: Client,
    out: &'a mut W,
    queries: usize,
}

/// Returns a query that works on this source, for the user to try.
pub async fn give(stage: &Stage, url: &str, out: &mut impl Write) -> anyhow::Result<String> {
    writeln!(out, "dq is serving at {url}, from {}", stage.folder.display())?;
    let mut tour = Tour { stage, client: Client::new(url.parse()?)?, out, queries: 0 };
    tour.map_logins().await?;
    let example =
        if stage.is_sample { tour.of_the_shop().await? } else { tour.of_own_database().await? };
    tour.step("Every one of them is in the signed log.")?;
    tour.show_log().await?;
    Ok(example)
}

impl<W: Write> Tour<'_, W> {
    async fn of_the_shop(&mut self) -> anyhow::Result<String> {
        self.step("An agent asks a question. It holds a token, and no password.")?;
        self.ask(ANALYST, BEST_SELLERS, None).await?;
        self.step("It cannot write.")?;
        self.ask(ANALYST, "DELETE FROM orders", Some(ErrorCode::NotReadOnly)).await?;
        self.step("Each login reads what its role may: only finance sees the salaries.")?;
        self.ask(ANALYST, SALARIES, Some(ErrorCode::PermissionDenied)).await?;
        self.ask(FINANCE, SALARIES, None).await?;
        Ok("SELECT name, country FROM customers".into())
    }

    /// Reads none of the user's rows, and tries its write on a table that does not exist.
    async fn of_own_database(&mut self) -> anyhow::Result<String> {
        let schema = self.login(ANALYST)?.schema(&SchemaRequest::default()).await?;
        self.queries += 1;
        self.step(&format!(
            "An agent connects. It sees {} tables of {}.",
            schema.tables.len(),
            schema.dialect
        ))?;
        self.ask(ANALYST, "SELECT 1 AS connected", None).await?;
        self.step("It cannot write.")?;
        self.ask(ANALYST, "DELETE FROM dq_demo_no_such_table", Some(ErrorCode::NotReadOnly))
            .await?;
        Ok(schema
            .tables
            .first()
            .map_or("SELECT 1".into(), |table| format!("SELECT count(*) FROM {}", table.name)))
    }

    fn login(&self, name: &str) -> anyhow::Result<Client> {
        Ok(self.client.with_token(Token::from_file(&self.stage.token_file(name))?))
    }

    fn step(&mut self, title: &str) -> std::io::Result<()> {
        writeln!(self.out, "\n# {title}")
    }

    /// A folder that was used before gets the demo's own mappings back.
    async fn map_logins(&self) -> anyhow::Result<()> {
        let admin = self.login(ADMIN)?;
        let Mappings { revision, .. } =
            admin.json(admin.request(Method::GET, "/v1/mappings")).await?;
        let wanted = Mappings { revision, mappings: self.stage.mappings.clone() };
        admin.send(admin.request(Method::PUT, "/v1/mappings").json(&wanted)).await?;
        Ok(())
    }

    async fn ask(
        &mut self,
        login: &str,
        sql: &str,
        refusal: Option<ErrorCode>,
    ) -> anyhow::Result<()> {
        writeln!(self.out, "{login}$ dq query \"{sql}\"")?;
        self.queries += 1;
        let request = QueryRequest { sql: sql.into(), ..QueryRequest::default() };
        match self.login(login)?.query(&request).await {
            Ok(reply) => {
                ensure!(refusal.is_none(), "the query was answered, and should have been refused");
                let header: Vec<&str> =
                    reply.columns.iter().map(|column| column.name.as_str()).collect();
                write_table(self.out, &header, &reply.rows)?;
            }
            Err(error) if Some(error.code) == refusal => write_error(self.out, &error, None)?,
            Err(error) => bail!("{}", escape_controls(&error.to_string())),
        }
        Ok(())
    }

    async fn show_log(&mut self) -> anyhow::Result<()> {
        let auditor = self.login(ADMIN)?;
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
