//! Poolers and servers that speak PostgreSQL's protocol but behave differently, as stand-ins.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::support::app::Setup;
use crate::support::postgres::{ANALYST, Database};

/// The message after which a pooler drops the rest of its reply to a caller's query.
#[derive(Clone, Copy)]
enum DropsAfter {
    /// Older releases of Supavisor do this.
    FirstIdleReady,
    /// The whole clean-up goes unanswered.
    FirstReady,
}

/// Starts a pooler that lives as long as the test, and gives the database's URL through it.
async fn lossy_pooler(database: &Database, fault: DropsAfter) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, server) = (listener.local_addr().unwrap(), database.server.clone());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect((&*server.host, server.port)).await.unwrap();
            tokio::spawn(carry(client, server, fault));
        }
    });
    format!("postgres://{address}/{}?sslmode=disable&pgbouncer=true", database.name)
}

async fn carry(mut client: TcpStream, mut server: TcpStream, fault: DropsAfter) -> io::Result<()> {
    client.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (from_server, mut to_server)) =
        (client.split(), server.split());
    let (is_query, is_dropping) = (AtomicBool::new(false), AtomicBool::new(false));
    let requests = async {
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = from_client.read(&mut buffer).await? {
            is_query.store(String::from_utf8_lossy(&buffer[..count]).contains("dq query="), SeqCst);
            is_dropping.store(false, SeqCst);
            to_server.write_all(&buffer[..count]).await?;
        }
        Ok(())
    };
    let replies = async {
        let mut from_server = BufReader::new(from_server);
        while let Ok(tag) = from_server.read_u8().await {
            let length = from_server.read_u32().await?;
            let mut body = vec![0; length as usize - 4];
            from_server.read_exact(&mut body).await?;
            if tag == b'K' {
                // Like every pooler, it names a process of its own invention.
                body[0] ^= 0x40;
            }
            if !is_dropping.load(SeqCst) {
                let is_last =
                    tag == b'Z' && (body == b"I" || matches!(fault, DropsAfter::FirstReady));
                is_dropping.store(is_last && is_query.load(SeqCst), SeqCst);
                to_client.write_all(&[&[tag], &length.to_be_bytes()[..], &body].concat()).await?;
            }
        }
        Ok(())
    };
    tokio::select! { end = requests => end, end = replies => end }
}

#[tokio::test]
async fn a_result_is_not_lost_to_a_pooler_that_drops_the_end_of_a_reply() {
    let database = Database::shop().await;
    for (fault, rounds) in [(DropsAfter::FirstIdleReady, 50), (DropsAfter::FirstReady, 2)] {
        let url = lossy_pooler(&database, fault).await;
        let app = Setup::new().source("shop", &url).role("shop", ANALYST).start().await;
        for round in 0..rounds {
            let reply = app.analyst().query(&format!("SELECT {round}")).await;
            assert_eq!(reply.rows(), json!([[round.to_string()]]));
            app.analyst().query("SELECT 1 / 0").await.error("query_error");
        }
    }
}

#[tokio::test]
async fn check_names_the_statement_that_a_server_cannot_run() {
    for (function, statement) in [
        ("pg_is_in_recovery", "`SELECT pg_is_in_recovery(),`"),
        ("set_config", "`SELECT pg_catalog.set_config("),
        ("json_strip_nulls", "The tables that the role may read`"),
    ] {
        let database = Database::shop().await;
        database.execute(&format!("ALTER FUNCTION pg_catalog.{function} RENAME TO gone")).await;
        let app = Setup::new().source("shop", &database.url()).role("shop", ANALYST).start().await;
        let hint = app.analyst().get("/v1/schema").await.error("unavailable").hint.unwrap();
        assert!(hint.starts_with("do not retry") && hint.contains("dq-proxy check"), "{hint}");
        let ran = app.proxy(&["check"]).await;
        let named = [statement, function, "PostgreSQL 12"].map(|it| ran.stdout.contains(it));
        assert_eq!((ran.status, named), (1, [true; 3]), "{ran}");
    }
}

#[tokio::test]
async fn a_providers_url_options_are_honoured_or_ignored() {
    let database = Database::shop().await;
    let options = [
        "search_path=hr,shop",
        "schema=shop&pgbouncer=true&connection_limit=1",
        "currentSchema=shop&keepalives=1",
    ];
    let mut setup = Setup::new();
    for (index, options) in options.iter().enumerate() {
        let (source, url) = (format!("s{index}"), format!("{}?{options}", database.url()));
        setup = setup.source(&source, &url).role(&source, ANALYST);
    }
    let app = setup.start().await;
    for index in 0..options.len() {
        let agent = app.agent(&format!("s{index}"), "analyst");
        assert_eq!(agent.query("SELECT count(*) FROM orders").await.rows(), json!([["5"]]));
        assert_eq!(super::listing::names(&agent, "?table=orders").await, ["orders"]);
    }
}
