//! `--param` and `--param-file`, which fill the placeholders in the order in which they are given.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, Command, FromArgMatches};
use dq_api::limits::{MAX_LIST_VALUES, MAX_REQUEST_BYTES};
use dq_api::query::Param;
use dq_api::text::shorten;
use dq_api::{Error, ErrorCode};

use super::input;
use crate::output::notice;

const MAX_QUOTED_BYTES: usize = 40;
pub const SPLIT_HINT: &str = "split the file, and run the query for each part";

pub struct Params(Vec<Given>);

enum Given {
    Value(String),
    File(PathBuf),
}

#[derive(Args)]
struct Options {
    /// The next placeholder's value: $1, $2 in PostgreSQL, ? in others
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    param: Vec<String>,
    /// Its list, one value a line: = ANY($1) in PostgreSQL, IN (?) in others
    #[arg(long, value_name = "FILE")]
    param_file: Vec<PathBuf>,
}

impl Params {
    pub fn read(self) -> Result<Vec<Param>, Error> {
        let read = |given| match given {
            Given::Value(text) => Ok(Param::from(text)),
            Given::File(path) => read_list(&path).map(Param::List),
        };
        self.0.into_iter().map(read).collect()
    }
}

/// Each line is a value exactly as it stands. Blank lines are skipped.
fn read_list(path: &Path) -> Result<Vec<String>, Error> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
    let too_large = |limit: String| {
        ErrorCode::TooLarge.because(format!("{name} has over {limit}")).with_hint(SPLIT_HINT)
    };
    let text = match is_stdin {
        true => input::read_text(&name, Ok(io::stdin()), MAX_REQUEST_BYTES)?,
        false => input::read_text(&name, File::open(path), MAX_REQUEST_BYTES)?,
    };
    let text = text.ok_or_else(|| too_large(format!("{} MiB", MAX_REQUEST_BYTES >> 20)))?;
    // Files that were joined with `cat` have a byte order mark at the start of each part.
    let lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches('\u{FEFF}'));
    let values: Vec<_> = lines.filter(|line| !line.trim().is_empty()).collect();
    if values.is_empty() {
        return Err(ErrorCode::BadRequest.because(format!("{name} has no values")));
    }
    if values.len() > MAX_LIST_VALUES {
        return Err(too_large(format!("{MAX_LIST_VALUES} values")));
    }
    if let Some((value, doubt)) = likely_mistake(&values) {
        notice(&format!("{name}: `{}` is sent {doubt}", shorten(value, MAX_QUOTED_BYTES)));
    }
    Ok(values.into_iter().map(String::from).collect())
}

/// A sign that the file is not one bare value a line. Such a value would match no row, and give no
/// error.
fn likely_mistake<'a>(values: &[&'a str]) -> Option<(&'a str, &'static str)> {
    let (first, rest) = values.split_first()?;
    let is_quoted = |it: &&str| it.starts_with(['"', '\'']) && it.ends_with(['"', '\'']);
    let has_digit = |it: &&str| it.contains(|character: char| character.is_ascii_digit());
    // A header and the last item of a list can differ from the other lines.
    let most = |test: &dyn Fn(&&str) -> bool| {
        values.iter().copied().find(test).filter(|_| {
            let others = values.iter().filter(|it| !test(it)).count();
            others <= usize::from(values.len() > 2)
        })
    };
    if let Some(value) = most(&|it| it.contains([',', ';', '\t'])) {
        Some((value, "as one value; give one column, with one value a line"))
    } else if let Some(value) = most(&is_quoted) {
        Some((value, "with its quotes"))
    } else if !has_digit(first) && !rest.is_empty() && rest.iter().all(has_digit) {
        Some((first, "as a value; if it is a header, remove it"))
    } else {
        values.iter().find(|it| it.trim() != **it).map(|it| (*it, "with its spaces"))
    }
}

/// clap's derived code would lose the order between the two options.
impl FromArgMatches for Params {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let Options { param, param_file } = Options::from_arg_matches(matches)?;
        let positions = |option| matches.indices_of(option).into_iter().flatten();
        let values = positions("param").zip(param.into_iter().map(Given::Value));
        let files = positions("param_file").zip(param_file.into_iter().map(Given::File));
        let mut all: Vec<_> = values.chain(files).collect();
        all.sort_by_key(|(position, _)| *position);
        Ok(Self(all.into_iter().map(|(_, given)| given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|params| *self = params)
    }
}

impl Args for Params {
    fn augment_args(command: Command) -> Command {
        Options::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Options::augment_args_for_update(command)
    }
}
