//! Writes the script that the database's owner runs.
//!
//! Only its lists of accounts and columns come from dq. The script reads the tables' other columns
//! and the grants when it runs, so a copy that was saved before a migration is still right after it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::names;
use super::resolve::resolve;
use crate::engines::masks::{Direction, MaskedSource};
use crate::engines::mysql::connection::Connection;
use crate::engines::mysql::guard::text_literal;
use crate::engines::mysql::{MySql, server};
use crate::engines::settings::Settings;
use crate::engines::shared::pool::Session;

const UNDO: &[&str] = &[include_str!("tables.sql"), include_str!("undo.sql")];
const APPLY: &[&str] = &[
    include_str!("rules.sql"),
    include_str!("grants.sql"),
    include_str!("apply.sql"),
    include_str!("describe.sql"),
];
const TIMEOUT: Duration = Duration::from_secs(30);

const APPLY_INTRODUCTION: &str = "\
-- Puts dq's masks and hidden columns in force. Each account below loses its rights on the listed
-- tables, and gets a view of each in which the columns are pseudonyms or are left out.
-- Run it again whenever the masks or the tables change. The pseudonyms stay the same.";
const UNDO_INTRODUCTION: &str = "\
-- Removes dq's masks: it drops their views, and gives each account back the grants that it lost.
-- dq refuses the queries of a role with masks until they are put in force again.
-- The key stays, so the pseudonyms will then be the same.";
const START: &str = "\
--
-- Run it as an administrator whose account will stay, because the views run with its rights:
--     mysql < THIS_FILE
-- These statements cannot be one transaction. If it stops, run it again: until it has run to its
-- end, dq refuses the queries of the roles with masks.

SET NAMES utf8mb4 COLLATE utf8mb4_bin, sql_mode = 'STRICT_ALL_TABLES', autocommit = 1, sql_safe_updates = 0,
    group_concat_max_len = 16777216, @dq_notes = NULL;";
const RULE_COLUMNS: &str =
    "-- User, host, database, table, column, domain (NULL if hidden), and two names of dq's.";

pub async fn write(source: &MaskedSource, direction: Direction) -> anyhow::Result<String> {
    let (mut accounts, mut rules, mut store) = (BTreeSet::new(), BTreeSet::new(), String::new());
    for role in &source.roles {
        let engine = MySql::outside_database(role)?;
        store = names::store(engine.database());
        let session = engine.pool.connector.connect_and_read_grants().await.map(|it| it.0);
        // An account that cannot log in must not keep the others from being masked.
        let account = session.as_ref().ok().map(|it| it.login.account.as_str());
        accounts.insert(format!("CALL add_account({});", user_and_host(role, account)?));
        let is_masked = direction == Direction::Apply && !role.column_rules.is_empty();
        let context = || format!("cannot read the catalog as {}", role.user);
        match session {
            Ok(mut session) if is_masked => {
                let calls = rule_calls(&mut session, engine.database(), role).await;
                session.close().await;
                rules.extend(calls?);
            }
            Ok(session) => session.close().await,
            Err(cause) if is_masked => return Err(cause.context(context())),
            Err(_) => {}
        }
    }
    let mut calls = Vec::from_iter(accounts);
    let (introduction, parts) = match direction {
        Direction::Undo => {
            calls.push("CALL remove_masks();".into());
            (UNDO_INTRODUCTION, UNDO.join("\n"))
        }
        Direction::Apply => {
            calls.extend([RULE_COLUMNS.into()].into_iter().chain(rules));
            calls.push(format!("CALL apply_masks({});", revealer(source).await?));
            (APPLY_INTRODUCTION, [UNDO, APPLY].concat().join("\n"))
        }
    };
    Ok(format!(
        "{introduction}\n{START}
CREATE DATABASE IF NOT EXISTS {store} CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
USE {store};
-- Another run waits here until this session ends.
DO GET_LOCK(DATABASE(), 3600);
DELIMITER //

-- The script's last lines call this. It stops at its first error, even in a client that carries on.
DROP PROCEDURE IF EXISTS main//
CREATE PROCEDURE main() SQL SECURITY INVOKER
BEGIN
    {}
END//

{parts}
CALL main()//
SELECT @dq_notes AS note FROM DUAL WHERE @dq_notes IS NOT NULL//
{}DELIMITER ;
",
        calls.join("\n    "),
        clean_up(&parts)
    ))
}

async fn rule_calls(
    session: &mut Connection,
    home: Option<&str>,
    role: &Settings,
) -> anyhow::Result<Vec<String>> {
    server::begin(session, TIMEOUT, u64::MAX).await?;
    let resolved = resolve(session, home, &role.column_rules).await?;
    let account = &session.login.account;
    let (who, marker) = (user_and_host(role, Some(account))?, names::marker(account));
    let columns = resolved.inspection.without_faults(&role.user)?.columns;
    let calls = columns.iter().map(|it| {
        let database = names::database(&it.column.table);
        let column = [database, &it.column.table.name, &it.column.name].map(literal).join(", ");
        let domain = it.domain.as_ref().map_or("NULL".into(), |domain| literal(domain.as_str()));
        let views = names::views(home, account, database);
        format!("CALL add_rule({who}, {column}, {domain},\n        '{views}', '{marker}');")
    });
    Ok(calls.collect())
}

async fn revealer(source: &MaskedSource) -> anyhow::Result<String> {
    let Some(login) = &source.reveal else { return Ok("NULL, NULL".into()) };
    let session = MySql::outside_database(login)?.pool.connector.connect_and_read_grants().await;
    let (session, _) = session.with_context(|| format!("cannot log in as {}", login.user))?;
    let who = user_and_host(login, Some(&session.login.account));
    session.close().await;
    who
}

/// `account` is the one that the server chose for dq's login, which depends on dq's address.
fn user_and_host(settings: &Settings, account: Option<&str>) -> anyhow::Result<String> {
    let Some((user, host)) = account.and_then(|it| it.rsplit_once('@')) else {
        return Ok(format!("{}, NULL", literal(&settings.user)));
    };
    // The server's lists of grants do not escape these.
    let is_plain = !user.contains(['\'', '\\']) && !host.contains(['\'', '\\']);
    ensure!(is_plain, "{}: an account's name must hold no quote or backslash", settings.user);
    Ok(format!("{}, {}", literal(user), literal(host)))
}

/// Readable text where that is safe in any client, and otherwise hex.
fn literal(text: &str) -> String {
    match text.contains(|it: char| it.is_control() || it == '\\') {
        true => text_literal(text),
        false => format!("'{}'", text.replace('\'', "''")),
    }
}

/// Drops the script's own tables and procedures again, except for the procedure that dq calls.
fn clean_up(parts: &str) -> String {
    let drops = parts.lines().filter(|it| it.starts_with("DROP ") && !it.contains("describe_"));
    drops.chain(["DROP PROCEDURE main//"]).flat_map(|line| [line, "\n"]).collect()
}
