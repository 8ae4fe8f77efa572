//! Which parts of a statement depend on which. A node is a column of a table or of a subquery, or
//! the set of rows that one has.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node(usize);

#[derive(Default)]
pub struct Graph {
    nodes: usize,
    /// The first node of each pair depends on the second.
    edges: Vec<(Node, Node)>,
}

pub struct NodeSet(Vec<bool>);

impl Graph {
    pub fn add(&mut self) -> Node {
        self.nodes += 1;
        Node(self.nodes - 1)
    }

    pub fn link(&mut self, from: Node, to: impl IntoIterator<Item = Node>) {
        self.edges.extend(to.into_iter().map(|to| (from, to)));
    }

    pub fn add_depending_on(&mut self, others: impl IntoIterator<Item = Node>) -> Node {
        let node = self.add();
        self.link(node, others);
        node
    }

    /// `root`, and the nodes that it depends on through any chain.
    pub fn needed_by(mut self, root: Node) -> NodeSet {
        self.edges.sort_unstable();
        let (mut set, mut pending) = (vec![false; self.nodes], vec![root]);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut set[node.0], true) {
                let edges = &self.edges[self.edges.partition_point(|(from, _)| *from < node)..];
                let edges = edges.iter().take_while(|(from, _)| *from == node);
                pending.extend(edges.map(|(_, to)| *to));
            }
        }
        NodeSet(set)
    }
}

impl NodeSet {
    pub fn has(&self, node: Node) -> bool {
        self.0[node.0]
    }
}
