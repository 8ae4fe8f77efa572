//! Finds the mappings that almost name a login, to explain why it gets no role.

use std::collections::HashSet;

use dq_api::mapping::{Effect, Mapping, NearMiss};
use dq_api::text::nearest;

use super::Policy;
use super::matching::Principal;

const MAX_NEAR_MISSES: usize = 10;
/// Each name is compared with every mapping, so their number is limited.
const MAX_NAMES_COMPARED: usize = 50;

/// How a mapping differs from a login. The closest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Miss {
    Issuer,
    Kind,
    LetterCase,
    Prefix,
    Spelling,
}

impl Policy {
    pub(super) fn near_misses(&self, principal: &impl Principal) -> Vec<NearMiss> {
        let login = principal.identifiers();
        let names = (login.subject.map(|it| ("subject", it)).into_iter())
            .chain(login.email.map(|it| ("email", it)))
            .chain(login.groups.iter().map(|it| ("group", it.as_str())));
        let naming: HashSet<_> = self.lookup(principal).collect();
        let grants = self.mappings.mappings.iter().filter(|it| it.effect != Effect::Block);
        let grants: Vec<&Mapping> = grants.filter(|it| !naming.contains(it)).collect();

        let mut misses = Vec::new();
        for (kind, name) in names.take(MAX_NAMES_COMPARED) {
            let similar = nearest(name, grants.iter().map(|it| it.who.identity.parts().1));
            for mapping in &grants {
                let (its_kind, its_name) = mapping.who.identity.parts();
                let is_same = its_name.eq_ignore_ascii_case(name);
                let miss = match (mapping.who.issuer == *login.issuer, its_kind == kind) {
                    (false, true) if is_same => Miss::Issuer,
                    (true, false) if is_same => Miss::Kind,
                    (true, true) if is_same => Miss::LetterCase,
                    (true, true) if last_part(its_name) == last_part(name) => Miss::Prefix,
                    (true, true) if similar.contains(&its_name) => Miss::Spelling,
                    _ => continue,
                };
                misses.push((miss, *mapping, kind, name));
            }
        }
        misses.sort_by_key(|(miss, ..)| *miss);
        let mut seen = HashSet::new();
        misses.retain(|(_, mapping, ..)| seen.insert(*mapping));
        let described = misses.into_iter().map(|(miss, mapping, kind, name)| NearMiss {
            mapping: mapping.clone(),
            reason: match miss {
                Miss::Issuer => "another issuer".into(),
                Miss::Kind => format!("the login has this name as its {kind}"),
                Miss::LetterCase => format!("other letter case than {name}"),
                Miss::Prefix => format!("another prefix than {name}"),
                Miss::Spelling => format!("spelled like {name}"),
            },
        });
        described.take(MAX_NEAR_MISSES).collect()
    }
}

/// The name without what providers put before it, as in `/eng/data`, `CORP\data` or `auth0|42`.
fn last_part(name: &str) -> &str {
    name.rsplit(['/', '\\', '|']).next().unwrap_or(name)
}
