//! A logged query as an event of the Open Cybersecurity Schema Framework.

use dq_api::audit::{LoggedQuery, Outcome, QueryKind};
use dq_api::text::prefix;
use serde_json::{Map, Value, json};

const VERSION: &str = "1.3.0";
const DATASTORE_ACTIVITY: u32 = 6005;
/// The longest string that this version of OCSF allows.
const MAX_STRING_BYTES: usize = 65_535;

pub fn datastore_activity(logged: &LoggedQuery) -> Value {
    let (query, actor) = (&logged.query, &logged.query.actor);
    let (activity_id, activity) =
        if query.kind == QueryKind::Schema { (8, "List") } else { (4, "Query") };
    let (status_id, status) = match logged.outcome {
        Outcome::Running | Outcome::Unknown | Outcome::Other(_) => (0, "Unknown"),
        Outcome::Ok => (1, "Success"),
        Outcome::Refused | Outcome::Failed | Outcome::Cancelled => (2, "Failure"),
    };
    let (severity_id, severity) =
        if logged.outcome == Outcome::Refused { (2, "Low") } else { (1, "Informational") };
    // OCSF accepts only a well-formed address in `email_addr`.
    let email = actor.email.as_deref().filter(|it| actor.email_verified && is_plain_email(it));
    let mut event = json!({
        "category_uid": 6,
        "category_name": "Application Activity",
        "class_uid": DATASTORE_ACTIVITY,
        "class_name": "Datastore Activity",
        "activity_id": activity_id,
        "activity_name": activity,
        "type_uid": DATASTORE_ACTIVITY * 100 + activity_id,
        "type_name": format!("Datastore Activity: {activity}"),
        "severity_id": severity_id,
        "severity": severity,
        "status_id": status_id,
        "status": status,
        "status_code": logged.error_code,
        "status_detail": logged.outcome,
        "time": logged.time.as_millisecond(),
        "duration": logged.duration_ms,
        "message": query.reason,
        "metadata": {
            "version": VERSION,
            "product": { "name": "dq", "vendor_name": "dq", "version": env!("CARGO_PKG_VERSION") },
            "uid": query.query_id,
            "sequence": logged.seq,
            "correlation_uid": query.trace_id,
        },
        "actor": {
            "user": { "uid": actor.subject, "name": actor.name(), "email_addr": email },
            "idp": { "name": actor.issuer },
            "app_uid": actor.client_id,
            "session": query.session.as_ref().map(|session| json!({ "uid": session })),
        },
        "src_endpoint": match actor.client_ip {
            Some(ip) => json!({ "ip": ip }),
            None => json!({ "name": "unknown" }),
        },
        "type_id": 1,
        "type": "Database",
        "database": {
            "name": query.source.as_ref().map_or("unknown", |source| source.as_str()),
            "type_id": 1,
            "type": "Relational",
        },
        "table": query.tables.first().map(|table| json!({ "name": table })),
        "query_info": { "uid": query.query_id, "query_string": query.sql, "bytes": logged.bytes },
    });
    drop_nulls(&mut event);
    event["unmapped"] = json!({
        "kind": query.kind,
        "email": actor.email,
        "email_verified": actor.email_verified,
        "claims": actor.claims,
        "mapping": query.mapping,
        "revision": query.revision,
        "role": query.role,
        "params": query.params,
        "tables": query.tables,
        "reads": query.reads,
        "reads_complete": query.reads_complete,
        "rows": logged.rows,
        "sqlstate": logged.sqlstate,
        "original_sql": query.original_sql,
        "original_params": query.original_params,
    });
    if let Some(problem) = &logged.damaged {
        event["unmapped"]["damaged"] = problem.as_str().into();
    }
    let mut overflow = Map::new();
    cut_long_strings(&mut event, "", &mut overflow);
    if !overflow.is_empty() {
        event["unmapped"]["overflow"] = overflow.into();
    }
    event
}

/// Cuts each string that is too long for OCSF. The rest goes into `overflow` in pieces, under the
/// string's JSON pointer, so that a caller cannot hide SQL from a SIEM behind a long comment.
fn cut_long_strings(value: &mut Value, pointer: &str, overflow: &mut Map<String, Value>) {
    match value {
        Value::String(text) if text.len() > MAX_STRING_BYTES => {
            let tail = text.split_off(prefix(text, MAX_STRING_BYTES).len());
            let (mut rest, mut pieces) = (tail.as_str(), Vec::new());
            while !rest.is_empty() {
                let piece = prefix(rest, MAX_STRING_BYTES);
                pieces.push(piece);
                rest = &rest[piece.len()..];
            }
            overflow.insert(pointer.to_owned(), pieces.into());
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                cut_long_strings(item, &format!("{pointer}/{index}"), overflow);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let name = name.replace('~', "~0").replace('/', "~1");
                cut_long_strings(field, &format!("{pointer}/{name}"), overflow);
            }
        }
        _ => {}
    }
}

fn is_plain_email(email: &str) -> bool {
    let plain = |part: &str, also: &str| {
        !part.is_empty() && part.chars().all(|it| it.is_ascii_alphanumeric() || also.contains(it))
    };
    let parts = email.split_once('@').and_then(|(name, host)| Some((name, host.split_once('.')?)));
    parts.is_some_and(|(name, (host, rest))| {
        plain(name, "_.+-") && plain(host, "-") && plain(rest, "-.")
    })
}

/// OCSF has no null: an attribute without a value is left out.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}
