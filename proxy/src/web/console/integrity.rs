//! The page that shows the log's signed head and key, and verifies the whole log.

use axum::extract::State;
use dq_api::Error;
use dq_api::audit::{Anchor, Broken, SignedHead, Verdict, Verified};
use jiff::Timestamp;
use maud::{Markup, html};

use super::record::record_link;
use super::view::{self, Page, Section, Tone, fact, number};
use super::{Authorized, ConsoleState};
use crate::policy::Auditor;
use crate::service::Service;

pub async fn show(State(console): ConsoleState, auditor: Authorized<Auditor>) -> Page {
    page(&console.service, &auditor, None).await
}

pub async fn verify(State(console): ConsoleState, auditor: Authorized<Auditor>) -> Page {
    let verdict = console.service.verify_log(&auditor, Anchor::default()).await;
    page(&console.service, &auditor, Some(verdict)).await
}

/// If the log's end was tampered with, its head cannot be read. The page is still shown, so that
/// the auditor can run a verification.
async fn page(
    service: &Service,
    auditor: &Authorized<Auditor>,
    verdict: Option<Result<Verdict, Error>>,
) -> Page {
    let head = async { service.read_log(auditor, "the signed head", None).await?.signed_head() };
    let head: Result<_, Error> = head.await;
    let about = "Each record of the log is chained to the one before, and the end is signed.";
    let body = html! {
        (view::heading("Integrity", about, html! {
            form method="post" action="integrity" {
                (auditor.form_token())
                button.primary { "Verify the log" }
            }
        }))
        @match &verdict {
            Some(Ok(Verdict::Whole(verified))) => (whole(verified)),
            Some(Ok(Verdict::Broken(broken))) => (not_whole(broken, head.is_ok())),
            Some(Err(error)) => (view::error_notice(error)),
            None => {},
        }
        section.card.stack {
            h2 { "Signed head" }
            @match (&head, &verdict) {
                (Ok(head), _) => (facts(head)),
                (Err(_), Some(Ok(Verdict::Broken(_)))) => p.muted {
                    "This proxy no longer extends the log, so it shows none of its records."
                },
                (Err(error), _) => (view::error_notice(error)),
            }
        }
        section.card.stack {
            h2 { "Verify it without trusting this server" }
            p.muted {
                "A verification here runs on the proxy. It finds records that were edited, removed "
                "or moved, but not an end that was cut off before the proxy started, nor a log "
                "that was replaced together with its key. This command checks on your own "
                "machine, against the key and the head that it saw last:"
            }
            code.command { "dqctl audit verify" }
        }
    };
    Page::new(Section::Integrity, "Integrity", body)
}

fn facts(SignedHead { head, signature }: &SignedHead) -> Markup {
    let hex = |value: &dyn ToString| Some(html! { code.whole { (value.to_string()) } });
    html! {
        dl.facts {
            (fact("Record", Some(number(head.seq))))
            (fact("Hash", hex(&head.hash)))
            (fact("Signature", hex(&signature.value)))
            (fact("Public key", hex(&signature.public_key)))
            (fact("Key id", hex(&signature.key_id)))
        }
        p.help {
            "The hash is SHA-256 and the key Ed25519. Opening this page is logged too, so the "
            "head moves each time."
        }
    }
}

fn whole(Verified { first_seq, head, .. }: &Verified) -> Markup {
    view::notice(
        Tone::Good,
        "The log is whole.",
        html! {
            "Records " (number(*first_seq)) " to " (number(head.seq))
            " and their signatures were checked at "
            (view::time(Timestamp::now())) " UTC."
            @if *first_seq > 1 { " Earlier records were pruned, and a signed record says so." }
        },
    )
}

fn not_whole(Broken { seq, problem }: &Broken, is_readable: bool) -> Markup {
    view::notice(
        Tone::Bad,
        &format!("The log is broken at record {seq}: {problem}."),
        html! {
            "Nothing from that record on can be relied on. Keep a copy of the store as it is, and "
            "compare it with a backup."
            @if is_readable { " " a href=(record_link(*seq)) { "Show record " (seq) } }
        },
    )
}
