import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upperhand.model.results import Estimate
from upperhand.web.dashboard.numbers import amount
from upperhand.web.dashboard.rendering import literal, prose
from upperhand.web.dashboard.report.earnings import against
from upperhand.web.dashboard.report.overview import short_labels


@pytest.mark.parametrize(
    ("value", "options", "text"),
    [
        (0.04567, {"rate": True}, "4.57%"),
        (0.04567, {"rate": True, "margin": 0.02}, "4.6%"),
        (-0.0123, {"rate": True, "signed": True, "margin": 0.005}, "−1.23"),
        (0, {"rate": True, "signed": True}, "0"),
        (12345.6, {"rate": False, "signed": True}, "+12,346"),
        (-7.3789e14, {"signed": True}, "−738T"),
        (12_345_678, {"margin": 200_000}, "12.35M"),
        (1e13 + 0.3, {"margin": 0.1}, "10,000,000,000,000.30"),
        (0.000012345, {"rate": False}, "0.0000123"),
    ],
)
def test_amounts(value, options, text):
    assert amount(value, **options) == text


@pytest.mark.parametrize(
    ("gain", "claim", "detail"),
    [
        ((50, 10, 90), "About 50 more than it", "between 10 and 90 more"),
        ((-50, -90, -10), "About 50 fewer than it", "between 10 and 90 fewer"),
        ((50, -10, 110), "No proven gain over it", "from 10 fewer to 110 more"),
    ],
)
def test_only_a_proven_gain_is_claimed(gain, claim, detail):
    said = against(Estimate(*gain), "it", True)
    assert said.claim.startswith(claim) and detail in said.detail


def test_names_in_a_sentence_or_in_code_stay_text():
    assert prose("“<b>`x`” needs `floor`") == "“&lt;b&gt;`x`” needs <code>floor</code>"
    name = '</script>"\\ 赤😀'
    assert "<" not in literal(name) and json.loads(literal(name)) == eval(literal(name)) == name


@given(st.sets(st.text("ab ", max_size=60), max_size=8), st.text("x ", max_size=80))
def test_short_labels_tell_names_apart(endings, start):
    labels = short_labels([start + ending for ending in endings])
    assert len(set(labels.values())) == len(endings)
