//! Prints the commands that the user can try after the tour. Each line works on its own when
//! pasted.

use std::io::{self, Write};
use std::path::Path;

use super::files::{ADMIN, ANALYST, DemoFiles, FINANCE};

pub fn print(
    files: &DemoFiles,
    url: &str,
    console: &str,
    example: &str,
    out: &mut impl Write,
) -> io::Result<()> {
    let token = |login| quote_path(&files.token_file(login));
    let dq = |login, rest: &str| {
        format!("DQ_URL={url} DQ_TOKEN_FILE={} {} {rest}", token(login), program("dq"))
    };
    let mut commands =
        vec![dq(ANALYST, "schema"), dq(ANALYST, &format!("query {}", quote(example)))];
    if files.is_sample {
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
        "\n# This link opens the console, signed in as an admin, auditor and revealer.\n{console}"
    )?;
    writeln!(out, "\nStill serving. Ctrl-C stops the demo.")
}

/// The command that runs the program `name`. `cargo run` builds only the program that it runs, so
/// in a checkout the others may have to be run through cargo too.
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
