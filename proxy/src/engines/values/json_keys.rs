//! Finds the top-level keys in the start of a JSON object. A parser would refuse a text that is cut.

use super::KEYS_MARK;

pub struct Keys {
    pub names: Vec<String>,
    /// Whether the object's end was reached.
    pub are_all: bool,
}

/// `None` unless `cell` starts a JSON object, or is an engine's list of an object's keys.
pub fn of(cell: &str) -> Option<Keys> {
    let (mut rest, is_list) = match cell.strip_prefix(KEYS_MARK) {
        Some(list) => (list.strip_prefix('[')?, true),
        None => (cell.trim_start().strip_prefix('{')?, false),
    };
    let is_empty = rest.trim_start().starts_with(if is_list { ']' } else { '}' });
    let (mut names, mut depth) = (Vec::new(), 1_usize);
    while depth > 0
        && let Some(at) = rest.find(['"', '{', '[', '}', ']'])
    {
        rest = &rest[at..];
        if !rest.starts_with('"') {
            depth = if rest.starts_with(['{', '[']) { depth + 1 } else { depth - 1 };
            rest = &rest[1..];
            continue;
        }
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else { break };
        rest = &rest[strings.byte_offset()..];
        if depth == 1 && (is_list || rest.trim_start().starts_with(':')) {
            names.push(text);
        }
    }
    (is_empty || !names.is_empty()).then_some(Keys { names, are_all: depth == 0 })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_top_level_keys_count_even_in_a_cut_text() {
        let keys = |cell| super::of(cell).map(|it| (it.names.join("|"), it.are_all));
        let nested = r#" {"a": {"b": "}"}, "c\"é": ["d", {"e": 1}], "f": "g"}"#;
        assert_eq!(keys(nested), Some(("a|c\"é|f".into(), true)));
        assert_eq!(keys(r#"{"a": 1, "b": "cut"#), Some(("a|b".into(), false)));
        assert_eq!(keys(r#"dq:keys["a", "b"]  "#), Some(("a|b".into(), true)));
        for other in [r#"{"a b",c}"#, "{1,2}", r#"[{"a": 1}]"#, "{", ""] {
            assert_eq!(keys(other), None, "{other}");
        }
    }
}
