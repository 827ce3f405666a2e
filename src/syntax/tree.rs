//! A syntax tree in one flat list, so that walking it needs no recursion however deep the source nests.

use std::ops::Range;

/// Real code stays far below this. Past it, asking each node for its ancestors would take too long.
const DEEPEST: usize = 500;

struct Entry {
    kind: u16,
    field: Option<std::num::NonZeroU16>,
    is_named: bool,
    range: Range<usize>,
    line: usize,
    parent: usize,
    previous: Option<usize>,
    /// The index after its last descendant.
    end: usize,
}

pub(super) struct Tree<'a> {
    source: &'a str,
    /// Each node comes before its descendants.
    nodes: Vec<Entry>,
    grammar: tree_sitter::Language,
    pub(super) has_errors: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    tree: &'a Tree<'a>,
    index: usize,
}

/// A replacement for some bytes of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Edit {
    pub(crate) range: Range<usize>,
    pub(crate) text: String,
}

impl Edit {
    pub(crate) fn insert(at: usize, text: impl Into<String>) -> Self {
        Self { range: at..at, text: text.into() }
    }
}

/// The text with these edits. One that overlaps an earlier one is left out.
pub(crate) fn apply<'a>(text: &str, edits: impl IntoIterator<Item = &'a Edit>) -> String {
    let mut edits: Vec<&Edit> = edits.into_iter().collect();
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
    for edit in edits {
        if edit.range.start >= copied {
            edited += &text[copied..edit.range.start];
            edited += &edit.text;
            copied = edit.range.end;
        }
    }
    edited + &text[copied..]
}

impl<'a> Tree<'a> {
    pub(super) fn new(grammar: tree_sitter::Language, source: &'a str) -> Option<Self> {
        let mut parser = tree_sitter::Parser::new();
        parser.set_language(&grammar).ok()?;
        let syntax = parser.parse(source, None)?;
        let mut cursor = syntax.walk();
        let (mut nodes, mut open, mut previous) = (Vec::<Entry>::new(), Vec::new(), None);
        'walk: loop {
            let node = cursor.node();
            source.get(node.byte_range()).filter(|_| open.len() < DEEPEST)?;
            nodes.push(Entry {
                kind: node.kind_id(),
                field: cursor.field_id(),
                is_named: node.is_named(),
                range: node.byte_range(),
                line: node.start_position().row + 1,
                parent: open.last().copied().unwrap_or(0),
                previous: previous.take(),
                end: 0,
            });
            open.push(nodes.len() - 1);
            if cursor.goto_first_child() {
                continue;
            }
            while let Some(finished) = open.pop() {
                nodes[finished].end = nodes.len();
                if cursor.goto_next_sibling() {
                    previous = Some(finished);
                    continue 'walk;
                }
                cursor.goto_parent();
            }
            return Some(Self { source, nodes, grammar, has_errors: syntax.root_node().has_error() });
        }
    }

    pub(super) fn root(&self) -> Node<'_> {
        Node { tree: self, index: 0 }
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.tree.nodes[self.index]
    }

    fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub(super) fn kind(self) -> &'a str {
        self.tree.grammar.node_kind_for_id(self.entry().kind).unwrap_or_default()
    }

    pub(super) fn is(self, kinds: &[&str]) -> bool {
        self.entry().is_named && kinds.contains(&self.kind())
    }

    pub(super) fn is_comment(self) -> bool {
        self.kind().ends_with("comment")
    }

    pub(super) fn text(self) -> &'a str {
        &self.source()[self.range()]
    }

    pub(super) fn source(self) -> &'a str {
        self.tree.source
    }

    pub(super) fn range(self) -> Range<usize> {
        self.entry().range.clone()
    }

    pub(super) fn line(self) -> usize {
        self.entry().line
    }

    /// The name by which its parent knows it.
    pub(super) fn role(self) -> Option<&'a str> {
        self.tree.grammar.field_name_for_id(self.entry().field?.get())
    }

    pub(super) fn field(self, name: &str) -> Option<Self> {
        self.children().find(|child| child.role() == Some(name))
    }

    /// The text of a field, or nothing.
    pub(super) fn text_of(self, field: &str) -> &'a str {
        self.field(field).map_or("", Self::text)
    }

    pub(super) fn parent(self) -> Option<Self> {
        (self.index > 0).then(|| self.at(self.entry().parent))
    }

    /// From its parent outwards.
    pub(super) fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    /// From the nearest backwards.
    pub(super) fn earlier_siblings(self) -> impl Iterator<Item = Self> {
        let previous = |node: &Self| Some(node.at(node.entry().previous?));
        std::iter::successors(previous(&self), previous)
    }

    /// Itself, and the siblings after it.
    pub(super) fn and_later_siblings(self) -> impl Iterator<Item = Self> {
        let end = self.parent().map_or(0, |parent| parent.entry().end);
        std::iter::successors(Some(self), move |node| (node.entry().end < end).then(|| node.at(node.entry().end)))
    }

    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        let inside = move |index| (index < self.entry().end).then(|| self.at(index));
        std::iter::successors(inside(self.index + 1), move |child| inside(child.entry().end))
    }

    /// Its children, less punctuation and comments.
    pub(super) fn parts(self) -> impl Iterator<Item = Self> {
        self.children().filter(|child| child.entry().is_named && !child.is_comment())
    }

    /// The keywords and punctuation among its children.
    pub(super) fn symbols(self) -> impl Iterator<Item = Self> {
        self.children().filter(|child| !child.entry().is_named)
    }

    /// Itself, and all that is inside it.
    pub(super) fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().end).map(move |index| self.at(index))
    }

    pub(super) fn contains(self, other: Self) -> bool {
        (self.index..self.entry().end).contains(&other.index)
    }

    pub(super) fn replaced_by(self, text: impl Into<String>) -> Edit {
        Edit { range: self.range(), text: text.into() }
    }
}
