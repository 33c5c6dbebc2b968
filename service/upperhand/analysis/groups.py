"""Puts into plain words which visitors got which arm: a small decision tree on their contexts.

It describes what was served, whatever the policy. It does not say that an arm is better there.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from upperhand.model.features import Features
from upperhand.model.groups import ArmShare, Group, Groups
from upperhand.model.reports import LoggedDecision
from upperhand.policies.arrays import Floats
from upperhand.policies.encoder import Column, fit_encoder

_DEPTH, _ARMS_SHOWN, _ARMS_TOLD_APART = 3, 5, 12
_CUTS = np.linspace(0.05, 0.95, 19)  # the quantiles at which a number may be cut
_SMALLEST_GROUP, _SMALLEST_SHARE = 20, 0.03
# A split must lower the Gini impurity by what chance, which gives about 1, does not come near,
# and by enough of the whole to be worth a line.
_LEAST_GAIN, _LEAST_SHARE_OF_GAIN = 10, 0.02
_TEXT_SHOWN = 40


class _Test(NamedTuple):
    passed: np.ndarray  # by visitor
    if_passed: str
    if_failed: str
    subject: str = ""  # of two tests with one subject and outcome, the later makes the first idle


def visitor_groups(latest: Sequence[LoggedDecision]) -> Groups:
    """Of the policy's selects, and the top slots of its rankings."""
    shown = [row for row in latest if row.pool == "policy" and (row.position or 1) == 1]
    contexts = [
        ({"segment": row.segment} if row.segment else {}) | (row.context or {}) for row in shown
    ]
    return describe(contexts, [row.arm for row in shown])


def describe(contexts: Sequence[Features], arms: Sequence[str]) -> Groups:
    if not arms:
        return Groups(0, [])
    common = [arm for arm, _ in Counter(arms).most_common(_ARMS_TOLD_APART)]
    names = np.array(arms, object)
    served = (names[:, None] == np.array(common, object)).astype(np.float32)
    tests = [*_tests(contexts)]
    passed = np.array([test.passed for test in tests], np.float32).reshape(-1, len(arms))

    def leaves(members: np.ndarray, path: list[tuple[_Test, bool]]) -> Iterator[Group]:
        best = _best_split(passed, served, members) if tests and len(path) < _DEPTH else None
        if best is None:
            counts = Counter(names[members].tolist()).most_common(_ARMS_SHOWN)
            shares = [ArmShare(arm, count / int(members.sum())) for arm, count in counts]
            yield Group(_in_words(path), float(members.mean()), shares)
            return
        test = tests[best]
        yield from leaves(members & test.passed, [*path, (test, True)])
        yield from leaves(members & ~test.passed, [*path, (test, False)])

    found = leaves(np.ones(len(arms), bool), [])
    return Groups(len(arms), sorted(found, key=lambda group: -group.share))


def _best_split(passed: Floats, served: Floats, members: np.ndarray) -> int | None:
    served = served * members[:, None]
    size, inside = int(members.sum()), passed @ members.astype(np.float32)
    smallest = max(_SMALLEST_GROUP, _SMALLEST_SHARE * len(members))
    surplus = passed @ served - inside[:, None] * served.sum(axis=0) / size
    gains = np.square(surplus).sum(axis=1) * size / np.maximum(inside * (size - inside), 1)
    gains[np.minimum(inside, size - inside) < smallest] = 0
    best = int(gains.argmax())
    return best if gains[best] > max(_LEAST_GAIN, _LEAST_SHARE_OF_GAIN * len(members)) else None


def _in_words(path: list[tuple[_Test, bool]]) -> str:
    clauses: dict[object, str] = {}
    for test, outcome in path:
        key = (test.subject, outcome) if test.subject else len(clauses)
        clauses[key] = test.if_passed if outcome else test.if_failed
    return " and ".join(clauses.values()) or "everyone"


def _tests(contexts: Sequence[Features]) -> Iterator[_Test]:
    encoder = fit_encoder(contexts)
    matrix, seen = encoder.encode(contexts), Counter[str]()
    for column, encoded in zip(encoder.columns, matrix.T, strict=True):
        values = [context.get(column.feature) for context in contexts]
        name = _short(column.feature)
        if column.kind == "number":
            yield from _cuts(name, values)
        elif column.kind == "present":
            yield _Test(encoded > 0, f"{name} is a number", f"{name} is missing")
        elif column.kind == "category":
            yield _Test(encoded > 0, *_category_words(name, column, values))
        else:
            seen[name] += 1
            trait = f"on pattern {seen[name]} of {name}"
            yield _Test(encoded > 0, f"high {trait}", f"low {trait}")


def _cuts(name: str, values: list[object]) -> Iterator[_Test]:
    numbers = np.array(
        [value if type(value) in (int, float) else np.nan for value in values], float
    )
    known = numbers[~np.isnan(numbers)]
    or_missing = " or missing" * (len(known) < len(numbers))
    for cut in np.unique(np.quantile(known, _CUTS, method="nearest")) if len(known) else ():
        cut = float(f"{cut:.3g}") if abs(cut) < 1000 else float(np.round(cut))
        shown = f"{cut:,.12g}"
        yield _Test(
            numbers > cut, f"{name} is over {shown}", f"{name} is at most {shown}{or_missing}", name
        )


def _category_words(name: str, column: Column, values: list[object]) -> tuple[str, str]:
    kinds, text = set(map(type, values)), f"“{_short(column.value)}”"
    if list in kinds:
        return f"{name} includes {text}", f"{name} does not include {text}"
    if kinds == {bool}:
        return f"{name} is {column.value}", f"{name} is {str(column.value != 'true').lower()}"
    text = column.value if bool in kinds else text
    others = {value for value in values if value != column.value} if kinds == {str} else set()
    if len(others) == 1:
        return f"{name} is {text}", f"{name} is “{_short(str(others.pop()))}”"
    return f"{name} is {text}", f"{name} is not {text}"


def _short(text: str) -> str:
    return text if len(text) <= _TEXT_SHOWN else text[:_TEXT_SHOWN] + "…"
