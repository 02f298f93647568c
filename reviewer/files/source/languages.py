"""Lists the languages that have a tree-sitter grammar, and the languages whose files can call each other.

Each query is a tags query: it captures a definition under its kind, with its `@name`. The queries that come with the
grammars lack most constants and fields, and C#'s takes 0.16 s to compile, so these replace them. `@text` captures
comments and the content of strings.
"""

import functools
from typing import NamedTuple

from reviewer.files.paths import is_program


class Grammar(NamedTuple):
    """A tree-sitter grammar, and the query that finds its definitions."""

    module: str
    query: str
    function: str = "language"  # the module's function that returns the grammar


_PYTHON = """
(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @type
(module (expression_statement (assignment left: (identifier) @name) @constant))
(class_definition (block (expression_statement (assignment left: (identifier) @name) @field)))
[(import_statement) (import_from_statement)] @import
[(comment) (string_content)] @text
"""
_SCRIPT = """
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @function
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @function
(assignment_expression left: (member_expression property: (_) @name)
  right: [(arrow_function) (function_expression)]) @function
(class_declaration name: (_) @name) @type
(program (lexical_declaration (variable_declarator name: (identifier) @name) @constant))
(program (variable_declaration (variable_declarator name: (identifier) @name) @constant))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name) @constant))
(import_statement) @import
((variable_declarator value: (call_expression function: (identifier) @callee)) @import (#eq? @callee "require"))
[(comment) (string_fragment) (regex_pattern)] @text
"""
_JAVASCRIPT = f"""{_SCRIPT}
(field_definition property: (_) @name value: (arrow_function)) @function
(field_definition property: (_) @name) @field
(jsx_text) @text
"""
_TYPESCRIPT = f"""{_SCRIPT}
(public_field_definition name: (_) @name value: (arrow_function)) @function
(public_field_definition name: (_) @name) @field
(method_signature name: (_) @name) @function
(abstract_class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
"""
_GO = """
(function_declaration name: (_) @name) @function
(method_declaration name: (_) @name) @function
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(const_spec name: (identifier) @name) @constant
(var_spec name: (identifier) @name) @constant
(field_declaration name: (_) @name) @field
(import_declaration) @import
[(comment) (interpreted_string_literal) (raw_string_literal)] @text
"""
_RUST = """
(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(macro_definition name: (_) @name) @function
(struct_item name: (_) @name) @type
(enum_item name: (_) @name) @type
(trait_item name: (_) @name) @type
(type_item name: (_) @name) @type
(const_item name: (_) @name) @constant
(static_item name: (_) @name) @constant
(field_declaration name: (_) @name) @field
(use_declaration) @import
[(line_comment) (block_comment) (string_content)] @text
"""
_JAVA_AND_C_SHARP = """
(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(record_declaration name: (_) @name) @type
"""
_JAVA = f"""{_JAVA_AND_C_SHARP}
(constant_declaration (variable_declarator name: (_) @name)) @constant
(enum_constant name: (_) @name) @constant
(field_declaration (variable_declarator name: (_) @name)) @field
(import_declaration) @import
[(line_comment) (block_comment) (string_literal)] @text
"""
_C_SHARP = f"""{_JAVA_AND_C_SHARP}
(struct_declaration name: (_) @name) @type
(enum_member_declaration name: (_) @name) @constant
(property_declaration name: (_) @name) @field
(field_declaration (variable_declaration (variable_declarator name: (_) @name))) @field
(using_directive) @import
[(comment) (string_literal) (verbatim_string_literal) (string_content)] @text
"""
_C = """
(function_definition declarator: [
  (function_declarator declarator: (_) @name)
  (_ (function_declarator declarator: (_) @name))
  (_ (_ (function_declarator declarator: (_) @name)))]) @function
(preproc_function_def name: (_) @name) @function
(struct_specifier name: (_) @name body: (_)) @type
(union_specifier name: (_) @name body: (_)) @type
(enum_specifier name: (_) @name body: (_)) @type
(type_definition declarator: (type_identifier) @name) @type
(preproc_def name: (_) @name) @constant
(enumerator name: (_) @name) @constant
(declaration (init_declarator declarator: [(identifier) @name (_ declarator: (identifier) @name)])) @constant
(field_declaration declarator: [(field_identifier) @name (pointer_declarator (field_identifier) @name)]) @field
[(comment) (string_literal) (preproc_include)] @text
"""
_CPP = f"""{_C}
(class_specifier name: (_) @name body: (_)) @type
(alias_declaration name: (_) @name) @type
"""
_RUBY = """
(method name: (_) @name) @function
(singleton_method name: (_) @name) @function
(class name: (_) @name) @type
(module name: (_) @name) @type
(assignment left: (constant) @name) @constant
[(comment) (string_content) (heredoc_content)] @text
"""
_PHP = """
(function_definition name: (_) @name) @function
(method_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(trait_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(const_element . (name) @name) @constant
(property_element (variable_name (name) @name)) @field
(namespace_use_declaration) @import
[(comment) (string_content)] @text
"""

_GRAMMARS = {
    ("py", "pyi"): Grammar("tree_sitter_python", _PYTHON),
    ("js", "jsx", "mjs", "cjs", "es6"): Grammar("tree_sitter_javascript", _JAVASCRIPT),
    ("ts", "mts", "cts"): Grammar("tree_sitter_typescript", _TYPESCRIPT, "language_typescript"),
    ("tsx",): Grammar("tree_sitter_typescript", f"{_TYPESCRIPT} (jsx_text) @text", "language_tsx"),
    ("go",): Grammar("tree_sitter_go", _GO),
    ("rs",): Grammar("tree_sitter_rust", _RUST),
    ("java",): Grammar("tree_sitter_java", _JAVA),
    ("cs",): Grammar("tree_sitter_c_sharp", _C_SHARP),
    ("c",): Grammar("tree_sitter_c", _C),
    ("h", "cc", "cpp", "cxx", "hh", "hpp", "cu"): Grammar("tree_sitter_cpp", _CPP),
    ("rb", "rake"): Grammar("tree_sitter_ruby", _RUBY),
    ("php",): Grammar("tree_sitter_php", _PHP, "language_php"),
}
_GRAMMAR_BY_SUFFIX = {suffix: grammar for suffixes, grammar in _GRAMMARS.items() for suffix in suffixes}

_FAMILIES = (
    ("py", "pyi", "pyx", "ipynb"),
    ("js", "jsx", "mjs", "cjs", "es6", "ts", "tsx", "mts", "cts", "vue", "svelte", "astro"),
    ("java", "kt", "kts", "scala", "groovy"),
    ("c", "h", "cc", "cpp", "cxx", "hh", "hpp", "cu", "m", "mm"),
    ("rb", "rake", "erb", "haml", "slim", "jbuilder"),
    ("cs", "cshtml", "razor"),
    ("ex", "exs", "heex"),
    ("sh", "bash", "zsh"),
)
_FAMILY_BY_SUFFIX = {suffix: family[0] for family in _FAMILIES for suffix in family}


def grammar_for(path: str) -> Grammar | None:
    """Returns the grammar for this file, or None if its language has none."""
    return _GRAMMAR_BY_SUFFIX.get(_suffix(path))


@functools.cache
def language_family(path: str) -> str | None:
    """Returns a name that files share if they can call each other, or None if the file is not source code."""
    suffix = _suffix(path)
    if suffix in _FAMILY_BY_SUFFIX:
        return _FAMILY_BY_SUFFIX[suffix]
    return suffix if is_program(path) else None


def _suffix(path: str) -> str:
    return path.rpartition(".")[2].lower()
