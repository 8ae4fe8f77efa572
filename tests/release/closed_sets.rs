//! The clients of 0.1.0 fail on a value or a field that is not listed here, and its verifier then
//! calls a correctly signed log broken. Do not extend these lists. Put a new fact in a new optional
//! field of an event or a reply, or in a new type of event, which 0.1.0 ignores.

use dq_api::ErrorCode;
use dq_api::audit::{FORMAT_VERSION, FeedLine, Outcome, QueryFilter, QueryKind, Verdict};
use dq_api::login::TokenKind;
use dq_api::mapping::{Mapping, Mappings, Mark, Selector};
use dq_api::query::{Dialect, ExportEnd};
use dq_api::schema::TableKind;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The fields or variants that `T` accepts, which serde lists when it refuses `unknown`.
fn accepted_names<T: DeserializeOwned>(unknown: Value) -> String {
    let error = serde_json::from_value::<T>(unknown).err().expect("it is refused").to_string();
    let (_, expected) = error.split_once("expected").expect(&error);
    expected.split('`').skip(1).step_by(2).collect::<Vec<_>>().join(" ")
}

#[test]
fn no_value_is_added_to_a_closed_set() {
    assert_eq!(
        ErrorCode::ALL.map(ErrorCode::as_str).join(" "),
        "syntax_error query_error too_large too_costly timeout conflict bad_request ambiguous \
         not_found unauthenticated not_read_only permission_denied no_mapping forbidden busy \
         unavailable"
    );
    assert_eq!(QueryKind::ALL.map(QueryKind::as_str).join(" "), "query export explain schema");
    assert_eq!(
        Outcome::ALL.map(Outcome::as_str).join(" "),
        "running ok refused failed cancelled unknown"
    );
    assert_eq!(
        TableKind::ALL.map(TableKind::as_str).join(" "),
        "table partitioned_table foreign_table view materialized_view"
    );
    assert_eq!(
        Mark::ALL.map(Mark::as_str).join(" "),
        "expired unknown_issuer unknown_source unknown_role email_unverified claims_unmet blocked"
    );
    assert_eq!(accepted_names::<TokenKind>(json!("new")), "access id");
    assert_eq!(accepted_names::<ExportEnd>(json!({ "new": 1 })), "done error");
    assert_eq!(accepted_names::<FeedLine>(json!({ "new": 1 })), "query next error");
    assert_eq!(accepted_names::<Verdict>(json!({ "result": "new" })), "whole broken");
    assert_eq!(FORMAT_VERSION, 1);
}

/// A dialect may be added, since only the callers of such a source then need a newer `dq`.
#[test]
fn the_dialects_keep_their_names() {
    let dialects = [Dialect::PostgreSql, Dialect::Sqlite, Dialect::MySql];
    assert_eq!(json!(dialects), json!(["postgresql", "sqlite", "mysql"]));
}

#[test]
fn every_error_code_keeps_its_http_status_and_exit_status() {
    assert_eq!(
        ErrorCode::ALL.map(ErrorCode::http_status),
        [400, 400, 413, 422, 422, 409, 400, 400, 404, 401, 403, 403, 403, 403, 429, 503]
    );
    assert_eq!(
        ErrorCode::ALL.map(ErrorCode::exit_status),
        [1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 4, 4, 4, 5, 5]
    );
}

#[test]
fn no_field_is_added_to_a_mapping_or_a_selector() {
    let unknown = || json!({ "new": 1 });
    assert_eq!(accepted_names::<Mappings>(unknown()), "revision mappings");
    assert_eq!(
        accepted_names::<Mapping>(unknown()),
        "issuer subject email group claims source role priority block expires_at note"
    );
    assert_eq!(accepted_names::<Selector>(unknown()), "issuer subject email group claims");
}

/// A `log_read` event holds the filter that was used. A new filter must be logged beside that
/// field, and not inside it.
#[test]
fn no_field_is_added_to_the_filter_that_is_logged() {
    assert_eq!(
        accepted_names::<QueryFilter>(json!({ "new": 1 })),
        "query_id subject email source role table outcome session since until search"
    );
}
