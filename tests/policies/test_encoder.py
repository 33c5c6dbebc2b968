import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from upperhand.model.features import check_features
from upperhand.policies.arrays import from_bytes, to_bytes
from upperhand.policies.encoder import Encoder, fit_encoder

NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**63), 2**64 - 1)
TEXTS = st.sampled_from(["a", "b", "3", "1e999", "nan", ""])
VALUES = (
    st.none()
    | st.booleans()
    | NUMBERS
    | TEXTS
    | st.lists(TEXTS, max_size=3)
    | st.lists(NUMBERS, max_size=3)
)
ROWS = st.lists(st.dictionaries(st.sampled_from("xy"), VALUES), max_size=25)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(ROWS, ROWS)
def test_any_features_give_small_finite_numbers(sample, later):
    encoder = fit_encoder(sample)
    matrix = encoder.encode(sample + later)
    assert matrix.shape == (len(sample + later), len(encoder.columns))
    assert np.abs(matrix).max(initial=0) < 100
    assert (from_bytes(to_bytes(encoder), Encoder).encode(sample + later) == matrix).all()


def test_units_do_not_matter():
    prices = np.random.default_rng(0).lognormal(3, 2, 500).tolist()
    euros, cents = ([{"price": price * unit} for price in prices] for unit in (1, 100))
    matrix = fit_encoder(euros).encode(euros)
    assert matrix == pytest.approx(fit_encoder(cents).encode(cents), abs=1e-5)
    assert (matrix.mean(), matrix.std()) == pytest.approx((0, 1), abs=1e-4)


def test_ids_get_no_column_and_tags_do():
    rows = [{"id": f"u{n}", "tags": ["a", "b"][: n % 3], "new": n % 2 == 0} for n in range(300)]
    columns = {(column.feature, column.value) for column in fit_encoder(rows).columns}
    assert columns == {("tags", "a"), ("tags", "b"), ("new", "true"), ("new", "false")}


def test_a_number_that_turns_into_text_keeps_its_meaning():
    encoder = fit_encoder([{"age": n} for n in range(100)])
    as_number, as_text, missing = encoder.encode([{"age": 90}, {"age": "90"}, {"age": None}])
    assert as_number == as_text > missing == 0


def test_an_embedding_keeps_its_clusters():
    random = np.random.default_rng(0)
    centres = random.normal(size=(2, 1536))
    rows = [{"e": (centres[n % 2] + random.normal(size=1536)).tolist()} for n in range(60)]
    first = fit_encoder(rows).encode(rows)[:, 0]
    assert (first[::2] * first[0] > 0).all() and (first[1::2] * first[0] < 0).all()


@pytest.mark.parametrize(
    "value", [{"a": 1}, [1, "a"], [[1]], [True], [0.5] * 1537, "x" * 2001, 2**64, ["x" * 999] * 40]
)
def test_a_feature_past_the_limits_is_named(value):
    with pytest.raises(ValueError, match="`context`, the feature 'odd'"):
        check_features("context", {"fine": 1, "odd": value})
