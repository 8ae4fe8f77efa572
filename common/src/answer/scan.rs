//! Finds pseudonyms in running text.

use std::ops::Range;

use dq_api::masks::{HASH_DIGITS, Pseudonym};

/// Each pseudonym, with its place. It may be in capitals, as at the start of a sentence, and its
/// underscores may be escaped or surrounded by more, as in Markdown.
pub fn pseudonyms(text: &str) -> impl Iterator<Item = (Range<usize>, Pseudonym)> {
    let (bytes, mut searched) = (text.as_bytes(), 0);
    text.match_indices('_').filter_map(move |(at, _)| {
        let end = at + 1 + HASH_DIGITS;
        let ends_word = !bytes.get(end).is_some_and(u8::is_ascii_alphanumeric);
        if !(ends_word && bytes.get(at + 1..end)?.iter().all(u8::is_ascii_hexdigit)) {
            return None;
        }
        let is_in_word = |place: &usize| match bytes[*place] {
            b'\\' => bytes[place + 1] == b'_',
            byte => byte == b'_' || byte.is_ascii_alphanumeric(),
        };
        let word = (std::mem::replace(&mut searched, end)..at).rev().take_while(is_in_word);
        let start = word.filter(|place| bytes[*place].is_ascii_alphanumeric()).last()?;
        // A terminal's colour code ends in a number and `m`.
        let code =
            text[start..at].split_once('m').filter(|(number, _)| number.parse::<u8>().is_ok());
        let start = start + code.map_or(0, |(number, _)| number.len() + 1);
        let pseudonym = text[start..end].replace('\\', "").to_ascii_lowercase().parse().ok()?;
        Some((start..end, pseudonym))
    })
}

pub fn has_pseudonym(text: &str) -> bool {
    pseudonyms(text).next().is_some()
}

pub fn is_pseudonym(text: &str) -> bool {
    pseudonyms(text).next().is_some_and(|(place, _)| place.len() == text.len())
}
