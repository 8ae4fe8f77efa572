//! Matching, blocks, expiry, and the choice of a role.

use super::*;

impl Fixture {
    /// The `source.role` that a request gets, or the code of its refusal.
    async fn decide(&self, claims: Value, source: Option<&str>, role: Option<&str>) -> String {
        let (source, role) = (source.map(Into::into), role.map(Into::into));
        match self.policy.grant(&self.caller(claims).await, source.as_ref(), role.as_ref()) {
            Ok(grant) => format!("{}.{}", grant.source(), grant.role()),
            Err(refusal) => refusal.code.as_str().into(),
        }
    }
}

#[tokio::test]
async fn a_grant_needs_a_certain_match_and_a_block_only_a_possible_one() {
    let email = |email, verified| json!({ "email": email, "email_verified": verified });
    let with_claim = json!({ "subject": "ada", "claims": { "tenant": 42 } });
    // A selector, a token's claims, whether a grant applies, and whether a block does.
    let cases = [
        (json!({ "subject": "ada" }), json!({}), true, true),
        (json!({ "subject": "Ada" }), json!({}), false, false),
        (json!({ "subject": "ada" }), json!({ "sub": " ada " }), false, true),
        (json!({ "subject": "ada", "issuer": "other" }), json!({}), false, false),
        (json!({ "group": "ada" }), json!({}), false, false),
        (json!({ "email": "Ada@corp.example" }), email("ada@CORP.example", true), true, true),
        (json!({ "email": "ada@corp.example" }), email("ada@corp.example", false), false, true),
        (json!({ "email": "ada@corp.example" }), email("bob@corp.example", true), false, false),
        (json!({ "group": "data" }), json!({ "groups": ["ops", "data"] }), true, true),
        (json!({ "group": "data" }), json!({ "groups": ["database"] }), false, false),
        (json!({ "group": "data" }), json!({ "hasgroups": true }), false, true),
        (with_claim.clone(), json!({ "tenant": "42" }), true, true),
        (with_claim.clone(), json!({ "tenant": 43 }), false, false),
        (with_claim, json!({}), false, false),
    ];
    for (selector, claims, is_granted, is_blocked) in cases {
        let case = format!("{selector} for {claims}");
        let granted =
            Fixture::new([allow(selector.clone())]).decide(claims.clone(), None, None).await;
        assert_eq!(granted, if is_granted { "shop.analyst" } else { "no_mapping" }, "{case}");
        let blocked = Fixture::new([block(selector)]).decide(claims, None, None).await;
        assert_eq!(blocked, if is_blocked { "forbidden" } else { "no_mapping" }, "{case}");
    }
}

#[tokio::test]
async fn a_block_overrides_every_grant_until_it_expires() {
    for (expires_at, expected) in [(FUTURE, "forbidden"), (PAST, "shop.analyst")] {
        let fixture = Fixture::new([
            allow(json!({ "subject": "ada", "priority": 100 })),
            block(json!({ "group": "left", "expires_at": expires_at })),
        ]);
        assert_eq!(fixture.decide(json!({ "groups": ["left"] }), None, None).await, expected);
    }
}

#[tokio::test]
async fn an_expired_grant_or_a_removed_role_is_passed_over() {
    let fixture = Fixture::new([
        allow(json!({ "subject": "ada", "role": "finance", "priority": 9, "expires_at": PAST })),
        allow(json!({ "subject": "ada", "role": "removed", "priority": 9 })),
        allow(json!({ "subject": "ada", "expires_at": FUTURE })),
    ]);
    assert_eq!(fixture.decide(json!({}), None, None).await, "shop.analyst");
    for role in ["finance", "removed"] {
        assert_eq!(fixture.decide(json!({}), None, Some(role)).await, "no_mapping");
    }
}

#[tokio::test]
async fn priority_chooses_among_roles_and_a_tie_is_ambiguous() {
    for (priority, expected) in [(1, "shop.finance"), (-1, "shop.analyst"), (0, "ambiguous")] {
        let fixture = Fixture::new([
            allow(json!({ "subject": "ada" })),
            allow(json!({ "subject": "ada", "role": "finance", "priority": priority })),
        ]);
        assert_eq!(fixture.decide(json!({}), None, None).await, expected);
        assert_eq!(fixture.decide(json!({}), None, Some("analyst")).await, "shop.analyst");
    }
}

#[tokio::test]
async fn priority_chooses_among_sources_and_a_tie_is_ambiguous() {
    for (priority, plain) in [(9, "shop.finance"), (-1, "hr.analyst"), (0, "ambiguous")] {
        let fixture = Fixture::new([
            allow(json!({ "subject": "ada", "role": "finance", "priority": priority })),
            allow(json!({ "subject": "ada", "source": "hr" })),
        ]);
        for (source, role, expected) in [
            (None, None, plain),
            (Some("hr"), None, "hr.analyst"),
            (None, Some("finance"), "shop.finance"),
            (Some("shop"), Some("analyst"), "no_mapping"),
        ] {
            assert_eq!(fixture.decide(json!({}), source, role).await, expected);
        }
    }
}

#[tokio::test]
async fn a_role_that_is_mapped_twice_is_granted_once_by_its_highest_priority() {
    let highest = allow(json!({ "group": "data", "priority": 2 }));
    let fixture = Fixture::new([allow(json!({ "subject": "ada" })), highest.clone()]);
    let caller = fixture.caller(json!({ "groups": ["data"] })).await;
    let grants = fixture.policy.grants(&caller).unwrap();
    let granted: Vec<_> = grants.iter().map(|grant| (grant.mapping(), grant.revision())).collect();
    assert_eq!(granted, [(&highest, REVISION)]);
}

#[tokio::test]
async fn a_manage_token_cannot_query() {
    let fixture = Fixture::new([allow(json!({ "subject": "ada" }))]);
    assert_eq!(fixture.decide(json!({ "aud": "manage" }), None, None).await, "forbidden");
}
