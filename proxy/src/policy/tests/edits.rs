//! Edits: the priority that they choose, the rule for twins, and what their review says.

use dq_api::ErrorCode;
use dq_api::mapping::{SimulatedLogin, WarningKind};

use super::*;
use crate::policy::simulated::SimulatedCaller;

fn plan(stored: &[Mapping], edit: Value) -> Result<Plan, Error> {
    Fixture::new(stored.to_vec()).policy.plan(&from_value(edit).unwrap(), Timestamp::now())
}

fn add(who: Value, fields: Value) -> Value {
    let who = merge(json!({ "issuer": "local" }), who);
    json!({ "add": merge(json!({ "who": who, "source": "shop", "role": "finance" }), fields) })
}

fn change(from: &Mapping, fields: Value) -> Value {
    json!({ "change": { "from": from, "to": merge(json!(from), fields) } })
}

fn group(name: &str, fields: Value) -> Mapping {
    allow(merge(json!({ "group": name }), fields))
}

impl Plan {
    fn priority(&self) -> i32 {
        self.review.difference.added[0].effect.priority().unwrap()
    }

    fn warnings(&self, kind: WarningKind) -> Vec<&str> {
        let of_kind = self.review.warnings.iter().filter(|it| it.kind == kind);
        of_kind.map(|it| it.message.as_str()).collect()
    }
}

/// Where each kind of request goes, for each possible caller. `None` is a refusal.
fn choices(policy: &Policy) -> Vec<Option<String>> {
    let mut found = Vec::new();
    for (subject, members) in ["ada", "bob"].into_iter().flat_map(|it| (0..8).map(move |n| (it, n)))
    {
        let groups =
            ["a", "b", "c"].into_iter().enumerate().filter(|(at, _)| members >> at & 1 == 1);
        let login = json!({
            "issuer": "local", "subject": subject, "email": format!("{subject}@x"),
            "groups": Vec::from_iter(groups.map(|(_, name)| name)),
        });
        let login: SimulatedLogin = from_value(login).unwrap();
        let grants = policy.mapped_roles(&SimulatedCaller::new(&login, &policy.config.issuers[0]));
        for (source, role) in [(None, None), (Some("shop"), None), (None, Some("analyst"))] {
            let (source, role) = (source.map(Into::into), role.map(Into::into));
            let chosen = grant::choose(&grants, source.as_ref(), role.as_ref()).ok();
            found.push(chosen.map(|it| format!("{}/{}", it.source(), it.role())));
        }
    }
    found
}

#[test]
fn no_add_changes_where_a_working_call_goes() {
    let mut seed = 1_u64;
    let mut pick = |choices: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % choices
    };
    let names = ["group a", "group b", "group c", "subject ada", "subject bob", "email ADA@x"];
    let roles = [("shop", "analyst"), ("shop", "finance"), ("hr", "analyst")];
    let (empty, mut working_calls) = (Fixture::new([]).policy, 0);
    for _ in 0..40 {
        let mut policy = empty.with_mappings(empty.mappings().clone());
        for step in 0..8 {
            let (kind, name) = names[pick(names.len())].split_once(' ').unwrap();
            let (source, role) = roles[pick(roles.len())];
            // The first few stand for stored mappings, which may have any priority and may tie.
            let priority = (step < 3).then(|| pick(3) as i32 - 1);
            let terms =
                json!({ "source": source, "role": role, "priority": priority, "replace": true });
            let edit = from_value(add(json!({ kind: name }), terms)).unwrap();
            let after =
                policy.with_mappings(policy.plan(&edit, Timestamp::now()).unwrap().proposed);
            for (old, new) in choices(&policy).into_iter().zip(choices(&after)) {
                if priority.is_none() && old.is_some() {
                    assert_eq!(old, new, "{edit:?} on {:?}", policy.mappings());
                    working_calls += 1;
                }
            }
            policy = after;
        }
    }
    assert!(working_calls > 1000, "{working_calls}");
}

#[test]
fn an_add_goes_below_only_the_roles_that_its_callers_may_have() {
    let ada = json!({ "subject": "ada" });
    for (stored, fields, expected) in [
        (allow(json!({ "subject": "bob" })), json!({}), 0),
        (group("a", json!({ "role": "finance" })), json!({}), 0),
        (group("a", json!({ "expires_at": PAST })), json!({}), 0),
        (group("a", json!({ "priority": 5 })), json!({}), 0),
        (group("a", json!({})), json!({}), -1),
        (allow(json!({ "email": "ada@x", "source": "hr", "priority": -4 })), json!({}), -5),
        (group("a", json!({ "priority": 5 })), json!({ "default": true }), 6),
        (group("a", json!({})), json!({ "priority": 0 }), 0),
    ] {
        let found = plan(std::slice::from_ref(&stored), add(ada.clone(), fields)).unwrap();
        assert_eq!(found.priority(), expected, "{stored}");
    }
    let lowest = [group("a", json!({ "priority": i32::MIN }))];
    assert_eq!(plan(&lowest, add(ada, json!({}))).unwrap_err().code, ErrorCode::BadRequest);
}

