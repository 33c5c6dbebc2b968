"""Joins Lua modules into one chunk, since Redis has no `require`."""

import re
from functools import cache
from importlib.resources import files

_REQUIRE = re.compile(r'\brequire\("([\w.]+)"\)')

# A module runs on first use, so a call pays only for the policy and features it needs.
_LOADER = """local modules, loaded = {}, {}
local function require(name)
  local module = loaded[name]
  if not module then
    module = modules[name]()
    loaded[name] = module
  end
  return module
end
"""


def source_of(module: str) -> str:
    return files("upperhand").joinpath(module.replace(".", "/") + ".lua").read_text("utf-8")


@cache
def bundle(entry: str) -> str:
    """The module `entry`, such as "policies.learner", with all that it requires."""
    names, sources = [entry], []
    for name in names:
        source = source_of(name)
        names += [found for found in dict.fromkeys(_REQUIRE.findall(source)) if found not in names]
        sources.append(f'modules["{name}"] = function()\n{source}end\n')
    return f'{_LOADER}{"".join(sources)}return modules["{entry}"]()\n'
