"""Finds a test that would pass whatever the code does."""

import re
from collections.abc import Sequence

from resolverd.fixes.syntax.assertions import Reach, assertions_of
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import Test
from resolverd.fixes.syntax.tree import Node, Tree
from resolverd.fixes.syntax.values import imports_in, with_constants
from resolverd.fixes.syntax.words import names_called_in, names_in, words

_INSPECTS = re.compile(
    r"getsource|\b(?:hasattr|callable)\(|__code__|inspect\.signature|include_str!\(\"[^\"]*\.rs"
    r"|(?<!\w)dir\("
)
_READS = re.compile(r"readFile|read_text|read_bytes|open\(|read_to_string|ReadFile|readString")
_SOURCE_FILE = re.compile(r"""__file__\)|\.(?:py|[cm]?[jt]sx?|rs|go|java)["`]""")
# What such a test calls besides: none of it runs the project's code.
_PLUMBING = re.compile(
    r"assert\w*|expect|to[A-Z]\w*|ok|equal|strictEqual|match|doesNotMatch|is|true|false|getsource\w*|hasattr|getattr"
    r"|callable|dir|signature|open|read\w*|Read\w*|Path|URL|join|resolve|dirname|with_name|fileURLToPath|require|import"
    r"|String|str|len|count|includes|contains|Contains|indexOf|find|search|test|split\w*|strip|lower|unwrap|string"
    r"|parse|walk|any|all|isinstance"
)


def asserts_nothing(test: Test, helpers: Sequence[Tree]) -> bool:
    if test.node.tree.language.name == "go" and test.name.startswith("Example"):
        return False
    return not any(each.reach > Reach.NEVER for each in assertions_of(test, helpers)) and not _hands_over(test)


def only_reads_source(test: Test, helpers: Sequence[Tree]) -> bool:
    called = names_called_in(test.body)
    own = {name for name, module in imports_in(test.node.tree).items() if module.startswith(".")}
    if any(not _PLUMBING.fullmatch(name) or name in own for name in called):
        return False
    assertions = assertions_of(test, helpers)
    return bool(assertions) and all(_is_about_source(each.node, own) for each in assertions)


def _hands_over(test: Test) -> bool:
    """Whether it passes on the runner's means of failing, as in `check(t, ...)` or `run(done)`."""
    if test.node.tree.language.name not in ("go", "typescript"):
        return False
    parameters = test.body.get("parameters", "parameter")
    means = names_in(parameters) & {"t", "done"} if parameters else set()
    return any(part.text in means for each in test.body.find(Kind.ARGUMENTS) for part in each.parts)


def _is_about_source(assertion: Node, own: set[str]) -> bool:
    parts = [*with_constants([assertion]), *(each.parts[0] for each in assertion.ancestors(Kind.WITH))]
    tokens = [word for part in parts for word in words(part)]
    code = "".join(f" {word}" if word.isidentifier() else word for word in tokens).replace(". ", ".")
    looked_at = re.findall(r"(\w+)(?:\.\w+)*\.toString\(|(?:String\(|typeof) (\w+)(?![\w(])", code)
    prints_function = any(own.intersection(names) for names in looked_at)
    return prints_function or bool(_INSPECTS.search(code) or (_READS.search(code) and _SOURCE_FILE.search(code)))
