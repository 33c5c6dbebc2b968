"""Past tests, from a row for each arm or for each visitor."""

import pytest

from upperhand.simulation import SimulationError, read_tests

ARMS = "test,arm,impressions,clicks\nhero,A,4,1\nhero,B,2,2\n"


def read(tmp_path, text, **options):
    (tmp_path / "past.csv").write_text(text)
    worlds = read_tests(tmp_path / "past.csv", **options)
    return [(world.steps, world.models) for world in worlds]


def test_a_row_for_each_visitor_gives_the_same_test(tmp_path):
    visitors = "user,group,converted\n1,A,0\n2,B,TRUE\n3,A,\n4,A,1\n5,B,1\n6,A,false\n"
    columns = {"arm": "group", "reward": "converted"}
    assert read(tmp_path, visitors, columns=columns) == read(tmp_path, ARMS)
    with pytest.raises(SimulationError, match=r"'converted'.*--columns arm=COLUMN,reward=COLUMN"):
        read(tmp_path, visitors)
    with pytest.raises(SimulationError, match="row 8: converted must be 0 or 1"):
        read(tmp_path, visitors + "7,A,2.5\n", columns=columns)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Hero,C,5,1", "test is 'Hero' here and 'hero' in row 2"),
        ("hero,a,5,1", "twice"),
        ("hero,Total,6,3", "summary"),
        ("hero,Average,3,2", "summary"),
        ("Total,all,6,3", "summary"),
        ("hero,Gesamt,6,3", "sum of its test's other rows"),
    ],
)
def test_a_slip_or_a_summary_is_no_test_and_no_arm(tmp_path, row, cause):
    with pytest.raises(SimulationError, match=f"row 4: .*{cause}"):
        read(tmp_path, ARMS + row)
