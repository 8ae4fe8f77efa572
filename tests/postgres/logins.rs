//! Every way of reaching a server and proving who dq is.

use crate::support::app::Setup;
use crate::support::authority::{authority, issue};
use crate::support::postgres::{ANALYST, Cluster, free_port};
use crate::support::process;

const RULES: &str = "
    hostssl all encrypted 127.0.0.1/32 scram-sha-256
    hostnossl all plain 127.0.0.1/32 scram-sha-256
    host all either 127.0.0.1/32 scram-sha-256
    host all hashed 127.0.0.1/32 md5
    host all bare 127.0.0.1/32 password
    hostssl all certified 127.0.0.1/32 cert map=dq
    local all either scram-sha-256";

/// A URL, with HOST for `localhost` and its port; a role; and what comes of them.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str)] = &[
    ("HOST/DB?sslmode=disable", "either", "plain"),
    ("HOST/DB?sslmode=disable", "encrypted", "no pg_hba.conf entry"),
    ("HOST/DB?sslmode=allow", "either", "plain"),
    ("HOST/DB?sslmode=allow", "encrypted", "tls"),
    ("HOST/DB", "either", "tls"),
    ("HOST/DB?sslmode=prefer", "plain", "plain"),
    ("HOST/DB?sslmode=require", "either", "tls"),
    ("HOST/DB?sslmode=require", "plain", "no pg_hba.conf entry"),
    ("HOST/DB?sslmode=require&sslrootcert=other.pem", "either", "UnknownIssuer"),
    ("127.0.0.1:PORT/DB?sslmode=verify-ca&sslrootcert=ca.pem", "either", "tls"),
    ("HOST/DB?sslmode=verify-ca&sslrootcert=other.pem", "either", "UnknownIssuer"),
    ("HOST/DB?sslmode=verify-full&sslrootcert=ca.pem", "either", "tls"),
    ("127.0.0.1:PORT/DB?sslmode=verify-full&sslrootcert=ca.pem", "either", "not valid for name"),
    ("HOST/DB?sslmode=verify-full", "either", "UnknownIssuer"),
    ("HOST/DB?sslcert=client.pem&sslkey=client.key", "certified", "tls"),
    ("HOST/DB?sslmode=require", "certified", "requires a valid client certificate"),
    ("HOST/DB?channel_binding=require", "either", "tls"),
    ("HOST/DB?channel_binding=disable", "either", "tls"),
    ("HOST/DB?channel_binding=require&sslmode=disable", "either", "channel_binding=require"),
    ("HOST/DB?channel_binding=require", "bare", "channel_binding=require"),
    ("HOST/DB?sslmode=disable", "hashed", "plain"),
    ("HOST/DB", "bare", "tls"),
    ("/DB?host=FOLDER&port=PORT&sslmode=require", "either", "plain"),
    ("127.0.0.1:CLOSED,HOST/DB?target_session_attrs=prefer-standby", "either", "tls"),
    ("HOST,127.0.0.1:CLOSED/DB?target_session_attrs=standby", "either", "target_session_attrs"),
];

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn each_url_connects_as_libpq_would_or_check_says_why_not() {
    let (cluster, ca) = (Cluster::start(), authority("ca"));
    let database = cluster.server().empty_database().await;
    for role in ["encrypted", "plain", "either", "hashed", "bare", "certified"] {
        let method = if role == "hashed" { "md5" } else { "scram-sha-256" };
        let create = format!("CREATE ROLE {role} LOGIN PASSWORD '{role} pässword'");
        database.execute(&format!("SET password_encryption = '{method}'; {create}")).await;
    }
    let client = issue(&ca, "dq");
    cluster.write("data/pg_ident.conf", "dq dq certified\n");
    cluster.serve_tls(&ca, RULES);

    let mut setup = Setup::new();
    setup.write("ca.pem", format!("\u{feff}{}", ca.pem().replace('\n', "\r\n")));
    setup.write("other.pem", authority("other").pem());
    setup.write("client.pem", client.0);
    setup.write("client.key", client.1);
    for (index, (url, role, _)) in CASES.iter().enumerate() {
        let url = url.replace("HOST", "localhost:PORT").replace("DB", &database.name);
        let url = url.replace("PORT", &cluster.server().port.to_string());
        let url = url.replace("CLOSED", &free_port().to_string());
        let url = url.replace("FOLDER", cluster.folder().to_str().unwrap());
        let source = format!("s{index}");
        setup = setup.source(&source, &format!("postgres://{url}"));
        setup = setup.role(&source, (role, &format!("{role} pässword")));
    }
    let app = setup.start().await;
    let check = app.proxy(&["check"]).await.stdout;

    let link = "SELECT CASE WHEN ssl THEN 'tls' ELSE 'plain' END FROM pg_stat_ssl
        WHERE pid = pg_backend_pid()";
    for (index, (url, role, expected)) in CASES.iter().enumerate() {
        let reply = app.agent(&format!("s{index}"), role).query(link).await;
        if ["tls", "plain"].contains(expected) {
            assert_eq!(reply.rows()[0][0], *expected, "{url} as {role}");
            continue;
        }
        reply.error("unavailable");
        assert!(!reply.text.contains("127.0.0.1") && !reply.text.contains("localhost"));
        let fault = check.lines().find(|line| line.contains(&format!("sources.s{index}.")));
        assert!(fault.unwrap().contains(expected), "{url} as {role}: {fault:?}");
    }
    assert!(!(app.daemon.output() + &check).contains("pässword"));

    // Whoever stands in the middle can claim that the server has no TLS.
    cluster.configure("ssl = off", RULES);
    cluster.restart();
    for (index, (url, role, _)) in CASES.iter().enumerate().filter(|(_, case)| case.1 == "either") {
        let insists = url.contains("sslmode=verify") || url.contains("=require");
        if insists && !url.contains("FOLDER") {
            app.agent(&format!("s{index}"), role).query(link).await.error("unavailable");
        }
    }
}

