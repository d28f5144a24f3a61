"""The languages that can be parsed, and what each grammar calls the kinds of node that they share."""

import enum
import functools
import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tree_sitter


class Kind(enum.Enum):
    ARGUMENTS = enum.auto()
    ASSERT = enum.auto()
    ASSIGNMENT = enum.auto()
    BLOCK = enum.auto()
    CALL = enum.auto()
    CASE = enum.auto()
    # Also a Rust module or impl: whatever gives its name to the functions in it.
    CLASS = enum.auto()
    COLLECTION = enum.auto()
    COMMENT = enum.auto()
    CONSTANT = enum.auto()
    DECORATOR = enum.auto()
    FUNCTION = enum.auto()
    HANDLER = enum.auto()
    # Also a conditional expression.
    IF = enum.auto()
    IMPORT = enum.auto()
    # A `break` or `continue`.
    JUMP = enum.auto()
    LOOP = enum.auto()
    MEMBER = enum.auto()
    NAME = enum.auto()
    NUMBER = enum.auto()
    OPERATION = enum.auto()
    PAIR = enum.auto()
    RAISE = enum.auto()
    RETURN = enum.auto()
    STRING = enum.auto()
    SWITCH = enum.auto()
    TRY = enum.auto()
    # Only where types have no effect at run time.
    TYPE = enum.auto()
    WITH = enum.auto()
    # Stands for its one part: brackets, `await`, a statement that is an expression.
    WRAPPER = enum.auto()
    OTHER = enum.auto()


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    # The function of the module `tree_sitter_NAME` that returns the grammar.
    loader: str
    kinds: Mapping[str, Kind]


