//! `dq-proxy manuals`: man pages and shell completions, from the same source as `--help`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Command;
use clap_complete::{Generator, Shell};
use roff::{Roff, roman};

const SHELLS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions"),
    (Shell::Zsh, "zsh/vendor-completions"),
    (Shell::Fish, "fish/vendor_completions.d"),
];
const HELP_WIDTH: usize = 72;

/// Builds the command lines of the two clients. The binary supplies these functions, so that this
/// crate need not know the clients' commands.
pub struct ClientCommands {
    pub dq: fn() -> Command,
    pub dqctl: fn() -> Command,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A `share` folder, such as ~/.local/share
    folder: PathBuf,
}

pub fn run(
    proxy: Command,
    clients: ClientCommands,
    Arguments { folder }: &Arguments,
) -> anyhow::Result<()> {
    let programs = [
        ((clients.dq)(), "read SQL databases through a read-only, logged proxy"),
        ((clients.dqctl)(), "sign in to dq, relay an agent's queries, administer and audit"),
        (proxy, "a read-only SQL proxy for AI agents"),
    ];
    for (mut program, purpose) in programs {
        let name = program.get_name().to_owned();
        for (shell, place) in SHELLS {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut program, &name, &mut script);
            write(&folder.join(place), &shell.file_name(&name), script)?;
        }
        write(&folder.join("man/man1"), &format!("{name}.1"), man_page(&program, purpose))?;
    }
    Ok(())
}

fn man_page(program: &Command, purpose: &str) -> String {
    let (name, mut page) = (program.get_name(), Roff::new());
    let release = concat!("dq ", env!("CARGO_PKG_VERSION"));
    page.control("TH", [&name.to_uppercase(), "1", "\"\"", release]);
    page.control("SH", ["NAME"]).text([roman(format!("{name} - {purpose}"))]);
    add_help(&mut page, program, "DESCRIPTION");
    page.render()
}

fn add_help(page: &mut Roff, command: &Command, heading: &str) {
    let anywhere = command.clone().mut_args(|option| option.hide_env_values(true));
    let help = anywhere.term_width(HELP_WIDTH).render_help().to_string();
    page.control("SH", [heading]).control("nf", []);
    for line in help.lines() {
        page.text([roman(line)]);
    }
    page.control("fi", []);
    for inner in command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help")
    {
        add_help(page, inner, inner.get_bin_name().unwrap_or(inner.get_name()));
    }
}

fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let file = folder.join(name);
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&file, contents));
    written.with_context(|| format!("cannot write {}", file.display()))
}
