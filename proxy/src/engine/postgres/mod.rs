use std::path::Path;

use dq_api::Error;
use dq_api::query::Column;
use dq_api::schema::Table;

use super::{Finding, Job, Row, Statement};
use crate::config::{Role, Source};
use crate::guard::{ReadQuery, Refusal};

pub struct Engine;
pub struct Rows;

impl Engine {
    pub fn new(url: &str, source: &Source, role: &Role, folder: &Path) -> anyhow::Result<Self> {
        Ok(Self)
    }
    pub async fn vet(&self, sql: &str) -> Result<ReadQuery, Refusal> {
        todo!()
    }
    pub async fn run(&self, job: &Job, statement: Statement<'_>) -> Result<Rows, Error> {
        todo!()
    }
    pub async fn explain(&self, job: &Job, statement: Statement<'_>) -> Result<Vec<String>, Error> {
        todo!()
    }
    pub async fn tables(&self, job: &Job) -> Result<Vec<Table>, Error> {
        todo!()
    }
    pub async fn check(&self) -> Vec<Finding> {
        todo!()
    }
}

impl Rows {
    pub fn columns(&self) -> &[Column] {
        todo!()
    }
    pub async fn next(&mut self) -> Result<Option<&Row>, Error> {
        todo!()
    }
}
