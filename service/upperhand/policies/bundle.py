"""Joins Lua modules into one chunk, since Redis has no `require`.

Redis runs the whole chunk for each call, and every closure, captured variable and growing table
costs it an allocation. So a module runs on first use, constants are written out where they are
used, and `table.new(array_size, hash_size)` makes a table with room, as in LuaJIT.
"""

import re
from functools import cache
from importlib.resources import files

_REQUIRE = re.compile(r'\brequire\("([\w.]+)"\)')
_IMPORT = re.compile(rf"^local (\w+) = {_REQUIRE.pattern}$", re.MULTILINE)
_DECLARATION = re.compile(r"^local ([A-Z_, ]+) = (.*?)(?: --.*)?$", re.MULTILINE)
_EXPORT = re.compile(r"^  ([A-Z_]+) = (.*?),(?: --.*)?$", re.MULTILINE)
_ARITHMETIC = re.compile(r"(?:LAYOUT\.[\w.]+|[-+*/^()\d.e ])+")
_WORD = re.compile(r'--.*|"(?:\\.|[^"\\])*"|(?<![\w.])(?:\w+\.)?[A-Z][A-Z_]+\b(?! = )')
_NEW_TABLE = re.compile(r"\btable\.new\((\d+), (\d+)\)")

_LOADER = """local loaded, run = table.new(96, 0), nil
local function require(number)
  local module = loaded[number]
  if not module then
    module = run(number)
    loaded[number] = module
  end
  return module
end
"""


def source_of(module: str) -> str:
    return files("upperhand").joinpath(module.replace(".", "/") + ".lua").read_text("utf-8")


@cache
def bundle(entry: str) -> str:
    """The module `entry`, such as "policies.learner", with all that it requires."""
    names = [entry]

    def link(found: re.Match[str]) -> str:
        if found[1] not in names:
            names.append(found[1])
        return f"require({names.index(found[1]) + 1})"

    sources = [_REQUIRE.sub(link, _folded(name)[0]) for name in names]  # which `link` adds to
    chunk = f"{_LOADER}function run(number)\n{_by_number(sources, 1)}end\nreturn run(1)\n"
    return _NEW_TABLE.sub(_with_room, chunk)


def _by_number(sources: list[str], first: int) -> str:
    """Lua that finds and runs source `number`, by halving."""
    if not (half := len(sources) // 2):
        return sources[0]
    lower, upper = _by_number(sources[:half], first), _by_number(sources[half:], first + half)
    return f"if number < {first + half} then\n{lower}else\n{upper}end\n"


@cache
def _folded(module: str) -> tuple[str, dict[str, str]]:
    """The module's source without its numeric constants, and those that it exports."""
    source = source_of(module)
    constants = {
        f"{alias}.{name}": value
        for alias, imported in _IMPORT.findall(source)
        for name, value in _folded(imported)[1].items()
    }

    def written_out(text: str) -> str:
        return _WORD.sub(lambda word: constants.get(word[0], word[0]), text)

    def declare(found: re.Match[str]) -> str:
        values = written_out(found[2]).split(", ")
        if not all(map(_ARITHMETIC.fullmatch, values)):
            return found[0]
        constants.update(zip(found[1].split(", "), [f"({each})" for each in values], strict=True))
        return ""

    source = written_out(_DECLARATION.sub(declare, source))
    exports = _EXPORT.findall(source.rpartition("\nreturn {")[2])
    return source, {name: f"({value})" for name, value in exports if _ARITHMETIC.fullmatch(value)}


def _with_room(found: re.Match[str]) -> str:
    return "{" + "nil, " * int(found[1]) + "_ = nil, " * int(found[2]) + "}"
