"""A table as spreadsheets and databases save it gives the clean result, or names the cause."""

import gzip
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from upperhand.tables import RowError, Table, TableError, numbers, parse_columns

CLEAN = "user_id,value\nann,1234.5\nbo,2\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        data = text if isinstance(text, bytes) else text.encode()
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def read(path, **options):
    with Table(path, ["user_id"], ["value"], **options) as table:
        return [(table["user_id"].identifier(row), table["value"].number(row)) for row in table]


def cells(saved, reader, *texts, separator=";", **options):
    path = saved(f"id{separator}x\n" + "".join(f'1{separator}"{text}"\n' for text in texts))
    with Table(path, ["id"], ["x"]) as table:
        return [getattr(table["x"], reader)(row, **options) for row in table]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        f"```csv\n{CLEAN}```\n",
        "sep=;\r\nUser ID;VALUE\r\nann;1.234,5\r\n;\r\nbo;2,00 €\r\n",
        '\ufeffOrders, May,\n\n,value,userId,\n0,"$1,234.50",ann\n1, 2 ,"bo" ,,\n',
        "user_id\tvalue\rann\t1.2345E+03\ruser_id\tvalue\rbo\t200%",
        '{"user_id": "ann", "value": 1234.5}\n\n{"note": [], "value": "2", "user_id": "bo"}\n',
    ],
)
def test_every_spelling_gives_the_same_rows(saved, text):
    assert read(saved(text)) == [("ann", 1234.5), ("bo", 2)]
    assert read(saved(gzip.compress(text.encode()), "t.gz")) == [("ann", 1234.5), ("bo", 2)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\nwho;value\na;1\n", "columns are 'who', 'value'. Say .* --columns user_id=COLUMN"),
        ("user_id,User ID\na,b\n", "twice"),
        (CLEAN + "cy,1,5\n", "row 4 has more cells"),
        (CLEAN + ",1\n", "row 4: user_id is empty"),
        (CLEAN + "cy,inf\n", "row 4: value must be a number"),
        (CLEAN + "1.23457E+17,1\n", "row 4: .* saved as a number"),
        (CLEAN + "1042.0,1\n", "row 4: .* saved as a number"),
        (CLEAN + '"cy,1\ndi,2\n', "row 4 opens a quote"),
        ('{"user_id": "a"}\n[1]\n', "row 2 is not JSON Lines"),
        ("user_id\n", "no rows"),
        ("\n", "is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_the_cause(saved, text, cause):
    with pytest.raises(TableError, match=cause):
        read(saved(text))


def test_columns_can_have_other_names(saved):
    path = saved("who,value,total\nann,1,2\n")
    assert read(path, columns=parse_columns("user_id=Who, value=total")) == [("ann", 2)]
    with pytest.raises(TableError, match="no column named sum"):
        read(path, columns={"user_id": "who", "value": "sum"})
    with pytest.raises(TableError, match="takes user_id, value, not 'user'"):
        read(path, columns={"user": "who"})


def test_a_header_is_found_without_known_names(saved):
    with Table(saved("Survey, 2027\n\nage;town;label\n1,5;x;a\n2,5;y;b\n")) as table:
        rows = [{column.name: column.value(row) for column in table.others} for row in table]
    assert rows == [
        {"age": 1.5, "town": "x", "label": "a"},
        {"age": 2.5, "town": "y", "label": "b"},
    ]


def test_an_ambiguous_number_is_settled_only_by_its_column(saved):
    assert cells(saved, "number", "1.234", "0,5") == [1234, 0.5]
    assert cells(saved, "number", "1.234", "0.125") == [1.234, 0.125]
    assert cells(saved, "number", "1.234", separator=",") == [1.234]
    assert cells(saved, "number", "1.234", "2,5", separator=",") == [1234, 2.5]
    for texts in (["1,234", "7"], ["1.234"], ["1.234", "0,5", "0.5"]):
        with pytest.raises(RowError, match=r"row 2: x .* is ambiguous"):
            cells(saved, "number", *texts)


def test_cells_of_no_declared_type(saved):
    texts = ["007", "(3.5)", "TRUE", "N/A", "none", "[1, 2]", "'=1+1", "1.2.3", "2027-01-02"]
    wanted = ["007", -3.5, True, None, "none", [1, 2], "=1+1", "1.2.3", "2027-01-02"]
    assert cells(saved, "value", *texts) == wanted


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]))
def test_grouped_numbers_read_back(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert set(numbers.readings(text).values()) == {cents / 100}


@pytest.mark.parametrize(
    "text",
    [
        *("2027-01-31T14:30:00Z", "2027-01-31 15:30:00+01:00", "2027-01-31 14:30:00.000 UTC"),
        *("2027/1/31 14:30", "1/31/27 2:30 PM", "31.01.2027 14:30", "31 Jan 2027 14:30"),
        *("January 31, 2027 2:30 pm", "1801405800", "1801405800000", "46418.6041666667"),
    ],
)
def test_times_in_any_spelling(saved, text):
    assert cells(saved, "time", text, dates=False) == [datetime(2027, 1, 31, 14, 30, tzinfo=UTC)]


def test_an_ambiguous_time_is_never_guessed(saved):
    assert cells(saved, "time", "01/02/2027", "13/02/2027")[0].month == 2
    assert cells(saved, "time", "01/02/2027", order="mdy")[0].month == 1
    for texts in (["01/02/2027"], ["01/02/2027", "13/02/2027", "02/13/2027"]):
        with pytest.raises(RowError, match="ambiguous"):
            cells(saved, "time", *texts)
    with pytest.raises(RowError, match="clocks changed"):
        cells(saved, "time", "2026-10-25 02:30", zone=ZoneInfo("Europe/Berlin"))
    for text in ("Jan 2027", "31 Jan 2027 14:30 IST", "14:30", "12"):
        with pytest.raises(RowError, match="not a time"):
            cells(saved, "time", text)


def test_a_slip_starts_no_new_group(saved):
    with pytest.raises(RowError, match="row 3: x is 'Hero' here and 'hero' in row 2"):
        cells(saved, "label", "hero", "Hero")
    with pytest.raises(RowError, match=r"row 3: .* summary"):
        cells(saved, "label", "hero", "Grand Total")


def test_an_accent_typed_either_way_is_one_label(saved):
    assert cells(saved, "label", "caf\u00e9", "cafe\u0301") == ["caf\u00e9"] * 2