_SHARED = {
    Kind.ARGUMENTS: "argument_list arguments",
    Kind.ASSERT: "assert_statement",
    Kind.ASSIGNMENT: "assignment_expression variable_declarator",
    Kind.BLOCK: "block",
    Kind.CALL: "call_expression",
    Kind.COMMENT: "comment line_comment block_comment",
    Kind.CONSTANT: "true false",
    Kind.DECORATOR: "decorator",
    Kind.HANDLER: "catch_clause",
    Kind.IF: "if_statement ternary_expression",
    Kind.IMPORT: "import_statement import_declaration",
    Kind.JUMP: "break_statement continue_statement",
    Kind.LOOP: "for_statement while_statement",
    Kind.NAME: "identifier field_identifier type_identifier",
    Kind.OPERATION: "binary_expression unary_expression",
    Kind.PAIR: "pair",
    Kind.RAISE: "throw_statement",
    Kind.RETURN: "return_statement",
    Kind.STRING: "string string_literal raw_string_literal",
    Kind.TRY: "try_statement",
    Kind.WRAPPER: "expression_statement parenthesized_expression await_expression",
}
_PYTHON = {
    Kind.ASSIGNMENT: "assignment augmented_assignment",
    Kind.BLOCK: "module",
    Kind.CALL: "call",
    Kind.CASE: "case_clause",
    Kind.CLASS: "class_definition",
    Kind.COLLECTION: "list tuple set dictionary expression_list",
    Kind.COMMENT: "line_continuation",
    Kind.CONSTANT: "none ellipsis",
    Kind.FUNCTION: "function_definition lambda",
    Kind.HANDLER: "except_clause",
    Kind.IF: "elif_clause conditional_expression",
    Kind.IMPORT: "import_from_statement future_import_statement",
    Kind.MEMBER: "attribute subscript",
    Kind.NUMBER: "integer float",
    Kind.OPERATION: "comparison_operator boolean_operator binary_operator unary_operator not_operator",
    Kind.RAISE: "raise_statement",
    Kind.SWITCH: "match_statement",
    Kind.TYPE: "type",
    Kind.WITH: "with_statement",
    Kind.WRAPPER: "await",
}
_TYPESCRIPT = {
    Kind.BLOCK: "program statement_block class_body",
    Kind.CALL: "new_expression",
    Kind.CASE: "switch_case",
    Kind.CLASS: "class_declaration abstract_class_declaration class",
    Kind.COLLECTION: "array object",
    Kind.CONSTANT: "null undefined",
    Kind.FUNCTION: "function_declaration function_expression arrow_function method_definition generator_function "
    "generator_function_declaration",
    Kind.LOOP: "for_in_statement",
    Kind.MEMBER: "member_expression subscript_expression",
    Kind.NAME: "property_identifier shorthand_property_identifier shorthand_property_identifier_pattern",
    Kind.NUMBER: "number",
    Kind.STRING: "template_string regex",
    Kind.SWITCH: "switch_statement",
    Kind.TYPE: "type_annotation type_arguments type_parameters type_predicate_annotation interface_declaration "
    "type_alias_declaration",
    Kind.WRAPPER: "as_expression satisfies_expression non_null_expression lexical_declaration variable_declaration",
}
_RUST = {
    Kind.ARGUMENTS: "token_tree",
    Kind.ASSIGNMENT: "let_declaration const_item static_item",
    Kind.BLOCK: "source_file declaration_list",
    Kind.CALL: "macro_invocation",
    Kind.CASE: "match_arm",
    Kind.CLASS: "mod_item impl_item trait_item",
    Kind.COLLECTION: "array_expression tuple_expression",
    Kind.CONSTANT: "boolean_literal",
    Kind.DECORATOR: "attribute_item",
    Kind.FUNCTION: "function_item closure_expression",
    Kind.IF: "if_expression",
    Kind.IMPORT: "use_declaration",
    Kind.JUMP: "break_expression continue_expression",
    Kind.LOOP: "for_expression while_expression",
    Kind.MEMBER: "field_expression",
    Kind.NUMBER: "integer_literal float_literal",
    Kind.RETURN: "return_expression",
    Kind.STRING: "char_literal",
    Kind.SWITCH: "match_expression",
}
_GO = {
    Kind.ASSIGNMENT: "assignment_statement short_var_declaration const_spec var_spec",
    Kind.BLOCK: "source_file statement_list",
    Kind.CASE: "expression_case",
    Kind.COLLECTION: "literal_value",
    Kind.CONSTANT: "nil",
    Kind.FUNCTION: "function_declaration method_declaration func_literal",
    Kind.MEMBER: "selector_expression index_expression",
    Kind.NUMBER: "int_literal float_literal",
    Kind.PAIR: "keyed_element",
    Kind.STRING: "interpreted_string_literal rune_literal",
    Kind.SWITCH: "expression_switch_statement",
    Kind.WRAPPER: "expression_list literal_element",
}
_JAVA = {
    Kind.BLOCK: "program class_body constructor_body",
    Kind.CALL: "method_invocation object_creation_expression",
    Kind.CASE: "switch_block_statement_group switch_rule",
    Kind.CLASS: "class_declaration interface_declaration enum_declaration record_declaration",
    Kind.COLLECTION: "array_initializer element_value_array_initializer",
    Kind.CONSTANT: "null_literal",
    Kind.DECORATOR: "annotation marker_annotation",
    Kind.FUNCTION: "method_declaration constructor_declaration lambda_expression",
    Kind.LOOP: "enhanced_for_statement",
    Kind.MEMBER: "field_access array_access",
    Kind.NUMBER: "decimal_integer_literal decimal_floating_point_literal hex_integer_literal",
    Kind.STRING: "character_literal",
    Kind.SWITCH: "switch_expression",
    Kind.TRY: "try_with_resources_statement",
}


def _language(name: str, own: Mapping[Kind, str], loader: str = "language") -> Language:
    kinds = {type_: kind for table in (_SHARED, own) for kind, types in table.items() for type_ in types.split()}
    return Language(name, loader, kinds)


_BY_SUFFIX = {
    ".py": _language("python", _PYTHON),
    ".rs": _language("rust", _RUST),
    ".go": _language("go", _GO),
    ".java": _language("java", _JAVA),
    **dict.fromkeys((".ts", ".mts", ".cts"), _language("typescript", _TYPESCRIPT, "language_typescript")),
    # Any JavaScript file may hold JSX.
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".tsx"), _language("typescript", _TYPESCRIPT, "language_tsx")),
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(os.path.splitext(path)[1])


def parser_for(language: Language) -> "tree_sitter.Parser":
    """Returns a new parser, since threads cannot share one."""
    import tree_sitter

    return tree_sitter.Parser(_grammar(language))


@functools.cache
def _grammar(language: Language) -> "tree_sitter.Language":
    import tree_sitter

    module = importlib.import_module(f"tree_sitter_{language.name}")
    return tree_sitter.Language(getattr(module, language.loader)())
