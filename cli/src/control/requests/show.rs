//! Requests as text for a terminal.

use std::io::{self, Write};

use dq_api::access_request::{Person, RequestState, RequestStatus, duration_text};
use dq_api::mapping::claims_text;
use dq_api::text::shorten;

use crate::control::report::{table, time, write_line};

const MAX_REASON_BYTES_IN_LIST: usize = 100;

/// The reason is quoted and on one line, so that none of it can be mistaken for a field.
pub fn request(out: &mut impl Write, status: &RequestStatus) -> io::Result<()> {
    let RequestStatus { request, state, decision, access, obstacle, .. } = status;
    let decision = decision.as_ref();
    let state = match decision {
        Some(it) => format!("{} by {} at {}", state.as_str(), it.by.name(), time(it.at)),
        None if *state == RequestState::Open => format!("open until {}", time(request.lapses_at)),
        None => format!("{} at {}", state.as_str(), time(request.lapses_at)),
    };
    let access = match access.map(|it| it.expires_at) {
        Some(Some(end)) => format!("has the role until {}", time(end)),
        Some(None) => "has the role, with no expiry".into(),
        None => "does not have the role".into(),
    };
    let fields = [
        ("request", Some(request.id.to_string())),
        ("who", Some(who(&request.requester))),
        ("role", Some(format!("{}/{}", request.source, request.role))),
        ("only with", (!request.claims.is_empty()).then(|| claims_text(&request.claims))),
        ("for", Some(format!("{}, from the approval", duration_text(request.duration_seconds)))),
        ("reason", Some(format!("\"{}\"", request.reason))),
        ("state", Some(state)),
        ("answer", decision.and_then(|it| Some(format!("\"{}\"", it.reason.as_ref()?)))),
        ("obstacle", obstacle.clone()),
        ("now", Some(access)),
    ];
    let mut given = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
    given.try_for_each(|(name, value)| write_line(out, format!("{name:10} {value}")))
}

pub fn list(out: &mut impl Write, requests: &[RequestStatus], all: bool) -> io::Result<()> {
    if requests.is_empty() {
        let which = if all { "requests in the last 30 days" } else { "open requests" };
        return write_line(out, format!("There are no {which}."));
    }
    let rows =
        requests.iter().map(|RequestStatus { request, state, decision, obstacle, .. }| {
            let until = decision.as_ref().and_then(|it| it.expires_at);
            let answer = decision.as_ref().and_then(|it| it.reason.as_ref());
            let short = |text: &String| shorten(text, MAX_REASON_BYTES_IN_LIST).into_owned();
            [
                request.id.to_string(),
                format!("{} at {}", request.requester.name(), request.requester.issuer),
                format!("{}/{}", request.source, request.role),
                duration_text(request.duration_seconds),
                state.as_str().to_owned(),
                until.map(time).unwrap_or_default(),
                obstacle.as_ref().or(answer).map(short).unwrap_or_default(),
                short(&request.reason),
            ]
        });
    table(out, ["id", "who", "role", "for", "state", "until", "note", "reason"], rows)
}

fn who(Person { issuer, subject, email, email_verified }: &Person) -> String {
    let unverified = if *email_verified { "" } else { " (not verified)" };
    let email = email.as_ref().map(|email| format!(", email {email:?}{unverified}"));
    format!("subject {subject:?} at {issuer}{}", email.unwrap_or_default())
}
