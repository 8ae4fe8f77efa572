//! Every way of reaching a server and proving who dq is.

use crate::support::app::Setup;
use crate::support::authority::{authority, issue};
use crate::support::mysql::Throwaway;

/// A URL, an account, and what comes of them: the kind of connection, or what `check` says.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str)] = &[
    ("localhost:PORT?sslmode=disable", "either", "plain"),
    ("localhost:PORT?sslmode=disable", "encrypted", "REQUIRE clause"),
    ("localhost:PORT", "encrypted", "tls"),
    ("localhost:PORT?ssl-mode=REQUIRED", "either", "tls"),
    ("localhost:PORT?sslrootcert=other.pem", "either", "UnknownIssuer"),
    ("127.0.0.1:PORT?sslmode=verify-ca&sslrootcert=ca.pem", "either", "tls"),
    ("localhost:PORT?ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem", "either", "tls"),
    ("127.0.0.1:PORT?sslmode=verify-full&sslrootcert=ca.pem", "either", "not valid for name"),
    ("localhost:PORT?sslmode=verify-full", "either", "UnknownIssuer"),
    ("localhost:PORT?sslmode=verify-full&sslrootcert=ca.pem&sslcert=dq.pem&sslkey=dq.key", "certified", "tls"),
    ("localhost:PORT?sslmode=require", "certified", "REQUIRE clause"),
    ("localhost:PORT/nowhere", "either", "the database's name"),
    ("?socket=SOCKET&sslmode=require", "either", "plain"),
    // The same server, under an address that is not known to be this machine's.
    ("0.0.0.0:PORT?sslmode=disable", "either", "has no TLS"),
    ("0.0.0.0:PORT?sslmode=require", "either", "is not verified"),
];

/// Writes NAME.pem and NAME.key for each name, and the certificate of their authority.
fn certify(setup: &Setup, authority_name: &str, names: &[&str]) {
    let root = authority(authority_name);
    setup.write(&format!("{authority_name}.pem"), root.pem());
    for name in names {
        let (certificate, key) = issue(&root, name);
        setup.write(&format!("{name}.pem"), certificate);
        setup.write(&format!("{name}.key"), key);
    }
}

#[tokio::test]
#[ignore = "needs MariaDB's server programs"]
async fn each_url_connects_as_it_asks_or_check_says_why_not() {
    let mut setup = Setup::new();
    certify(&setup, "ca", &["localhost", "dq"]);
    certify(&setup, "other", &[]);
    let files = [("ca", "ca.pem"), ("cert", "localhost.pem"), ("key", "localhost.key")];
    let options = files.map(|(it, file)| format!("--ssl-{it}={}", setup.path(file).display()));
    let [ca, certificate, key] = &options;
    let mut throwaway = Throwaway::start(&[ca, certificate, key]);
    let server = throwaway.server().with_shop().await;
    for (account, needs) in [("either", "NONE"), ("encrypted", "SSL"), ("certified", "X509")] {
        let create =
            format!("CREATE USER {account} IDENTIFIED BY '{account} pässword' REQUIRE {needs}");
        server.execute(&format!("{create}; GRANT SELECT ON shop.* TO {account}")).await;
    }
    let port = server.0.port().unwrap().to_string();
    for (index, (url, account, _)) in CASES.iter().enumerate() {
        let url =
            url.replace("PORT", &port).replace("SOCKET", throwaway.socket().to_str().unwrap());
        setup = setup.source(&format!("s{index}"), &format!("mysql://{url}"));
        setup = setup.role(&format!("s{index}"), (account, &format!("{account} pässword")));
    }
    let setup = setup.init().await;
    let cipher = match server.is_mariadb().await {
        true => "SELECT variable_value FROM information_schema.session_status",
        false => "SELECT variable_value FROM performance_schema.session_status",
    };
    let cipher = format!("{cipher} WHERE variable_name = 'Ssl_cipher'");
    for (index, (url, account, expected)) in CASES.iter().enumerate() {
        if let "plain" | "tls" = *expected {
            let rows = setup.past_the_guard(&format!("s{index}"), account).run(&cipher).await;
            let is_plain = rows.expect(url)[0][0].as_deref() == Some("");
            assert_eq!(is_plain, *expected == "plain", "{url}");
        }
    }
    let report = setup.proxy(&["check"]).await.stdout;
    for (index, (url, _, expected)) in CASES.iter().enumerate() {
        let finding = report.split_once(&format!("s{index}.roles")).unwrap().1.lines().take(2);
        let is_told = finding.collect::<String>().contains(expected);
        assert!(is_told || ["plain", "tls"].contains(expected), "{url}: {report}");
    }

    // Whoever asks for TLS, or names a CA, never gets a connection without it.
    throwaway.restart(if server.is_mariadb().await {
        &["--skip-ssl"]
    } else {
        &["--tls-version="]
    });
    let report = setup.proxy(&["check"]).await.stdout;
    let asking = CASES.iter().filter(|(url, ..)| url.contains("PORT?") && !url.contains("disable"));
    assert_eq!(report.matches("does not offer it").count(), asking.count(), "{report}");
}
