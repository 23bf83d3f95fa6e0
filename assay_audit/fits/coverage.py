"""Which words of a tool's language the audit follows. Readers refuse the rest by these tables."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Terms:
    """The words that may stand in one place. Each field lists them with blanks between."""

    title: str
    implemented: str = ""
    harmless: str = ""
    """They do not touch the likelihood at the final estimates."""
    unsupported: str = ""
    note: str = ""

    @cached_property
    def accepted(self) -> tuple[str, ...]:
        return (*self.implemented.split(), *self.harmless.split())

    @cached_property
    def refused(self) -> tuple[str, ...]:
        return tuple(self.unsupported.split())

    def markdown(self) -> Iterator[str]:
        yield from ("", f"### {self.title}", "")
        for kind, words in (
            ("Implemented", self.implemented),
            ("No effect on the likelihood", self.harmless),
            ("Unsupported", self.unsupported),
        ):
            if words:
                yield f"- **{kind}:** {', '.join(f'`{word}`' for word in words.split())}"
        if self.note:
            yield from ("", self.note)


def function_names(functions: Iterable[tuple[str, int]]) -> str:
    """Of a table by name and number of arguments, without the operators."""
    return " ".join(sorted({name for name, _ in functions if name[0].isalpha()}))
