//! The commands that the demo leaves the user with. Each line works alone, as pasted.

use std::io::{self, Write};
use std::path::Path;

use super::stage::{ADMIN, ANALYST, FINANCE, Stage};

pub fn print(
    stage: &Stage,
    url: &str,
    console: &str,
    example: &str,
    out: &mut impl Write,
) -> io::Result<()> {
    let token = |login| quote_path(&stage.token_file(login));
    let dq = |login, rest: &str| {
        format!("DQ_URL={url} DQ_TOKEN_FILE={} {} {rest}", token(login), program("dq"))
    };
    let mut commands =
        vec![dq(ANALYST, "schema"), dq(ANALYST, &format!("query {}", quote(example)))];
    if stage.is_sample {
        commands.push(dq(FINANCE, "whoami"));
    }
    commands.push(format!(
        "DQ_URL={url} DQ_MANAGE_TOKEN=$(cat {}) {} audit list",
        token(ADMIN),
        program("dqctl")
    ));
    writeln!(out, "\n# Try these in another terminal.")?;
    commands.iter().try_for_each(|command| writeln!(out, "{command}"))?;
    writeln!(
        out,
        "\n# This link opens the console, signed in as an admin and auditor.\n{console}"
    )?;
    writeln!(out, "\nStill serving. Ctrl-C stops the demo.")
}

/// `cargo run` builds only the program that it runs, so in a checkout cargo must build the others.
fn program(name: &str) -> String {
    let beside_this = std::env::current_exe().ok().map(|this| this.with_file_name(name));
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("Cargo.toml");
    match beside_this.filter(|program| program.is_file()) {
        Some(program) => quote_path(&program),
        None if manifest.is_file() => {
            format!("cargo run -q --manifest-path {} --bin {name} --", quote_path(&manifest))
        }
        None => name.to_owned(),
    }
}

fn quote_path(path: &Path) -> String {
    quote(&path.to_string_lossy())
}

fn quote(word: &str) -> String {
    shlex::try_quote(&dq_api::text::escape_controls(word)).unwrap_or_default().into_owned()
}