/// OpenSSL 3.2 and later make a version 1 certificate only when asked to.
const MAKE_VERSION_1: &str = "
    openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout v1.key \\
        -subj /CN=localhost -out v1.csr
    openssl req -in v1.csr -key v1.key -x509v1 -out v1.pem ||
        openssl x509 -req -in v1.csr -signkey v1.key -out v1.pem";

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs and openssl"]
async fn a_version_1_certificate_encrypts_and_check_says_why_it_cannot_be_verified() {
    let (cluster, setup) = (Cluster::start(), Setup::new());
    let (shop, store) =
        (cluster.server().shop_database().await, cluster.server().empty_database().await);
    let mut shell = process::command("sh", setup.folder());
    shell.args(["-ec", MAKE_VERSION_1]);
    assert_eq!(process::run(shell).await.status, 0);
    for (made, served) in [("v1.pem", "data/server.crt"), ("v1.key", "data/server.key")] {
        cluster.write(served, &std::fs::read_to_string(setup.path(made)).unwrap());
    }
    cluster.configure("ssl = on", "hostssl all all 127.0.0.1/32 scram-sha-256");
    cluster.restart();
    let verified = "?sslmode=verify-full&sslrootcert=v1.pem";
    let setup =
        setup.source("shop", &format!("{}?sslmode=require", shop.url())).role("shop", ANALYST);
    let app =
        setup.source("strict", &(shop.url() + verified)).role("strict", ANALYST).start().await;
    app.analyst().query("SELECT 1").await.ok();
    let output = app.proxy(&["check"]).await.stdout;
    assert!(output.contains("X.509 version 1") && output.contains("-extfile"), "{output}");

    let setup = app.setup.clone().store_in(&store, &(store.url() + verified));
    setup.write_config();
    let ran = setup.proxy(&["init"]).await;
    assert!(ran.stderr.contains("X.509 version 1"), "{ran}");
}
