//! What the proxy and its clients agree on: wire types, error codes, and the audit record format
//! with its verifier.

pub mod access_request;
pub mod audit;
mod column_name;
pub mod error;
mod lenient;
pub mod limits;
mod logical_type;
pub mod login;
pub mod mapping;
pub mod masks;
pub mod names;
mod open_enum;
mod param;
pub mod query;
pub mod reveal;
pub mod schema;
pub mod text;
pub mod values;
pub mod whoami;

pub use column_name::ColumnName;
pub use error::{Error, ErrorCode};
pub use names::{IssuerName, QueryId, RequestId, Revision, RoleName, SourceName, TableName};
pub use open_enum::OtherName;
