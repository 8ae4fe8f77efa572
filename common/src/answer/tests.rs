use super::*;

const KNOWN: &str = "email_500b39d25caa8822";

/// `§` in `text` stands for the pseudonym of `value`.
fn revealed(text: &str, value: &str) -> String {
    let text = text.replace('§', KNOWN);
    let values = [(KNOWN.parse().unwrap(), value.into())].into();
    Answer::new(&text, None).with_values(&values, 1 << 20).unwrap()
}

#[test]
fn the_format_is_taken_from_the_text() {
    use Format::*;
    for (text, format) in [
        ("First, § spent most.\nSecond, § did not.", Text),
        ("§ spent 1,200\n§ spent 3,400", Text),
        ("§, then §", Text),
        ("The top customers:\n§\n§", Text),
        ("§\n§", Text),
        ("[1] §", Text),
        ("n  email\n-  -----\n1  § `x`", Text),
        ("email\n§\n\n§\n", Csv),
        ("id,note\n1,wrote to § **twice**", Csv),
        ("id, email\n1, §", Csv),
        ("Top customers\n\nemail;total\n§;1,5", Csv),
        ("§\t3", Csv),
        ("# Exported today\nid,email\n1,§", Csv),
        ("Rows\n```\n1,§\n```", Markdown),
        ("| a, b |\n|---|\n| § |", Markdown),
        ("Here\n```\n§\n```", Markdown),
        ("1. §\n2. §", Markdown),
        ("It is _§_", Markdown),
        ("[1, \"§\"]", Json),
        ("{\"a\": \"§\"}\n{\"a\": \"§", Json),
    ] {
        assert_eq!(Format::of_text(&text.replace('§', KNOWN)), format, "{text}");
    }
}

#[test]
fn a_value_is_quoted_for_its_place() {
    for (text, value, expected) in [
        ("是§,or (§).\r\n", "a\x1b[2J\nb", "是a\\u{1b}[2J\\nb,or (a\\u{1b}[2J\\nb).\r\n"),
        ("\x1b[1;32m§\x1b[0m", "a", "\x1b[1;32ma\x1b[0m"),
        ("Email_500B39D25CAA8822 won", "a", "a won"),
        ("id,email\r\n1,§\r\n", "Doe, \"J\"\n", "id,email\r\n1,\"Doe, \"\"J\"\"\n\"\r\n"),
        ("a,b\n\"x\"\"\n§\",\"§\"", "\"", "a,b\n\"x\"\"\n\"\"\",\"\"\"\""),
        ("a,b\n=1,§", "=cmd()", "a,b\n=1,\"'=cmd()\""),
        ("a,b\n§,", "", "a,b\n\"\","),
        ("a;b\n§;1,5", "x;y", "a;b\n\"x;y\";1,5"),
        ("a\tb\n§\t5\" §", "x, y", "a\tb\nx, y\t\"5\"\" x, y\""),
        (
            r#"{"§": 1.10, "b": "\n§\u00e9§"}"#,
            "\"\u{9b}",
            r#"{"\"\u009b": 1.10, "b": "\n\"\u009b\u00e9\"\u009b"}"#,
        ),
        ("| § | `§` |", "a|b\nc", "| a\\|b<br>c | `a\\|b\\nc` |"),
        ("a | b\n--|--\n`§` | 1\n\n`§`", "|", "a | b\n--|--\n`\\|` | 1\n\n`|`"),
        ("**§** __§__", "_a_b* ", "**\\_a_b\\*&#32;** __\\_a_b\\*&#32;__"),
        ("- email\\_500b39d25caa8822", "# <b>![x](y)&lt;", "- \\# \\<b\\>!\\[x\\](y)\\&lt;"),
        ("- §", "+49 30-1 AT&T", "- +49 30-1 AT&T"),
        ("Use `§` or `x`", "`a", "Use `` `a `` or `x`"),
        ("[§](mailto:§)", "a) b@c", "[a) b@c](mailto:a%29%20b@c)"),
        ("# T\n```json\n[\"§\"]\n```\n§", "\"*", "# T\n```json\n[\"\\\"*\"]\n```\n\"\\*"),
        ("```\n§\n```\n", "```", "````\n```\n````\n"),
        ("§_§", KNOWN, &format!("{KNOWN}_{KNOWN}")),
    ] {
        assert_eq!(revealed(text, value), expected, "{text}");
    }
}

#[test]
fn a_longer_word_or_a_shorter_one_is_not_the_pseudonym() {
    let text = format!("{KNOWN}0 x{KNOWN} my_{KNOWN} {}", &KNOWN[..21]);
    assert_eq!(revealed(&text, "value"), text);
}

#[test]
fn any_text_comes_back_unchanged_when_no_value_is_known() {
    let pieces = [
        KNOWN, "\"", ",", ";", "\t", "\n", "\r\n", "\\", "\\u", "_", "`", "```", "~~~", "|", "-",
        " ", "é", "{", "a",
    ];
    let mut random = fastrand::Rng::with_seed(6);
    let values = [(KNOWN.parse().unwrap(), "`é|\"\n".into())].into();
    for _ in 0..2000 {
        let text: String = (0..random.usize(..16)).filter_map(|_| random.choice(pieces)).collect();
        for format in Format::ALL.map(Some).into_iter().chain([None]) {
            let answer = Answer::new(&text, format);
            assert_eq!(answer.with_values(&BTreeMap::new(), 0).unwrap(), text);
            assert!(
                Answer::new(&answer.with_values(&values, 999).unwrap(), format).text.len() < 999
            );
        }
    }
}

#[test]
fn a_value_that_is_repeated_counts_each_time() {
    let (text, values) = ([KNOWN; 3].join(" "), [(KNOWN.parse().unwrap(), "ab".into())].into());
    assert!(Answer::new(&text, None).with_values(&values, 6).is_ok());
    assert!(Answer::new(&text, None).with_values(&values, 5).is_err());
}
