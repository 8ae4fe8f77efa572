//! What a query reads, as the log records it.

use dq_api::audit::TableRead;

#[derive(Debug, Clone)]
pub struct Reads {
    pub tables: Vec<TableRead>,
    /// False if the query may read more than `tables` lists.
    pub is_complete: bool,
}

impl Reads {
    pub const NOTHING: Self = Self { tables: Vec::new(), is_complete: true };
}
