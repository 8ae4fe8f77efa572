//! `GET /v1/mappings/who-can`: the roles that reach a table or a column, and who has those roles.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{MarkedMapping, Selector};
use crate::audit::TableRead;
use crate::open_enum::open_enum;
use crate::{Revision, RoleName, SourceName, TableName, lenient};

#[derive(Debug, Clone, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WhoCanRequest {
    pub source: SourceName,
    /// `TABLE` or `TABLE.COLUMN`, with or without a schema, in any letter case.
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct WhoCan {
    pub revision: Revision,
    /// The roles that can read it, or perhaps can.
    pub roles: Vec<RoleAccess>,
    /// The source's other roles.
    pub without_access: Vec<RoleName>,
    /// If no role is known to read it, the readable names that are most like it.
    pub similar: Vec<String>,
    /// If a role gets it as pseudonyms, the callers who may turn those back into values.
    #[schema(value_type = Vec<Object>)]
    #[serde(deserialize_with = "lenient::read")]
    pub may_reveal: Vec<Selector>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RoleAccess {
    pub role: RoleName,
    pub access: Access,
    /// Some of the ways in which it reads the table or column, with the direct ones first.
    pub reads: Vec<TableRead>,
    /// Some of the tables and views that it can select from, and that may or may not lead there.
    pub perhaps_via: Vec<TableName>,
    /// How many entries the two lists leave out.
    pub left_out: usize,
    /// Why the role's grants could not be read.
    pub error: Option<String>,
    /// The mappings in force that give the role.
    pub mappings: Vec<MarkedMapping>,
    /// The callers who may ask for the role.
    #[schema(value_type = Vec<Object>)]
    #[serde(deserialize_with = "lenient::read")]
    pub may_request: Vec<Selector>,
}

open_enum! {
    Access {
        Clear = "clear",
        /// It gets only pseudonyms.
        Masked = "masked",
        /// dq cannot tell.
        Perhaps = "perhaps",
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Clear { "in the clear" } else { self.as_str() })
    }
}

impl WhoCan {
    /// The warning for a person if no role is known to read the name, which may be a typo.
    pub fn describe_no_reader(&self) -> Option<String> {
        let doubt = match self.similar.as_slice() {
            [] => "check its spelling".into(),
            names => format!("did you mean {}?", names.join(" or ")),
        };
        let has_reader = self.roles.iter().any(|role| !role.reads.is_empty());
        (!has_reader)
            .then(|| format!("no role is known to read a table or column of that name: {doubt}"))
    }
}
