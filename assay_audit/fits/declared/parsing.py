"""One way from a grammar to `Node` trees, with syntax errors in users' words."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from lark import Lark, Token, Transformer_NonRecursive, Tree, UnexpectedInput
from lark.exceptions import VisitError
from lark.lark import PostLex

from assay_audit.core.errors import InputError
from assay_audit.core.wording import quoted
from assay_audit.fits.declared.tree import NAME, NUMBER, STRING, Node, branch

_LEAVES = {"NAME": NAME, "NUMBER": NUMBER, "STRING": STRING, "WORD": STRING}


class _Builder(Transformer_NonRecursive[Token, Node]):
    """A rule's first token is the head of its node: an operator, keyword, bracket or function."""

    def __init__(self, file: Path, lines_before: int) -> None:
        super().__init__()
        self.file, self.lines_before = file, lines_before

    def leaf(self, children: list[Token]) -> Node:
        (token,) = children
        text = token[1:-1] if token.type == "STRING" else str(token)
        return Node(_LEAVES[token.type], self.file, self._line(token), text=text)

    def __default__(self, data: str, children: list[Node | Token], meta: object) -> Node:
        head = next((each for each in children if isinstance(each, Token)), None)
        nodes = tuple(each for each in children if isinstance(each, Node))
        if head is None:
            return branch("{", self.file, nodes[0].line if nodes else self.lines_before + 1, nodes)
        return branch(str(head), self.file, self._line(head), nodes)

    def _line(self, token: Token) -> int:
        return self.lines_before + (token.line or 1)


class _LineEnds(PostLex):
    """Drop the line ends that end no statement: in parentheses, and where one must go on."""

    def process(self, stream: Iterable[Token]) -> Iterator[Token]:
        brackets: list[str] = []
        complete, held, previous = False, None, ""
        for token in stream:
            if token.type == "_END":
                held = token if complete and brackets[-1:] in ([], ["{"]) else held
                continue
            if held is not None and token != "else":
                yield held
            held, complete = None, token.type in _LEAVES
            if token in ("(", "{"):
                brackets.append(previous if previous in ("if", "while", "function") else token)
            elif token in (")", "}"):
                complete = brackets[-1:] in (["("], ["{"])
                del brackets[-1:]
            previous = token
            yield token


@cache
def _parser(grammar: Path) -> Lark:
    text = grammar.read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", postlex=_LineEnds(), maybe_placeholders=False)


def parse(grammar: Path, text: str, file: Path, language: str, lines_before: int = 0) -> Node:
    """The statements of `text`, as the arguments of one block."""
    try:
        tree: Tree[Token] = _parser(grammar).parse(text)
        return _Builder(file, lines_before).transform(tree)
    except VisitError as error:
        raise error.orig_exc from None
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        line = max(error.line, 1)
        if token is not None and token.type == "$END":
            cause = "the text ends inside a statement or block."
        else:
            found = quoted(str(token or getattr(error, "char", "")))
            source = quoted(text.split("\n")[line - 1].strip())
            cause = f"{found} cannot stand here, in {source}."
        remedy = f"Check that the file is whole, and is {language}."
        raise InputError(file, f"line {lines_before + line}", cause, remedy) from None
