"""A syntax tree with character offsets, which is walked without recursion."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from resolverd.fixes.syntax.languages import Kind, Language, language_of, parser_for

# Deeper nodes hang side by side from the one at this depth, which bounds the cost of looking at ancestors.
MAX_DEPTH = 120


@dataclass(eq=False, repr=False, slots=True)
class Node:
    tree: "Tree"
    kind: Kind
    # The grammar's own names for the node, and for its role in its parent.
    type: str
    field: str | None
    is_named: bool
    start: int
    end: int
    parent: "Node | None"
    # The sibling before it.
    previous: "Node | None"
    children: list["Node"]
    # Where it and its descendants lie in `tree.nodes`.
    first: int
    last: int

    @property
    def text(self) -> str:
        return self.tree.text[self.start : self.end]

    @property
    def parts(self) -> list["Node"]:
        """Its children, without keywords and punctuation."""
        return [child for child in self.children if child.is_named]

    @property
    def inner(self) -> "Node":
        """What it stands for, without brackets, `await` or a cast."""
        node = self
        while node.kind is Kind.WRAPPER and node.parts and (len(node.parts) == 1 or node.type == "as_expression"):
            node = node.parts[0]
        return node

    def get(self, *fields: str) -> "Node | None":
        for field in fields:
            for child in self.children:
                if child.field == field:
                    return child
        return None

    def text_of(self, *fields: str) -> str:
        return child.text if (child := self.get(*fields)) else ""

    def find(self, *kinds: Kind) -> list["Node"]:
        """Returns those of itself and its descendants that are of those kinds, or all of them."""
        nodes = self.tree.nodes[self.first : self.last + 1]
        return [node for node in nodes if node.kind in kinds] if kinds else nodes

    def holds(self, other: "Node") -> bool:
        return other.tree is self.tree and self.first <= other.first <= self.last

    def ancestors(self, *kinds: Kind) -> Iterator["Node"]:
        node = self.parent
        while node:
            if not kinds or node.kind in kinds:
                yield node
            node = node.parent

    def enclosing(self, *kinds: Kind) -> "Node | None":
        return next(self.ancestors(*kinds), None)


@dataclass(eq=False, repr=False)
class Tree:
    language: Language
    text: str
    has_errors: bool
    # In the order of the text. Comments are left out.
    nodes: list[Node]

    @property
    def root(self) -> Node:
        return self.nodes[0]


def parse(path: str, text: str | None) -> Tree | None:
    """Returns None for an unknown language. An absent file is read as an empty one."""
    language = language_of(path)
    return _parse(language, text or "") if language else None


@functools.lru_cache(maxsize=6)
def _parse(language: Language, text: str) -> Tree:
    data = text.encode(errors="replace")
    parsed = parser_for(language).parse(data)
    offsets: Sequence[int] = range(len(data) + 1)
    if len(data) != len(text):
        offsets = list(itertools.accumulate((byte & 0xC0 != 0x80 for byte in data), initial=0))
    tree, cursor = Tree(language, text, parsed.root_node.has_error, []), parsed.walk()
    path: list[Node] = []
    while raw := cursor.node:
        kind = language.kinds.get(raw.type, Kind.OTHER) if raw.is_named else Kind.OTHER
        if kind is not Kind.COMMENT:
            parent = path[min(len(path), MAX_DEPTH) - 1] if path else None
            previous = parent.children[-1] if parent and parent.children else None
            span, at = (offsets[raw.start_byte], offsets[raw.end_byte]), len(tree.nodes)
            node = Node(tree, kind, raw.type, cursor.field_name, raw.is_named, *span, parent, previous, [], at, at)
            tree.nodes.append(node)
            if parent:
                parent.children.append(node)
            if cursor.goto_first_child():
                if len(path) >= MAX_DEPTH and kind is not Kind.STRING:
                    # Its children carry its text.
                    node.kind, node.end = Kind.OTHER, node.start
                path.append(node)
                continue
        while not cursor.goto_next_sibling():
            if not cursor.goto_parent():
                return tree
            closed = path.pop()
            closed.last = len(tree.nodes) - 1 if closed.children else closed.first
    return tree
