//! One row, in a buffer that is used again for the next.

use std::ops::Range;

#[derive(Debug, Default)]
pub struct Row {
    text: String,
    cells: Vec<Option<Range<usize>>>,
}

impl Row {
    pub fn clear(&mut self) {
        self.text.clear();
        self.cells.clear();
    }

    pub fn push(&mut self, cell: Option<&str>) {
        self.cells.push(cell.map(|cell| {
            let start = self.text.len();
            self.text.push_str(cell);
            start..self.text.len()
        }));
    }

    pub fn cells(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.cells.iter().map(|cell| self.text.get(cell.clone()?))
    }

    /// The bytes of all its cells.
    pub fn size(&self) -> usize {
        self.text.len()
    }
}

impl serde::Serialize for Row {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.cells())
    }
}