#[test]
fn a_review_says_which_role_is_the_default() {
    let stored = [group("a", json!({}))];
    let defaults = |who, fields| plan(&stored, add(who, fields)).unwrap().review.defaults;
    assert_eq!(
        defaults(json!({ "group": "a" }), json!({ "source": "hr", "role": "analyst" })),
        ["the default is shop/analyst for group a at local; \
          they choose hr/analyst with `--source hr --role analyst`"]
    );
    assert_eq!(
        defaults(json!({ "group": "b" }), json!({ "default": true })),
        ["the default is shop/finance for anyone who matches both group b at local and \
          group a at local, not shop/analyst"]
    );
    let first = group("a", json!({ "source": "hr", "priority": 1 }));
    let removal = plan(&[stored[0].clone(), first.clone()], json!({ "remove_exactly": first }));
    assert_eq!(
        removal.unwrap().review.defaults,
        ["the default for group a at local is now shop/analyst"]
    );
}

#[test]
fn a_change_makes_no_tie_unless_the_admin_sets_the_priority() {
    let stored = [
        group("a", json!({})),
        group("b", json!({})),
        allow(json!({ "subject": "ada", "role": "finance", "expires_at": PAST })),
    ];
    for (at, fields, priority, ties) in [
        (1, json!({ "note": "why" }), 0, 0),
        (1, json!({ "role": "finance" }), -1, 0),
        (1, json!({ "role": "finance", "priority": 3 }), 3, 0),
        (2, json!({ "expires_at": FUTURE }), -1, 0),
        (2, json!({ "note": "still expired" }), 0, 0),
    ] {
        let found = plan(&stored, change(&stored[at], fields.clone())).unwrap();
        let found = (found.priority(), found.warnings(WarningKind::Tie).len());
        assert_eq!(found, (priority, ties), "{fields}");
    }
    let lower = group("b", json!({ "role": "finance", "priority": -1 }));
    let tied = plan(&[stored[0].clone(), lower.clone()], change(&lower, json!({ "priority": 0 })));
    assert_eq!(tied.unwrap().warnings(WarningKind::Tie).len(), 1);
}

#[test]
fn a_removal_or_an_expiry_that_leaves_a_tie_is_pointed_out() {
    let deciding = allow(json!({ "subject": "ada", "source": "hr", "priority": 1 }));
    let stored =
        [group("a", json!({})), group("b", json!({ "role": "finance" })), deciding.clone()];
    let tie = "shop/analyst ties with shop/finance for anyone who matches both group a at local and \
               group b at local, so they must give `--role` unless one has a higher priority";
    let ties = |stored: &[Mapping], edit| {
        plan(stored, edit).unwrap().warnings(WarningKind::Tie).join("\n")
    };
    assert_eq!(ties(&stored, json!({ "remove_exactly": deciding })), tie);
    assert_eq!(
        ties(&stored, change(&deciding, json!({ "expires_at": FUTURE }))),
        format!("when the mapping for subject ada at local expires, {tie}")
    );
    assert_eq!(ties(&stored, change(&deciding, json!({ "note": "why" }))), "");
    assert_eq!(ties(&stored[1..], json!({ "remove_exactly": deciding })), "");
}

#[test]
fn a_new_grant_replaces_its_twin_in_every_kind_of_edit() {
    let permanent = allow(json!({ "email": "ada@x", "claims": { "n": 1 } }));
    let expiring = allow(json!({ "email": "ADA@x", "claims": { "n": "1" }, "expires_at": FUTURE }));
    let other = merge(json!(expiring), json!({ "role": "finance" }));
    let other: Mapping = from_value(other).unwrap();
    let terms = json!({ "role": "analyst", "expires_at": FUTURE, "replace": true });
    for (stored, edit) in [
        (vec![permanent.clone()], add(json!(expiring.who), terms)),
        (vec![permanent.clone()], json!({ "replace_all": [permanent, expiring] })),
        (vec![expiring.clone()], json!({ "replace_all": [permanent, expiring] })),
        (vec![permanent.clone(), other.clone()], change(&other, json!({ "role": "analyst" }))),
    ] {
        let found = plan(&stored, edit.clone()).unwrap();
        assert_eq!(found.proposed.mappings, std::slice::from_ref(&expiring), "{edit}");
        assert_eq!(found.warnings(WarningKind::ReplacesTwin).len(), 1, "{edit}");
    }
    let twins = [permanent, expiring];
    let kept = plan(&twins, json!({ "replace_all": twins })).unwrap();
    assert_eq!(kept.proposed.mappings, twins, "stored twins stay until one is edited");
}

#[test]
fn a_shorter_twin_in_a_whole_set_does_not_shorten_a_block() {
    let blocks =
        [json!(null), json!(FUTURE)].map(|end| block(json!({ "group": "a", "expires_at": end })));
    let found = plan(&blocks[..1], json!({ "replace_all": blocks })).unwrap();
    assert_eq!(found.proposed.mappings, blocks);
    assert_eq!(found.warnings(WarningKind::Redundant).len(), 1);
}

#[test]
fn a_change_needs_the_mapping_as_it_was_seen() {
    let seen = group("a", json!({}));
    let edit = change(&seen, json!({ "note": "mine" }));
    let outcome = |fields| plan(&[group("a", fields)], edit.clone()).map(|it| it.review.difference);
    assert!(outcome(json!({ "note": "mine" })).unwrap().is_empty());
    assert_eq!(outcome(json!({ "note": "theirs" })).unwrap_err().code, ErrorCode::Conflict);
    assert_eq!(outcome(json!({ "role": "finance" })).unwrap_err().code, ErrorCode::NotFound);
}
