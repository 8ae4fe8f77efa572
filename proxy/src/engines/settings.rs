//! The part of the configuration that an engine is built from.

use std::path::PathBuf;

use crate::config::{Config, Database, NamedRole, Password};

/// One role's settings. A reload keeps an engine, with its connections, while these stay equal.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub database: Database,
    /// Relative paths start from this folder.
    pub folder: PathBuf,
    pub user: String,
    pub password: Option<Password>,
    pub allow_superuser: bool,
    pub pool_size: usize,
    pub max_cost: Option<f64>,
    pub row_security: bool,
    pub allow_functions: Vec<String>,
    pub tables: Vec<String>,
    pub hidden_columns: Vec<String>,
}

impl Settings {
    pub fn of(config: &Config, NamedRole { source, role, .. }: NamedRole<'_>) -> Self {
        Self {
            database: source.database.clone(),
            folder: config.folder.clone(),
            user: role.user.clone(),
            password: role.password.clone(),
            allow_superuser: role.allow_superuser,
            pool_size: role.limits.pool_size,
            max_cost: role.limits.max_cost,
            row_security: source.row_security,
            allow_functions: source.allow_functions.clone(),
            tables: role.tables.clone(),
            hidden_columns: role.hidden_columns.clone(),
        }
    }
}
