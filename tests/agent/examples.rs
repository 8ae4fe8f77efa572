//! Every example in the help and in the skill works as it is written.

use super::shop::Shop;
use super::usage::HELP_PAGES;

const SKILL: &str = include_str!("../../skills/dq/SKILL.md");

/// Each indented line that starts with `dq`, with its here-document.
fn examples(text: &str) -> Vec<String> {
    let (mut lines, mut examples) = (text.lines(), Vec::new());
    while let Some(line) = lines.next() {
        if !(line.starts_with(' ') && line.trim_start().starts_with("dq ")) {
            continue;
        }
        let mut example = line.to_owned();
        if let Some((_, end)) = line.split_once("<<") {
            let end = end.trim_matches('\'');
            let body: Vec<_> = lines.by_ref().take_while(|line| *line != end).collect();
            example += &format!("\n{}\n{end}", body.join("\n"));
        }
        examples.push(example);
    }
    examples
}

#[tokio::test]
async fn every_example_runs() {
    for shop in Shop::on_each_engine("", "").await {
        let mut pages = vec![SKILL.to_owned()];
        for page in HELP_PAGES {
            pages.push(shop.shell.stdout(page).await);
        }
        for page in pages {
            let examples = examples(&page);
            assert!(!examples.is_empty(), "no example in:\n{page}");
            for example in examples {
                assert_ne!(shop.shell.run(&example).await.ok(), "", "{example}");
            }
        }
    }
}
