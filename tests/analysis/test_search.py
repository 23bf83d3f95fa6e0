"""Choosing among candidate causes. A pattern has one letter a record, and groups parted by blanks.

A dot is a record that agrees, and a letter one that deviates.
"""

import numpy as np

from assay_audit.analysis.mistakes.search import Candidate, explain


def explained(pattern, *candidates, by_chance=False):
    """Each candidate is the letters that it fits, with its tier. It returns who explains what."""
    letters = np.array(list(pattern.replace(" ", "")))
    groups = np.repeat(*zip(*enumerate(map(len, pattern.split())), strict=True))

    def candidate(fitted, tier=0):
        return Candidate(fitted, lambda at: np.isin(letters[at], list(fitted)), tier)

    options = [candidate(*each) for each in candidates]
    found, rest = explain(groups, letters != ".", options, by_chance=by_chance)
    return [(each.what, each.shown.tolist(), each.hidden.tolist()) for each in found], rest.tolist()


def test_the_widest_cause_wins():
    assert explained("aa. bb. ..", ["a."], ["ab."]) == ([("ab.", [0, 1, 3, 4], [2, 5])], [])


def test_a_lower_tier_wins():
    assert explained("aa.", ["ab.", 2], ["a.", 0]) == ([("a.", [0, 1], [2])], [])


def test_two_groups_may_have_two_causes():
    found, _ = explained("aaa b.", ["b."], ["a"])
    assert found == [("a", [0, 1, 2], []), ("b.", [3], [4])]


def test_a_rare_cause_must_contradict_no_record_of_its_group():
    assert explained("aa.", ["a", 2]) == ([], [0, 1])


def test_a_rare_cause_must_fit_half_of_the_deviating_records():
    assert explained("aaxx", ["a", 2]) == ([("a", [0, 1], [])], [2, 3])
    assert explained("aaxxx", ["a", 2]) == ([], [0, 1, 2, 3, 4])
    assert explained("ax", ["a", 2]) == ([], [0, 1])


def test_a_usual_cause_may_explain_single_records():
    assert explained("abb.", ["a", 1], ["b"]) == ([("b", [1, 2], []), ("a", [0], [])], [])


def test_one_record_among_unexplained_ones_fits_by_chance():
    pattern, candidates = "abbx.", (["a"], ["b"])
    assert explained(pattern, *candidates, by_chance=True) == ([("b", [1, 2], [])], [0, 3])
    assert explained(pattern, *candidates)[1] == [3]
    assert explained("a.", ["a"], by_chance=True) == ([("a", [0], [])], [])
