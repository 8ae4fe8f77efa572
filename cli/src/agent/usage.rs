//! Parses the command line, tolerating common mistakes, and reports a usage error in the same form
//! as any other error.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser, ValueEnum};
use dq_api::text::{nearest, shorten};
use dq_api::{Error, ErrorCode};
use dq_common::root_cause;

use super::args::{Cli, Command};
use super::format::Format;
use crate::output::{CommandError, finish};

const COMMANDS: [&str; 4] = ["query", "schema", "explain", "whoami"];
/// How much of a wrong argument an error quotes. The argument may be a whole statement.
const MAX_QUOTED_BYTES: usize = 40;

/// The command, or the exit status once help or an error has been printed.
pub fn parse(mut args: Vec<OsString>) -> Result<Command, ExitCode> {
    bring_command_forward(&mut args);
    mark_commented_sql(&mut args);
    let error = match Cli::try_parse_from(&args) {
        Ok(cli) => return Ok(cli.command),
        Err(error) => error,
    };
    Err(match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => {
            finish(write!(std::io::stdout(), "{}", error.render()).map_err(CommandError::from))
        }
        _ => finish(Err(usage_error(&error, &args).into())),
    })
}

/// `dq --source shop query …` means `dq query --source shop …`.
fn bring_command_forward(args: &mut [OsString]) {
    let mut at = 1;
    while let Some(arg) = args.get(at).and_then(|arg| arg.to_str()) {
        match arg.split_once('=') {
            None if matches!(arg, "--source" | "--role") => at += 2,
            Some(("--source" | "--role", _)) => at += 1,
            None if COMMANDS.contains(&arg) => return args[1..=at].rotate_right(1),
            _ => return,
        }
    }
}

/// SQL that starts with a `--` comment looks like an option, so this moves it to the end, after a
/// `--` separator.
fn mark_commented_sql(args: &mut Vec<OsString>) {
    let is_sql = |pair: &[OsString]| {
        let [before, arg] = pair else { return false };
        let Some(rest) = arg.to_str().and_then(|arg| arg.strip_prefix("--")) else { return false };
        rest.contains(char::is_whitespace)
            && before != "--param"
            && before != "--reason"
            && !rest.split_once('=').is_some_and(|(name, _)| is_option(name))
    };
    if !args.iter().any(|arg| arg == "--")
        && let Some(before) = args.windows(2).position(is_sql)
    {
        let sql = args.remove(before + 1);
        args.extend(["--".into(), sql]);
    }
}

fn is_option(name: &str) -> bool {
    let cli = Cli::command();
    let mut options = cli.get_subcommands().flat_map(clap::Command::get_arguments);
    options.any(|option| option.get_long() == Some(name))
}

/// Suggests the option that was meant. clap's own suggestions are too loose: it offers `--reason`
/// for `--json`.
fn nearest_option(given: &str, command: Option<&str>) -> Option<String> {
    let (name, cli) = (given.strip_prefix("--")?, Cli::command());
    if Format::from_str(name, true).is_ok() && command == Some("query") || name == "json" {
        return Some(format!("--format {name}"));
    }
    let options = cli.find_subcommand(command?)?.get_arguments().filter_map(clap::Arg::get_long);
    nearest(name, options).first().map(|option| format!("--{option}"))
}

fn usage_error(error: &clap::Error, args: &[OsString]) -> Error {
    let context = |kind| error.get(kind).map(ToString::to_string).filter(|text| !text.is_empty());
    let quoted = |kind| shorten(&context(kind).unwrap_or_default(), MAX_QUOTED_BYTES).into_owned();
    let command = COMMANDS.into_iter().find(|name| args.get(1).is_some_and(|arg| arg == *name));
    let help =
        format!("see `dq {}--help`", command.map_or(String::new(), |name| format!("{name} ")));
    let commands = "the commands are schema, query \"SQL\", explain and whoami; see `dq --help`";
    let (message, hint) = match error.kind() {
        ErrorKind::MissingSubcommand | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            ("no command was given".into(), commands.into())
        }
        ErrorKind::InvalidSubcommand => (
            format!("`{}` is not a command", quoted(ContextKind::InvalidSubcommand)),
            commands.into(),
        ),
        ErrorKind::UnknownArgument => {
            let given = quoted(ContextKind::InvalidArg);
            let hint =
                nearest_option(&given, command).map(|meant| format!("did you mean {meant}?"));
            (format!("unexpected argument `{given}`"), hint.unwrap_or(help))
        }
        ErrorKind::ValueValidation => {
            let (option, value) =
                (quoted(ContextKind::InvalidArg), quoted(ContextKind::InvalidValue));
            (format!("invalid value '{value}' for '{option}'"), root_cause(error))
        }
        _ => {
            let rendered = error.render().to_string();
            let first = rendered.lines().next().unwrap_or_default().trim_start_matches("error: ");
            let choices = context(ContextKind::ValidValue);
            (first.into(), choices.map_or(help, |choices| format!("use one of {choices}")))
        }
    };
    ErrorCode::BadRequest.because(message).with_hint(hint)
}
