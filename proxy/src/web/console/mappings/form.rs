//! The form for adding or changing a mapping or a block.

use maud::{Markup, html};

use super::claims;
use super::draft::{Draft, Intent, role_value};
use crate::config::Config;
use crate::policy::Admin;
use crate::web::console::Authorized;
use crate::web::console::view::{self, Page, Section, field, options};

const KINDS: [(&str, &str); 3] = [("group", "Group"), ("email", "Email"), ("subject", "Subject")];

/// `above` is shown above the form, to say why it is shown again.
pub fn page(config: &Config, admin: &Authorized<Admin>, draft: &Draft, above: Markup) -> Page {
    let (title, about) = match (draft.intent, &draft.was) {
        (Intent::Grant, None) => {
            ("Add a mapping", "Give a group, a person or a workload one role.")
        }
        (Intent::Grant, Some(_)) => ("Change a mapping", "A change holds from the next query on."),
        (_, None) => (
            "Block someone",
            "A block beats every mapping, and also shuts admins and auditors out.",
        ),
        (_, Some(_)) => ("Change a block", "A change holds from the next request on."),
    };
    let body = html! {
        (view::heading(title, about, html! {}))
        (above)
        form.card.stack.editor method="post" action="mapping" {
            (admin.form_token())
            (draft.hidden_inputs(|name| matches!(name, "intent" | "revision" | "was" | "search" | "page")))
            fieldset.stack { legend { "Who" } (who(config, draft)) }
            @if draft.intent == Intent::Grant { fieldset.stack { legend { "Gets" } (role(config, draft)) } }
            fieldset { legend { "How long, and why" } (terms(draft)) }
            .actions {
                button.primary name="step" value="review" { "Review the change" }
                a.button.quiet href=(draft.list_link(&[])) { "Cancel" }
            }
        }
    };
    Page::new(Section::Mappings, title, body)
}

/// If there are several issuers, none is preselected, because a block at the wrong issuer would
/// block nobody.
pub fn issuer_field(config: &Config, chosen: &str) -> Markup {
    let issuers = config.issuers.iter().map(|issuer| (issuer.name.as_str(), issuer.name.as_str()));
    let control = html! {
        select name="issuer" required {
            @if config.issuers.len() > 1 { option value="" { "Choose…" } }
            (options(issuers, chosen))
        }
    };
    field("Issuer", "", control)
}

fn who(config: &Config, draft: &Draft) -> Markup {
    let usual_kind = if draft.intent == Intent::Block { "email" } else { "group" };
    let kind = if draft.kind.is_empty() { usual_kind } else { &draft.kind };
    html! {
        .fields {
            (issuer_field(config, &draft.issuer))
            (field("Match by", "", html! { select name="kind" { (options(KINDS, kind)) } }))
            (field("Name", "As their token has it.", html! {
                input name="name" value=(draft.name) required spellcheck="false" autocapitalize="none";
            }))
        }
        details open[!draft.claims.is_empty()] {
            summary { "Require other claims too" }
            (field("Claims that must all match", claims::HELP, html! {
                textarea name="claims" rows="3" spellcheck="false" { (draft.claims) }
            }))
        }
    }
}

fn role(config: &Config, draft: &Draft) -> Markup {
    let roles = config.roles().map(|it| {
        (role_value(it.source_name, it.name), format!("{} / {}", it.source_name, it.name))
    });
    let help = if config.sources.is_empty() {
        "The operator has not configured a source yet."
    } else {
        ""
    };
    html! {
        .fields {
            (field("Source and role", help, html! {
                select name="role" required {
                    option value="" { "Choose…" } (options(roles, &draft.role))
                }
            }))
            (field("Priority", "Of a caller’s roles, the highest is their default.", html! {
                input type="number" name="priority" value=(draft.priority)
                    placeholder=(if draft.was.is_some() { "0" } else { "keep their default" });
            }))
        }
        (view::tick("default", draft.default, "Make this role their default"))
    }
}

fn terms(draft: &Draft) -> Markup {
    html! {
        .fields {
            (field("Expires", "In `8h` or `30d`, or at a date or time in UTC.", html! {
                input name="expires" value=(draft.expires) placeholder="never";
            }))
            (field("Note", "For other admins and for auditors.", html! {
                textarea name="note" rows="1" { (draft.note) }
            }))
        }
    }
}
