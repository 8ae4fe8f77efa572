//! `--param-file`: a list as one parameter.

use std::fmt::Display;

use serde_json::json;

use super::{Fixture, Shop};
use crate::support::shell::Shell;

fn lines(values: impl IntoIterator<Item = impl Display>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}

impl<F> Shop<F> {
    fn shell(&self) -> Shell {
        Shell::new().with("DQ_URL", &self.app.url).with("DQ_TOKEN", &self.analyst.token)
    }
}

pub async fn a_long_list_passes_the_relay_and_is_logged_whole<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    let (shell, [in_list, _]) = (shop.shell(), F::IN_LIST);
    let big = 9_000_000_000_000_000_000_u64;
    let uuid = |n: u32| format!("a0eebc99-9c0b-4ef8-bb6d-{n:012}");
    let integers = lines((0..50_000).map(|n| big + 2 * n));
    let uuids = lines((0..20_000).map(uuid));
    let candidates = [uuid(0), uuid(19_999), uuid(20_000)].map(|it| format!("SELECT '{it}' AS v"));
    for (values, from, found) in [
        (&integers, format!("SELECT {big} + n AS v FROM ({}) c", F::count_to(1001)), 500),
        (&uuids, candidates.join(" UNION ALL "), 2),
    ] {
        shell.write("list.txt", values);
        shell.write("q.sql", format!("SELECT count(*) AS n FROM ({from}) t WHERE v {in_list}"));
        let ran = shell.run("dqctl run -- dq query -f q.sql --param-file list.txt").await;
        assert_eq!(ran.ok(), format!("n\n{found}\n"));
    }
    let logged = &shop.app.auditor().finished(2).await[0];
    let list: Vec<String> = serde_json::from_str(logged["params"][0].as_str().unwrap()).unwrap();
    assert!(lines(list) == integers && logged["list_params"] == json!([1]));
    shop.app.auditor().verify_log().await.unwrap();
}

pub async fn the_values_of_a_list_stay_exact<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    let (shell, [first, second], [in_first, in_second]) =
        (shop.shell(), F::PLACEHOLDERS, F::IN_LIST);
    let values =
        ["007", "1.10", "NULL", "a,b", "O'Hara", "\"q\"", "c:\\d\\", "{x}", " é😀", "?", "8"];
    shell.write("list.txt", format!("\u{FEFF}{}\r\n\r\n", values.join("\r\n")));
    let query = async |sql: String, options: &str| {
        shell.write("q.sql", sql);
        shell.run(&format!("dq query -f q.sql {options}")).await
    };
    let near_misses = ["7", "1.1", "a", "q", "c:d", "x", "é😀", "", "08"];
    for (candidates, found) in [(&values[..], values.len()), (&near_misses[..], 0)] {
        let rows: Vec<_> =
            candidates.iter().map(|it| format!("SELECT {} AS v", F::literal(it))).collect();
        let from = rows.join(" UNION ALL ");
        let sql = format!("SELECT count(*) AS n FROM ({from}) t WHERE v {in_first}");
        assert_eq!(query(sql, "--param-file list.txt").await.ok(), format!("n\n{found}\n"));
    }

    shell.write("ids.txt", "1\n02\n3");
    let ids = format!("SELECT id FROM {} WHERE", F::CUSTOMERS);
    let sql = format!("{ids} id > {first} AND id {in_second} ORDER BY id");
    assert_eq!(query(sql, "--param 1 --param-file ids.txt").await.ok(), "id\n2\n3\n");
    let sql = format!("{ids} NOT (id {in_first}) AND id > {second}");
    assert_eq!(query(sql, "--param-file - --param 1 < ids.txt").await.ok(), "id\n4\n");
    shell.run("dq explain -f q.sql --param-file ids.txt --param 1").await.ok();
    for column in ["name", "id"] {
        let misplaced = query(format!("{ids} {column} = {first}"), "--param-file ids.txt").await;
        misplaced.ends_with(1, &format!("hint: write `column {in_first}`"));
    }
    let other_dialects = if in_first == "IN (?)" { "= ANY($1)" } else { "IN (?)" };
    let foreign = query(format!("{ids} id {other_dialects}"), "--param-file ids.txt").await;
    foreign.ends_with(1, &format!("hint: write {in_first}"));
    let empty = json!({ "sql": format!("{ids} id {in_first}"), "params": [[]] });
    shop.analyst.post("/v1/query", empty).await.error("bad_request");
}
