//! Files for `--param-file` that are not one bare value a line.

use super::shop::Shop;
use super::transcript::assert_transcript;

#[tokio::test]
async fn a_doubtful_list_gets_a_note_and_a_wrong_one_an_error() {
    let shop = Shop::on_sqlite("", "").await;
    let query = "dq query 'SELECT id FROM customers WHERE id IN (?)' --param-file";
    let scripts = [
        format!("printf '1\\r2\\r' | {query} -"),
        format!("printf 'id\\n1\\n' | {query} -"),
        format!("printf '1,\\n2,\\n3\\n' | {query} -"),
        format!("printf '\"1\"\\n\"2\"\\n' | {query} -"),
        format!("printf '1\\nx \\n' | {query} -"),
        format!("printf '\\n \\n' | {query} -"),
        format!("printf '1\\n\\351\\n' | {query} -"),
        format!("{query} missing.txt"),
        format!("seq 65001 | {query} -"),
        format!("seq -f %050.0f 50000 | {query} -"),
        format!("{query} /dev/zero"),
        "echo 1 | dq query 'SELECT 1 WHERE 1 IN ?' --param-file -".into(),
    ];
    assert_transcript("lists", &shop.shell.transcript(&scripts).await);
}
