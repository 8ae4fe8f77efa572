//! The sections of the console's menu, and who sees each.

use crate::policy::{Approver, Auditor, ConsoleUser, Manager, Reader, Revealer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Queries,
    Review,
    Mappings,
    History,
    Check,
    Requests,
    Reveal,
    Integrity,
}

/// A section's link, its name, and the test of the permission that its pages need.
type MenuEntry = (&'static str, &'static str, fn(&Manager<ConsoleUser>) -> bool);

impl Section {
    const ALL: &[Self] = &[
        Self::Queries,
        Self::Review,
        Self::Mappings,
        Self::History,
        Self::Check,
        Self::Requests,
        Self::Reveal,
        Self::Integrity,
    ];

    /// In the order of the menu. The first is the person's home page.
    pub fn visible_to(user: &Manager<ConsoleUser>) -> Vec<Self> {
        Self::ALL.iter().copied().filter(|section| section.entry().2(user)).collect()
    }

    pub const fn link(self) -> &'static str {
        self.entry().0
    }

    pub const fn name(self) -> &'static str {
        self.entry().1
    }

    const fn entry(self) -> MenuEntry {
        match self {
            Self::Queries => ("queries?since=7d", "Queries", Manager::is_also::<Auditor>),
            Self::Review => ("review", "Access review", Manager::is_also::<Auditor>),
            Self::Mappings => ("mappings", "Mappings", Manager::is_also::<Reader>),
            Self::History => ("history", "History", Manager::is_also::<Reader>),
            Self::Check => ("check", "Access check", Manager::is_also::<Reader>),
            Self::Requests => ("requests", "Requests", Manager::is_also::<Approver>),
            Self::Reveal => ("reveal", "Reveal", Manager::is_also::<Revealer>),
            Self::Integrity => ("integrity", "Integrity", Manager::is_also::<Auditor>),
        }
    }
}
