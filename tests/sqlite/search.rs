//! Full-text search and REGEXP, for a role with a list of tables.

use serde_json::json;

use crate::support::app::Setup;

const POSTS: &str = "
    CREATE TABLE posts (id INTEGER PRIMARY KEY, title, body, draft);
    INSERT INTO posts VALUES (1, 'apples', 'red fruit', 'unsaid'), (2, 'pears', 'green fruit', '');
    CREATE VIRTUAL TABLE four USING fts4(content=posts, title, body);
    CREATE VIRTUAL TABLE five USING fts5(title, body, content='posts', content_rowid='id');
    CREATE VIRTUAL TABLE whole USING fts4(content=\"posts\");
    INSERT INTO four (four) VALUES ('rebuild');
    INSERT INTO five (five) VALUES ('rebuild');
    INSERT INTO whole (whole) VALUES ('rebuild');
    CREATE VIEW titles_four AS SELECT title FROM four;
    CREATE VIEW titles_five AS SELECT title FROM five";
const ROLES: &str = r#"
    [sources.blog.roles.searcher]
    tables = ["four", "five", "whole"]
    [sources.blog.roles.titles]
    tables = ["titles_four", "titles_five"]
    [sources.blog.roles.public]
    tables = ["*"]
    hidden_columns = ["posts.draft"]"#;

#[tokio::test]
async fn an_index_of_another_table_can_be_searched_and_that_table_stays_closed() {
    let setup = Setup::new().sqlite_file("blog.db", POSTS).source("blog", "sqlite:blog.db");
    let app = setup.config(ROLES).start().await;
    let [searcher, titles, public] =
        ["searcher", "titles", "public"].map(|it| app.agent("blog", it));
    for (sql, answer) in [
        ("SELECT title FROM four WHERE four MATCH 'red'", "apples"),
        ("SELECT snippet(four, '[', ']') FROM four WHERE body MATCH 'gre*'", "[green] fruit"),
        ("SELECT title FROM five WHERE five MATCH 'red' ORDER BY rank", "apples"),
        ("SELECT highlight(five, 1, '[', ']') FROM five('green')", "[green] fruit"),
        ("SELECT docid FROM whole WHERE whole MATCH 'pears'", "2"),
    ] {
        assert_eq!(searcher.query(sql).await.rows(), json!([[answer]]), "{sql}");
    }
    for table in
        ["posts", "whole, posts", "four, four_segdir", "five JOIN main.posts USING (title)"]
    {
        searcher.query(&format!("SELECT 1 FROM {table}")).await.error("permission_denied");
    }

    public.query("SELECT title FROM four WHERE four MATCH 'red'").await.ok();
    public
        .query("SELECT docid FROM whole WHERE whole MATCH 'unsaid'")
        .await
        .error("permission_denied");

    let search = |view| format!("SELECT title FROM {view} WHERE title MATCH 'pears OR body:red'");
    assert_eq!(titles.query(&search("titles_five")).await.rows(), json!([["pears"]]));
    // FTS4 would search `body`, which the view leaves out.
    let error = titles.query(&search("titles_four")).await.error("query_error");
    assert!(error.hint.is_some_and(|hint| hint.contains("not a view")));
}

#[tokio::test]
async fn regexp_matches_anywhere_in_the_text() {
    let app = Setup::new().sqlite_shop().start().await;
    let names = "SELECT id FROM customers WHERE name REGEXP '(?i)^a|\\wÉ\\s' AND id NOT REGEXP 2";
    assert_eq!(app.analyst().query(names).await.rows(), json!([["1"], ["3"]]));
    let edges = "SELECT NULL REGEXP 'a', 'a' REGEXP NULL, 1.5 REGEXP '^1\\.5$', x'ff61' REGEXP 'a'";
    assert_eq!(app.analyst().query(edges).await.rows(), json!([[null, null, "1", "1"]]));
    for (pattern, cause) in [("(", "unclosed group"), ("(a{1000}){1000}", "size limit")] {
        let reply = app.analyst().query(&format!("SELECT 'a' REGEXP '{pattern}'")).await;
        assert!(reply.error("query_error").message.contains(cause), "{}", reply.text);
    }
}
