//! Markdown, with GitHub's tables. A value is shown as it is, and never becomes markup.

use dq_api::text::escape_controls;

use super::{Format, Rewriter, scan};

pub fn has_markup(text: &str) -> bool {
    let starts_block = |line: &str| {
        let after_number = line.trim_start_matches(|it: char| it.is_ascii_digit());
        ["# ", "## ", "### ", "> ", "- ", "* ", "|", "~~~"].iter().any(|it| line.starts_with(it))
            || (after_number.len() < line.len() && after_number.starts_with(". "))
            || is_table_rule(line)
    };
    let is_emphasised = |at: usize| text[..at].ends_with(['*', '_']);
    ["**", "`", "](", "\\_"].iter().any(|it| text.contains(it))
        || text.lines().map(str::trim_start).any(starts_block)
        || scan::pseudonyms(text).any(|(place, _)| is_emphasised(place.start))
}

pub fn rewrite(rewriter: &mut Rewriter<'_, '_>, text: &str) -> String {
    let (mut out, mut in_table) = (String::with_capacity(text.len()), false);
    let mut lines = text.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let Some(fence) = fence(line) else {
            in_table = !line.trim().is_empty()
                && (in_table || lines.peek().is_some_and(|next| is_table_rule(next)));
            out += &inline(rewriter, line, in_table || line.trim_start().starts_with('|'));
            continue;
        };
        let is_code = |line: &&str| !line.trim().starts_with(fence) || !label(line).is_empty();
        let code: String = std::iter::from_fn(|| lines.next_if(is_code)).collect();
        let format = Format::named(label(line)).unwrap_or_else(|| Format::of_text(&code));
        let new =
            rewriter.rewrite(&code, if format == Format::Markdown { Format::Text } else { format });
        // The fence grows if a value would otherwise end the block.
        let longest = longest_run(&new, fence);
        let grows = new != code && longest >= fence.len();
        let longer = fence[..1].repeat(if grows { longest + 1 } else { fence.len() });
        let end = lines.next().unwrap_or_default();
        out.extend([line.replacen(fence, &longer, 1), new, end.replacen(fence, &longer, 1)]);
    }
    out
}

/// The backticks or tildes with which `line` opens a block of code.
fn fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let rest = line.trim_start_matches(line.chars().next().filter(|it| "`~".contains(*it))?);
    Some(&line[..line.len() - rest.len()]).filter(|it| it.len() >= 3 && !rest.contains('`'))
}

fn label(fence_line: &str) -> &str {
    fence_line.trim().trim_start_matches(['`', '~']).trim()
}

fn is_table_rule(line: &str) -> bool {
    line.contains('|') && line.contains('-') && line.trim().chars().all(|it| "|-: ".contains(it))
}

/// The longest run in `text` of the character that `marks` repeats.
fn longest_run(text: &str, marks: &str) -> usize {
    text.split(|it| !marks.starts_with(it)).map(str::len).max().unwrap_or_default()
}

/// One line, which may hold code spans.
fn inline(rewriter: &mut Rewriter<'_, '_>, line: &str, in_table: bool) -> String {
    let (mut out, mut rest) = (String::new(), line);
    while let Some((before, marks, code, after)) = code_span(rest) {
        out += &rewriter.replace(before, escape);
        let pipe = if in_table { "\\|" } else { "|" };
        let new = rewriter.replace(code, |_, value| escape_controls(value).replace('|', pipe));
        if new != code && (new.contains('`') || new.is_empty()) {
            let marks = "`".repeat(longest_run(&new, marks) + 1);
            out += &format!("{marks} {new} {marks}");
        } else {
            out.extend([marks, &new, marks]);
        }
        rest = after;
    }
    out + &rewriter.replace(rest, escape)
}

/// Splits a line at its first code span: what is before, the backticks, the code, and what is after.
fn code_span(line: &str) -> Option<(&str, &str, &str, &str)> {
    /// This bounds the search in a line that is full of unmatched backticks.
    const MAX_UNMATCHED: usize = 8;
    let run_from = |from: usize| {
        let start = from + line[from..].find('`')?;
        Some(start..line.len() - line[start..].trim_start_matches('`').len())
    };
    let runs = |from| std::iter::successors(run_from(from), |run| run_from(run.end));
    let openers = runs(0).filter(|run| !line[..run.start].ends_with('\\'));
    openers.take(MAX_UNMATCHED).find_map(|open| {
        let close = runs(open.end).find(|run| run.len() == open.len())?;
        let code = &line[open.end..close.start];
        Some((&line[..open.start], &line[open], code, &line[close.end..]))
    })
}

/// Escapes only what could be markup, so that `first_last@example.com` reads well unrendered too.
fn escape(before: &str, value: &str) -> String {
    const MAX_LOOK_BACK: usize = 500;
    let recent = &before[before.floor_char_boundary(before.len().saturating_sub(MAX_LOOK_BACK))..];
    let word = recent.rsplit([' ', ')']).next().unwrap_or_default();
    if word.contains("](") || word.contains("://") || word.contains("<mailto:") {
        let encoded = url::form_urlencoded::byte_serialize(value.as_bytes()).collect::<String>();
        return encoded.replace('+', "%20").replace("%40", "@");
    }
    let starts_block = recent.chars().all(|it| it.is_ascii_digit() || " \t>-+*.)".contains(it));
    let letters: Vec<char> = value.replace("\r\n", "\n").chars().collect();
    let first_mark = letters.iter().position(|it| !it.is_ascii_digit());
    let mut out = String::new();
    for (at, letter) in letters.iter().copied().enumerate() {
        let (previous, next) = (at.checked_sub(1).map(|it| letters[it]), letters.get(at + 1));
        let is_in_word = previous.is_some_and(char::is_alphanumeric)
            && next.is_some_and(|it| it.is_alphanumeric());
        let is_block_mark = starts_block && first_mark == Some(at);
        let is_markup = match letter {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '~' => true,
            '_' => !is_in_word,
            '&' => next.is_none_or(|it| it.is_alphabetic() || *it == '#') && value.contains(';'),
            '#' | '-' | '+' | '=' => {
                is_block_mark && at == 0 && next.is_none_or(|it| !it.is_alphanumeric())
            }
            '.' | ')' => is_block_mark && at > 0 && next.is_none_or(|it| *it == ' '),
            _ => false,
        };
        match letter {
            '\n' => out += "<br>",
            // Emphasis cannot start or end with a space.
            ' ' if previous.is_none() || next.is_none() => out += "&#32;",
            _ => out.extend(is_markup.then_some('\\').into_iter().chain([letter])),
        }
    }
    escape_controls(&out).into_owned()
}
