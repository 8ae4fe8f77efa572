//! What a table or view consists of, and what it draws on. Names are as the database keeps them.

use dq_api::TableName;
use serde::{Deserialize, Serialize};

/// A table with more partitions or children than this is logged without them, as incomplete.
pub const MAX_DESCENDANTS: usize = 32;

#[derive(Debug, Serialize, Deserialize)]
pub struct Definition {
    pub name: TableName,
    /// In the table's order, with any that only a name can select last. They include the columns
    /// that the role may not read, if the database shows those.
    pub columns: Vec<DefinedColumn>,
    /// The role may select only some columns, and the database does not show it the others.
    #[serde(default)]
    pub has_unseen_columns: bool,
    /// It is a view that may read columns which the database does not show the role.
    #[serde(default)]
    pub reads_unseen_columns: bool,
    pub content: Content,
    /// The tables that hold this one's rows too, because it is their partition or child.
    pub ancestors: Vec<Ancestor>,
    /// Its partitions and children at every level. An engine may stop at one over the limit.
    pub descendants: Vec<TableName>,
    /// The name means the view that a role with masks has in place of this table. `columns` are then
    /// only those that the view has.
    pub is_stand_in: bool,
    /// The columns that such a view shows as pseudonyms. `engines/masks` fills this in.
    #[serde(default)]
    pub masked: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DefinedColumn {
    pub name: String,
    /// False for a column that `*` leaves out.
    pub is_in_star: bool,
    /// The columns of the same table that this one is generated from, or is another name for.
    pub sources: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Content {
    Stored,
    View {
        sql: String,
        /// Any query of the view reads every column that `sql` names, whichever outputs it uses.
        is_read_whole: bool,
    },
    /// It shows other tables' values, and dq cannot see which.
    Opaque,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ancestor {
    pub name: TableName,
    pub columns: Vec<String>,
}

impl Definition {
    /// For a table or view that has no partitions and is not one.
    pub fn new(name: TableName, columns: Vec<DefinedColumn>, content: Content) -> Self {
        let (ancestors, descendants, masked) = Default::default();
        Self {
            name,
            columns,
            content,
            ancestors,
            descendants,
            has_unseen_columns: false,
            reads_unseen_columns: false,
            is_stand_in: false,
            masked,
        }
    }

    /// Roughly how much memory it takes, together with the outline of a view.
    pub fn size(&self) -> usize {
        const NAME_BYTES: usize = 128;
        const OUTLINE_BYTES_PER_BYTE: usize = 32;
        let sources: usize = self.columns.iter().map(|it| 1 + it.sources.len()).sum();
        let inherited: usize = self.ancestors.iter().map(|it| 1 + it.columns.len()).sum();
        let sql = if let Content::View { sql, .. } = &self.content { sql.len() } else { 0 };
        NAME_BYTES * (sources + inherited + self.descendants.len()) + OUTLINE_BYTES_PER_BYTE * sql
    }
}
