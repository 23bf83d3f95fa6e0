"""One label in two files: by a declared code, by its spelling, or by its only number."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from assay_audit.data.column import Column, key_of, text_array
from assay_audit.data.column_names import plain_name
from assay_audit.data.table import Table

_NUMBER = re.compile(r"\d+(?:\.\d+)?")

Codes = Mapping[str, Mapping[str, str]]


def codes_of(codes: Codes, roles: Mapping[str, str], name: str) -> dict[str, str]:
    """What the config says that the codes of this column stand for, by `key_of`."""
    return {
        key_of(code): label
        for declared, labels in codes.items()
        if roles.get(declared) == name or plain_name(declared) == plain_name(name)
        for code, label in labels.items()
    }


def decoded(table: Table, roles: Mapping[str, str], codes: Codes) -> Table:
    """The table with each declared code replaced by its label."""
    columns = []
    for name in filter(None, (roles.get(each) or table.find(each) for each in codes)):
        labels = codes_of(codes, roles, name)
        texts = (labels.get(key_of(text), text) for text in table[name].labels)
        columns.append(table[name].with_texts(text_array(texts)))
    return table.with_columns(columns)


def by_only_number(ours: Collection[str], theirs: Collection[str]) -> dict[str, str]:
    """Their label for each of ours, where one is a bare number and the other has only that one.

    So 1 is 'period 1', unless either side has a second label with that number.
    """
    if not set(ours) - {*theirs, ""} or all(map(_NUMBER.fullmatch, (*ours, *theirs))):
        return {}
    our_labels, their_labels = _by_number(ours), _by_number(theirs)
    return {
        label: their_labels[number]
        for number, label in our_labels.items()
        if number in their_labels and number in (label, their_labels[number])
    }


def _by_number(labels: Collection[str]) -> dict[str, str]:
    found = [(key_of(n[0]), x) for x in labels if len(n := _NUMBER.findall(x)) == 1]
    uses = Counter(number for number, _ in found)
    return {number: label for number, label in found if uses[number] == 1}


def in_their_words(ours: Column, theirs: Collection[str], *, by_number: bool) -> Column:
    """Our column in the form of `key_of`, with their spelling of each label that they have."""
    keyed = ours.keyed
    renamed = by_only_number(keyed.labels, theirs) if by_number else {}
    return (
        keyed.with_texts(text_array(renamed.get(x, x) for x in keyed.labels)) if renamed else keyed
    )
