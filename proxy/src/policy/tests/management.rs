//! Permissions, the review of a change, and the explanation of a caller's access.

use dq_api::ErrorCode;
use dq_api::mapping::{Difference, Edit, EditRequest, Mark};

use super::*;

impl Fixture {
    fn permits<P: Permission>(&self, caller: &Caller) -> bool {
        Arc::clone(&self.policy).manager::<P>(caller).is_ok()
    }

    /// Reviews `mappings` as the admin `ada`.
    async fn review(&self, revision: Revision, mappings: &[Mapping]) -> Result<Difference, Error> {
        let caller = self.caller(json!({ "aud": "manage", "groups": ["admins"] })).await;
        let admin = Arc::clone(&self.policy).manager::<Admin>(&caller).unwrap();
        let edit = Edit::ReplaceAll(mappings.to_vec());
        let plan = admin.plan(&EditRequest { edit, revision: Some(revision), unblock: true })?;
        Ok(plan.review.difference)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_permission_needs_a_manage_token_a_certain_match_and_no_block() {
    let fixture = Fixture::new([block(json!({ "subject": "mallory" }))]);
    // A token's claims, and whether it is an admin, an auditor and a reader of the mappings.
    for (claims, expected) in [
        (json!({ "groups": ["admins"] }), [true, false, true]),
        (json!({ "email": "eve@corp.example", "email_verified": true }), [false, true, true]),
        (json!({ "email": "eve@corp.example" }), [false; 3]),
        (json!({ "hasgroups": true }), [false; 3]),
        (json!({ "groups": ["admins"], "aud": "query" }), [false; 3]),
        (json!({ "groups": ["admins"], "sub": "mallory" }), [false; 3]),
    ] {
        let caller = fixture.caller(merge(json!({ "aud": "manage" }), claims.clone())).await;
        let held = [
            fixture.permits::<Admin>(&caller),
            fixture.permits::<Auditor>(&caller),
            fixture.permits::<Reader>(&caller),
        ];
        assert_eq!(held, expected, "{claims}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_review_gives_the_difference_and_accepts_an_outdated_mapping_that_stays() {
    let outdated = allow(json!({ "subject": "bob", "role": "removed" }));
    let (old, new) = (allow(json!({ "subject": "cy" })), block(json!({ "subject": "cy" })));
    let fixture = Fixture::new([outdated.clone(), old.clone()]);
    let difference = fixture.review(REVISION, &[outdated, new.clone()]).await.unwrap();
    assert_eq!(difference, Difference { added: vec![new], removed: vec![old] });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_review_of_another_revision_is_a_conflict() {
    let refusal = Fixture::new([]).review(Revision(6), &[]).await.unwrap_err();
    assert_eq!(refusal.code, ErrorCode::Conflict);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_review_names_what_is_wrong_with_a_new_mapping() {
    let fixture = Fixture::new([]);
    let bob = |fields| allow(merge(json!({ "subject": "bob" }), fields));
    for (mappings, problem) in [
        (vec![bob(json!({})); 2], "is listed twice"),
        (vec![bob(json!({ "issuer": "locl" }))], "unknown issuer, `locl`"),
        (vec![bob(json!({ "source": "shp" }))], "unknown source, `shp`"),
        (vec![bob(json!({ "source": "hr", "role": "finance" }))], "unknown role, `finance`"),
        (vec![block(json!({ "subject": "ada" }))], "would block you"),
        (vec![block(json!({ "group": "admins" }))], "would block you"),
    ] {
        let refusal = fixture.review(REVISION, &mappings).await.unwrap_err();
        assert_eq!(refusal.code, ErrorCode::BadRequest);
        assert!(refusal.message.contains(problem), "{}", refusal.message);
    }
}

#[test]
fn an_access_check_says_why_each_mapping_was_passed_over() {
    let fixture = Fixture::new([
        allow(json!({ "subject": "ada" })),
        allow(json!({ "subject": "ada", "expires_at": PAST })),
        allow(json!({ "subject": "ada", "role": "removed" })),
        allow(json!({ "subject": "ada", "claims": { "tenant": 42 } })),
        allow(json!({ "email": "ada@corp.example" })),
    ]);
    let login = json!({
        "issuer": "local", "subject": "ada", "email": "ada@corp.example", "email_unverified": true,
    });
    let check = fixture.policy.check_access(&from_value(login).unwrap()).unwrap();
    let roles: Vec<_> = check.roles.iter().map(|it| (it.role.as_str(), it.default)).collect();
    assert_eq!(roles, [("analyst", true)]);
    let marks: Vec<_> = check.passed_over.into_iter().map(|it| it.marks).collect();
    let expected = [Mark::Expired, Mark::UnknownRole, Mark::ClaimsUnmet, Mark::EmailUnverified];
    assert_eq!(marks, expected.map(|mark| vec![mark]));
}
