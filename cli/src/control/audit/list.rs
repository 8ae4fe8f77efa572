//! `dqctl audit list`.

use std::io;

use clap::Args;
use dq_api::audit::{QueryFilter, QueryPage};

use super::filter::Filter;
use super::line;
use crate::client::Method;
use crate::control::manage_client;
use crate::output::{Failure, write_table};

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    filter: Filter,
}

impl List {
    pub async fn run(self) -> Result<(), Failure> {
        let (client, filter) = (manage_client().await?, QueryFilter::from(self.filter));
        let request = client.request(Method::GET, "/v1/audit/queries").query(&filter);
        let page: QueryPage = client.json(request).await?;
        let rows: Vec<_> = page.queries.iter().map(|it| line::cells(it).map(Some).into()).collect();
        Ok(write_table(&mut io::stdout().lock(), &line::HEADER, &rows)?)
    }
}
