"""What bundling does to Lua source must not change its meaning."""

import pytest

from upperhand.policies import bundle
from upperhand.simulation.engine import FASTEST, Engine

MODULES = {
    "sample.sizes": """
local WIDTH, HALF = 2 + 5, -0.5 -- a comment that says WIDTH
return {
  WIDTH = WIDTH,
  LAST = WIDTH - 1, -- the last
  half = function() return HALF ^ 2 end,
}
""",
    "sample.main": """
local S = require("sample.sizes")
local WIDTH, COUNT = S.WIDTH, 3
local NAMES = { COUNT = "COUNT -- WIDTH" }
local list = table.new(4, 2)
list[#list + 1] = 2 * WIDTH
local once = require("sample.sizes") == S
return { list[1], #list, 2 * S.LAST, S.half(), NAMES.COUNT, COUNT == 3, once }
""",
}


@pytest.mark.parametrize("dialect", ["lua51", FASTEST])
def test_constants_keep_their_values_and_text_is_left_alone(monkeypatch, dialect):
    monkeypatch.setattr(bundle, "source_of", MODULES.get)
    found = Engine(dialect).load("sample.main")
    assert list(found.values()) == [14, 1, 12, 0.25, "COUNT -- WIDTH", True, True]
    assert "local WIDTH" not in bundle.bundle("sample.main")
