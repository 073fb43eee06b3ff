"""Grammars in the JSpeech Grammar Format, JSGF 1.0."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, product
from os import PathLike
from pathlib import Path
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from latens.core.errors import FileError
from latens.formats.text import read_text
from latens.language.grammar import (
    MAX_DEPTH,
    Choice,
    Expression,
    GrammarError,
    Option,
    Reference,
    Repeat,
    Series,
    compile_grammar,
)
from latens.language.network import WordNetwork

MAX_CHARACTERS = 4_000_000

_SYNTAX = r"""
start: _statement*
_statement: _HEADER | name | import | rule
name: "grammar"i WORD ";"
import: "import"i RULE ";"
rule: [PUBLIC] RULE "=" choice ";"
choice: alternative ("|" alternative)*
alternative: [WEIGHT] series
?series: item+
?item: WORD -> word
    | QUOTED -> quoted
    | RULE -> reference
    | "(" choice ")"
    | "[" choice "]" -> option
    | item "*" -> star
    | item "+" -> plus
    | item _TAG

_HEADER: /#[ \t]*JSGF[^;<\n]*[;\n]/i
PUBLIC: "public"i
RULE: /<[^\s<>]+>/
WORD: /[^\s;=|*+<>()\[\]{}"\/]+(\/[^\s;=|*+<>()\[\]{}"\/]+)*/
QUOTED: /"(?!\s*")(\\.|[^"\\\n])+"/
WEIGHT: /\/[^\/*\n]+\//
_TAG: /\{(\\.|[^}\\])*\}/s
%ignore /\s+/
%ignore /\/\/[^\n]*/
%ignore /\/\*.*?\*\//s
"""
# Quotations, tags, comments and rules' names, in which a bracket is only a character.
_LITERAL = re.compile(
    r'"(?:\\.|[^"\\\n])*"?|\{(?:\\.|[^}\\])*\}?|//[^\n]*|/\*.*?(?:\*/|\Z)|<[^\s<>]*', re.DOTALL
)
_SPECIAL_RULES: dict[str, Expression] = {"NULL": Series(()), "VOID": Choice(())}


@dataclass(eq=False)
class _Grammar:
    """One file. `imports`, `public` and `uses` map to line numbers."""

    path: Path
    name: str
    imports: dict[str, int] = field(default_factory=dict)
    rules: dict[str, Expression] = field(default_factory=dict)
    public: dict[str, int] = field(default_factory=dict)
    uses: dict[Reference, int] = field(default_factory=dict)

    def error(self, line: int | None, cause: str) -> FileError:
        return FileError(self.path, f"line {line}: {cause}")


def read_grammar(path: str | PathLike[str], rule: str | None = None) -> WordNetwork:
    """The sentences of one public rule of a JSGF file, or by default of all, equally likely."""
    library = _Library(Path(path))
    main = library.grammars[0]
    if not main.public:
        raise main.error(1, 'the grammar has no public rule. Write "public" before the main one')
    names = list(main.public) if rule is None else [unicodedata.normalize("NFC", rule.strip("<>"))]
    if names[0] not in main.public:
        known = ", ".join(main.public)
        raise FileError(path, f"has no public rule <{names[0]}>. Choose one of: {known}")
    roots = {Reference(name): main.rules[name] for name in names}
    try:
        return compile_grammar(Choice(tuple(roots)), library.resolve() | roots)
    except GrammarError as error:
        for grammar in library.grammars:
            if error.reference and error.reference in grammar.uses:
                raise grammar.error(grammar.uses[error.reference], str(error)) from error
        raise main.error(main.public[names[0]], str(error)) from error


class _Library:
    """A grammar, first in `grammars`, and those in or below its folder that it draws on."""

    def __init__(self, path: Path) -> None:
        self.grammars = [_parse(path)]
        self._folder = path.parent
        self._files = {path.resolve(): self.grammars[0]}

    def resolve(self) -> dict[Reference, Expression]:
        """The rule that each reference in each file means."""
        rules: dict[Reference, Expression] = {}
        for grammar in self.grammars:  # The list grows as imports are read.
            visible = self._visible_rules(grammar)
            for reference, line in grammar.uses.items():
                name = reference.name
                if name not in visible and "." in name:  # A full name needs no import.
                    other, (rule,) = self._import(grammar, name, line, wildcard=False)
                    visible[name] = {other: other.rules[rule]}
                if name not in visible:
                    raise grammar.error(line, f"<{name}> is not defined. Define or import it")
                if len(visible[name]) > 1:
                    owners = " and ".join(other.name for other in visible[name])
                    raise grammar.error(line, f"<{name}> is in {owners}. Give its full name")
                (rules[reference],) = visible[name].values()
        return rules

    def _visible_rules(self, grammar: _Grammar) -> dict[str, dict[_Grammar, Expression]]:
        """What each name can mean in `grammar`, whose own rules hide imported ones."""
        visible: dict[str, dict[_Grammar, Expression]] = {}
        for name, line in grammar.imports.items():
            other, rules = self._import(grammar, name, line, wildcard=True)
            for rule in rules:
                for spelling in _spellings(name.rpartition(".")[0], rule):
                    visible.setdefault(spelling, {})[other] = other.rules[rule]
        for rule, body in grammar.rules.items():
            visible |= {spelling: {grammar: body} for spelling in _spellings(grammar.name, rule)}
        return visible

    def _import(
        self, user: _Grammar, name: str, line: int, *, wildcard: bool
    ) -> tuple[_Grammar, list[str]]:
        """The grammar and the public rules that a name such as `home.lights.on` stands for."""
        owner, _, rule = name.rpartition(".")
        if not re.fullmatch(r"[^./\\:\0]+(\.[^./\\:\0]+)*", owner):
            raise user.error(line, f"<{name}> names no grammar. Write <grammar.rule>")
        path = self._find(user, owner, line)
        if path.resolve() not in self._files:
            self.grammars.append(_parse(path))
            self._files[path.resolve()] = self.grammars[-1]
        other = self._files[path.resolve()]
        if wildcard and rule == "*":
            return other, list(other.public)
        if rule not in other.public:
            raise user.error(line, f"{path.name} has no public rule <{rule}>. Add one there")
        return other, [rule]

    def _find(self, user: _Grammar, name: str, line: int) -> Path:
        stems = (name.replace(".", "/"), name, name.rpartition(".")[2])
        folders, suffixes = (user.path.parent, self._folder), (".gram", ".jsgf")
        for stem, folder, suffix in product(stems, folders, suffixes):
            path = folder / (stem + suffix)
            with suppress(OSError):  # A name may be too long for a file.
                if path.is_file() and path.resolve().is_relative_to(self._folder.resolve()):
                    return path
        raise user.error(line, f"no grammar {name} is found. Put {stems[2]}.gram beside this file")


def _spellings(grammar: str, rule: str) -> tuple[str, ...]:
    """The simple, qualified and fully qualified names of a rule."""
    return rule, f"{grammar.rpartition('.')[2]}.{rule}", f"{grammar}.{rule}"


@cache
def _parser() -> Lark:
    return Lark(_SYNTAX, parser="lalr")


def _parse(path: Path) -> _Grammar:
    grammar = _Grammar(path, path.stem)
    text = read_text(path)
    if len(text) > MAX_CHARACTERS:
        raise FileError(path, f"is over the limit of {MAX_CHARACTERS:,} characters. Shorten it")
    if _depth(text) > MAX_DEPTH:
        raise FileError(path, f"the grammar nests over {MAX_DEPTH:,} levels deep. Flatten it")
    text = unicodedata.normalize("NFC", text)
    try:
        tree = _parser().parse(text)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        found = "end of file" if ended else repr(text[error.pos_in_stream :].split("\n")[0][:30])
        raise grammar.error(
            error.line,
            f"unexpected {found}. A rule reads `public <name> = words;`: "
            "check the semicolons, brackets and quotes up to here",
        ) from error
    # Children come before parents, so no depth of brackets can exhaust Python's stack.
    values: dict[int, Any] = {}
    for node in tree.iter_subtrees():
        children = [values.pop(id(child), child) for child in node.children]
        values[id(node)] = _interpret(grammar, node.data, children)
    return grammar


def _depth(text: str) -> int:
    """Of its brackets, or of its runs of * and +. Parsing it would take far longer."""
    bare = "".join(_LITERAL.sub("", text).split())
    steps = (1 if one in "([" else -1 for one in re.sub(r"[^][()]+", "", bare))
    return max([0, *accumulate(steps), *map(len, re.findall(r"[*+]+", bare))])


def _interpret(grammar: _Grammar, kind: str, children: list[Any]) -> Any:
    """The value of one node of the syntax tree. Statements go into `grammar`."""
    match kind, children:
        case "word", [token]:
            return str(token)
        case "quoted", [token]:
            return re.sub(r'\\(["\\])', r"\1", token[1:-1])
        case "reference", [token]:
            if token[1:-1] in _SPECIAL_RULES:
                return _SPECIAL_RULES[token[1:-1]]
            reference = Reference(token[1:-1])
            grammar.uses[reference] = token.line
            return reference
        case "option", [part]:
            return Option(part)
        case "plus", [part]:
            return Repeat(part)
        case "star", [part]:
            return Option(Repeat(part))
        case "series", parts:  # Recursion that only <NULL> follows is still right recursion.
            return Series(tuple(part for part in parts if part is not _SPECIAL_RULES["NULL"]))
        case "alternative", [weight, part]:
            return weight, part
        case "choice", alternatives:
            return _choice(grammar, alternatives)
        case "name", [token]:
            grammar.name = str(token)
        case "import", [token]:
            grammar.imports[token[1:-1]] = token.line
        case "rule", [public, token, body]:
            name = token[1:-1]
            if name in grammar.rules or name in _SPECIAL_RULES:
                raise grammar.error(token.line, f"{token} is already defined. Rename this one")
            grammar.rules[name] = body
            if public:
                grammar.public[name] = token.line
    return None


def _choice(grammar: _Grammar, alternatives: list[tuple[Token | None, Expression]]) -> Expression:
    parts = tuple(part for _, part in alternatives)
    tokens = [token for token, _ in alternatives if token]
    if not tokens:
        return Choice(parts) if len(parts) > 1 else parts[0]
    if len(tokens) < len(parts):
        raise grammar.error(tokens[0].line, "only some alternatives have weights. Give each one")
    weights = tuple(_weight(grammar, token) for token in tokens)
    if math.isinf(sum(weights)):
        raise grammar.error(tokens[0].line, "the weights are too large to add. Scale them down")
    return Choice(parts, weights)


def _weight(grammar: _Grammar, token: Token) -> float:
    with suppress(ValueError):
        weight = float(token.strip("/ \t").rstrip("fFdD"))  # As Java writes numbers.
        if weight >= 0:
            return weight
    raise grammar.error(token.line, f"{token} is not a weight. Write 0 or more, such as /0.5/")
