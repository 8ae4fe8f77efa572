//! Finds the mappings that a removal describes.

use dq_api::mapping::{Mapping, Selector, with_list};
use dq_api::text::nearest;
use dq_api::{Error, ErrorCode, RoleName, SourceName};

#[derive(Clone, Copy, PartialEq)]
pub enum Selection<'a> {
    Grants { source: Option<&'a SourceName>, role: Option<&'a RoleName> },
    Blocks,
}

impl Selection<'_> {
    /// The mappings of `who` that fit. Several are an error unless `all` is set.
    pub fn choose<'a>(
        self,
        who: &Selector,
        all: bool,
        mappings: &'a [Mapping],
    ) -> Result<Vec<&'a Mapping>, Error> {
        let found: Vec<&Mapping> =
            mappings.iter().filter(|it| who.covers(&it.who) && self.fits(it)).collect();
        // A selector cannot say "without claims", so an exact match is preferred when the mapping
        // is fully specified.
        let in_full =
            matches!(self, Self::Blocks | Self::Grants { source: Some(_), role: Some(_) });
        let exact: Vec<&Mapping> =
            found.iter().copied().filter(|it| in_full && it.who.is_equivalent_to(who)).collect();
        match (found.len(), exact.len()) {
            (0, _) => Err(self.not_found(who, mappings)),
            (1, _) => Ok(found),
            _ if all => Ok(found),
            (_, 1) => Ok(exact),
            (several, _) => {
                let lead = format!("nothing was removed, since {several} mappings match");
                Err(ErrorCode::Ambiguous
                    .because(with_list(&lead, found))
                    .with_hint("choose one with --source, --role or --claim, or add --all"))
            }
        }
    }

    fn fits(self, mapping: &Mapping) -> bool {
        match (self, mapping.effect.role()) {
            (Self::Grants { source, role }, Some((its_source, its_role))) => {
                source.is_none_or(|it| it == its_source) && role.is_none_or(|it| it == its_role)
            }
            (selection, role) => selection == Self::Blocks && role.is_none(),
        }
    }

    fn not_found(self, who: &Selector, mappings: &[Mapping]) -> Error {
        let theirs: Vec<&Mapping> =
            mappings.iter().filter(|it| it.who.has_identity_of(who)).collect();
        if theirs.is_empty() {
            return ErrorCode::NotFound
                .because(format!("there is no mapping for {who}"))
                .with_hint(suggest(who, mappings));
        }
        let kind = if self == Self::Blocks { "block" } else { "grant" };
        let only_blocks = self != Self::Blocks && theirs.iter().all(|it| Self::Blocks.fits(it));
        let error = ErrorCode::NotFound
            .because(with_list(&format!("no {kind} matches, and they have only"), theirs));
        if only_blocks { error.with_hint("to lift a block, add --unblock") } else { error }
    }
}

fn suggest(who: &Selector, mappings: &[Mapping]) -> String {
    let near = nearest(who.identity.parts().1, mappings.iter().map(|it| it.who.identity.parts().1));
    match mappings.iter().find(|it| near.first() == Some(&it.who.identity.parts().1)) {
        Some(near) => format!("did you mean {}?", near.who),
        None => "they may have access through another name, such as a group: \
                 `dqctl mappings block` ends that too"
            .into(),
    }
}
