//! `dq-proxy check`. It changes nothing, and continues after a fault so that one run reports them
//! all.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use dq_api::mapping::Effect;
use dq_api::text::escape_controls;
use futures_util::future::join_all;

use crate::config::{Config, Issuer, Password, Tls};
use crate::engines::masks::MaskedSource;
use crate::engines::{Finding, Severity, check_notes, check_role};
use crate::telemetry::Telemetry;
use crate::{audit, auth, store, web};

const PASSWORD_ENV_NOTE: &str = "`password_env` cannot change while the proxy runs: to change or \
    add a password without a restart, use `password_file`";

pub async fn run(config_file: &Path) -> anyhow::Result<()> {
    let config = Config::load(config_file)?;
    let (store, issuers, roles) = tokio::join!(
        check_store(&config),
        join_all(config.issuers.iter().map(check_issuer)),
        join_all(config.roles().map(|role| check_role(&config, role))),
    );
    let mut parts = vec![("store".to_owned(), store), ("access".to_owned(), check_access(&config))];
    parts.extend(config.tls.as_ref().map(|files| ("tls".to_owned(), check_tls(files))));
    parts.extend(check_telemetry().map(|fault| ("telemetry".to_owned(), vec![fault])));
    parts
        .extend(config.issuers.iter().map(|issuer| format!("issuer {}", issuer.name)).zip(issuers));
    parts.extend(config.roles().map(|role| role.to_string()).zip(roles));
    for (name, _) in config.sources.iter().filter(|(_, source)| source.reveal.is_some()) {
        // If a role's settings are wrong, that fault has been reported already.
        if let Ok(source) = MaskedSource::of(&config, name) {
            parts.push((format!("sources.{name}.reveal"), source.check_reveal().await));
        }
    }
    for (name, source) in config.sources.iter().filter(|(_, it)| it.notes_file.is_some()) {
        let findings = check_notes(&config, name, &source.notes).await;
        parts.push((format!("sources.{name}.notes"), findings));
    }
    for (part, findings) in &parts {
        report(&mut io::stdout(), part, findings)?;
    }
    if uses_password_env(&config) {
        writeln!(io::stdout(), "note     {PASSWORD_ENV_NOTE}")?;
    }
    match parts
        .iter()
        .flat_map(|(_, findings)| findings)
        .filter(|it| it.severity == Severity::Fault)
        .count()
    {
        0 => Ok(()),
        1 => anyhow::bail!("1 fault to fix"),
        faults => anyhow::bail!("{faults} faults to fix"),
    }
}

pub fn report(out: &mut impl Write, part: &str, findings: &[Finding]) -> io::Result<()> {
    if findings.is_empty() {
        writeln!(out, "ok       {part}")?;
    }
    for Finding { severity, problem, remedy } in findings {
        let label = if *severity == Severity::Fault { "FAULT" } else { "warning" };
        writeln!(out, "{label:8} {part}: {}", escape_controls(problem))?;
        writeln!(out, "         remedy: {}", escape_controls(remedy))?;
    }
    Ok(())
}

async fn check_store(config: &Config) -> Vec<Finding> {
    let read = async {
        let (store, _) = audit::open_chain(&config.store).await?;
        // Taking the write lock shows that the log can be written. The transaction is dropped, so
        // nothing is.
        store::with_timeout(async { store.connect().await?.begin().await }).await?;
        store::with_timeout(async { store.connect().await?.mappings().await }).await
    };
    let mappings = match read.await {
        Ok(found) => found.mappings,
        Err(cause) => {
            return vec![Finding::fault(
                store::describe(&cause),
                "see [store] in the configuration",
            )];
        }
    };
    let orphans = mappings.iter().filter_map(|mapping| {
        let Effect::Grant { source, role, .. } = &mapping.effect else { return None };
        let known = config.issuer(&mapping.who.issuer).and(config.role(source, role)).is_some();
        let problem = format!(
            "the mapping of {} to {source}/{role} names what is not configured",
            mapping.who
        );
        (!known).then(|| {
            Finding::warning(problem, "remove it, or it grants again if that name returns")
        })
    });
    orphans.chain(check_permissions(&config.store.signing_key_file)).collect()
}

fn uses_password_env(config: &Config) -> bool {
    let passwords = config.roles().map(|named| &named.role.password);
    passwords.chain([&config.store.password]).any(|it| matches!(it, Some(Password::Env(_))))
}

fn check_tls(files: &Tls) -> Vec<Finding> {
    let fault = |cause| Finding::fault(format!("{cause:#}"), "see [tls] in the configuration");
    Vec::from_iter(web::tls::acceptor(files).err().map(fault))
}

fn check_telemetry() -> Option<Finding> {
    let cause = Telemetry::check_environment().err()?;
    Some(Finding::fault(format!("{cause:#}"), "fix or unset that `OTEL_*` variable"))
}

fn check_access(config: &Config) -> Vec<Finding> {
    let lists = [
        (
            config.issuers.is_empty(),
            "there is no issuer, so nobody can sign in",
            "add [[issuers]], or run `dq-proxy init --local`",
        ),
        (config.sources.is_empty(), "there is no source", "add a [sources.NAME] table"),
        (
            config.access.admins.is_empty(),
            "nobody can change the mappings",
            "list `admins` under [access]",
        ),
        (
            config.access.auditors.is_empty(),
            "nobody can read the log",
            "list `auditors` under [access]",
        ),
    ];
    lists
        .into_iter()
        .filter(|(empty, ..)| *empty)
        .map(|(_, problem, remedy)| Finding::warning(problem, remedy))
        .collect()
}

async fn check_issuer(issuer: &Issuer) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Err(cause) = auth::try_keys(issuer).await {
        let remedy = "check the issuer's URL or key file, and that this machine can reach it";
        findings.push(Finding::fault(format!("cannot get its keys: {cause:#}"), remedy));
    }
    if let Err(cause) = issuer.login_clients() {
        findings.push(Finding::fault(format!("{cause:#}"), "put the client's secret in that file"));
    }
    for (key, login) in issuer.manage_logins() {
        if issuer.is_query_client(&login.client_id) {
            findings.push(Finding::fault(
                format!("`{key}` has the same client as `login`, so dq refuses its manage tokens"),
                format!("register another client at the provider, and use it for `{key}`"),
            ));
        }
    }
    if let Some(key_file) = &issuer.signing_key_file {
        let problem = format!("whoever can read {} can sign in as anyone", key_file.display());
        findings.push(Finding::warning(
            problem,
            "remove this issuer once you have an identity provider",
        ));
        findings.extend(check_permissions(key_file));
    }
    findings
}

fn check_permissions(key_file: &Path) -> Option<Finding> {
    const OTHERS_MAY_READ: u32 = 0o004;
    let file = key_file.display();
    (key_file.metadata().ok()?.permissions().mode() & OTHERS_MAY_READ != 0).then(|| {
        Finding::warning(format!("every user can read {file}"), format!("chmod 600 {file}"))
    })
}
