//! The parser's events, laid out flat. Nothing that walks or drops this tree recurses, and building
//! it takes linear time, which squawk's own tree does not on a long chain of operators.

use std::ops::Range;

use dq_api::Error;
use squawk_parser::{EntryPoint, LexedStr, StrStep, SyntaxKind};

pub struct Tree<'a> {
    pub sql: &'a str,
    /// The tokens, without whitespace and comments.
    pub tokens: Vec<Token<'a>>,
    /// The nodes in the order of their first token, each before its children.
    pub nodes: Vec<Node>,
    /// The first thing that the lexer could not read.
    pub lexer_error: Option<ParseError>,
    /// The first thing that the parser did not expect.
    pub parser_error: Option<ParseError>,
}

pub struct Token<'a> {
    pub kind: SyntaxKind,
    pub text: &'a str,
    pub offset: usize,
}

pub struct Node {
    pub kind: SyntaxKind,
    pub tokens: Range<usize>,
    parent: Option<usize>,
}

pub struct ParseError {
    pub offset: usize,
    pub text: String,
}

impl<'a> Tree<'a> {
    pub fn parse(sql: &'a str) -> Self {
        let tree = Self::read(sql, sql);
        match tree.parser_error.as_ref().and_then(|_| tree.with_cte_names_masked()) {
            Some(masked) => Self::read(sql, &masked),
            None => tree,
        }
    }

    /// The server lets a CTE be named `update`, and the parser does not. No statement has `AS` or
    /// `(` after its verb as a CTE's name does, so such a word is masked to parse as a plain name.
    fn with_cte_names_masked(&self) -> Option<String> {
        use SyntaxKind::*;
        let mut masked = None::<String>;
        for [before, word, after] in self.tokens.array_windows() {
            let is_name = match word.kind {
                INSERT_KW | UPDATE_KW | DELETE_KW | MERGE_KW | RECURSIVE_KW => {
                    matches!(after.kind, AS_KW | L_PAREN)
                }
                VALUES_KW => after.kind == AS_KW,
                _ => false,
            };
            if is_name && matches!(before.kind, WITH_KW | RECURSIVE_KW | COMMA) {
                let masked = masked.get_or_insert_with(|| self.sql.to_owned());
                masked.replace_range(word.offset..=word.offset, "_");
            }
        }
        masked
    }

    /// The kinds come from `masked`, which has the same tokens, and the texts from `sql`.
    fn read(sql: &'a str, masked: &str) -> Self {
        let lexed = LexedStr::new(masked);
        let lexer_error = lexed.errors().next().map(|(range, text)| ParseError {
            offset: range.start as usize,
            text: text.to_owned(),
        });
        let mut tree =
            Self { sql, tokens: Vec::new(), nodes: Vec::new(), lexer_error, parser_error: None };
        let (mut open, mut offset) = (None, 0);
        let events = EntryPoint::SourceFile.parse(&lexed.to_input());
        let whole = lexed.intersperse_trivia(&events, &mut |step| match step {
            StrStep::Token { kind, text } => {
                if let Some(text) = sql.get(offset..offset + text.len())
                    && !kind.is_trivia()
                {
                    tree.tokens.push(Token { kind, text, offset });
                }
                offset += text.len();
            }
            StrStep::Enter { kind } => {
                let (start, parent) = (tree.tokens.len(), open.replace(tree.nodes.len()));
                tree.nodes.push(Node { kind, tokens: start..start, parent });
            }
            StrStep::Exit => {
                if let Some(node) = open.and_then(|index| tree.nodes.get_mut(index)) {
                    node.tokens.end = tree.tokens.len();
                    open = node.parent;
                }
            }
            StrStep::Error { msg, pos } => {
                tree.parser_error
                    .get_or_insert_with(|| ParseError { offset: pos, text: msg.into() });
            }
        });
        if !whole {
            tree.parser_error.get_or_insert(ParseError { offset, text: String::new() });
        }
        tree
    }

    pub fn parent(&self, node: &Node) -> Option<&Node> {
        self.nodes.get(node.parent?)
    }

    pub fn is_child_of(&self, node: &Node, kind: SyntaxKind) -> bool {
        self.parent(node).is_some_and(|parent| parent.kind == kind)
    }

    /// The kind of the token at `index`, or `EOF`.
    pub fn kind_at(&self, index: usize) -> SyntaxKind {
        self.tokens.get(index).map_or(SyntaxKind::EOF, |token| token.kind)
    }

    pub fn text_at(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.text)
    }

    pub fn offset_at(&self, index: usize) -> usize {
        self.tokens.get(index).map_or(self.sql.len(), |token| token.offset)
    }

    pub fn follows(&self, node: &Node, kind: SyntaxKind) -> bool {
        node.tokens.start.checked_sub(1).is_some_and(|before| self.kind_at(before) == kind)
    }

    /// Points `error` at the token at `index`.
    pub fn point(&self, error: Error, index: usize) -> Error {
        error.at(self.sql, self.offset_at(index))
    }
}
