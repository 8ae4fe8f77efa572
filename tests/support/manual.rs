//! Lets a test run what the docs tell their reader to paste.

/// The first fenced block under the heading.
pub fn block_under<'a>(page: &'a str, heading: &str) -> &'a str {
    let (_, section) =
        page.split_once(&format!("# {heading}\n")).expect("the page has the heading");
    let fenced = section.split("```").nth(1).expect("a block follows the heading");
    fenced.split_once('\n').unwrap().1
}
