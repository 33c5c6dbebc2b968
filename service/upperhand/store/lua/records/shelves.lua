-- The learner's memory: flat arrays of doubles, stored in pages so that a pull rewrites few.
local hash = require("store.lua.records.hash")
local pack, rep, min, ceil = struct.pack, string.rep, math.min, math.ceil

local PAGE, AT_ONCE = 32, 7000 -- rows in a page; values that unpack can return
local shelves, opened = {}
hash.on_open(function() opened = {} end)

local function field(name, page) return "s" .. pack("<H", page) .. name end

function shelves.open(name, width, rows)
  local shelf = opened[name]
  if shelf and shelf.rows >= rows then return shelf.values end
  local parts, have = {}, shelf and shelf.rows * width or 0
  for page = 1, ceil(rows / PAGE) do
    local text = hash.get(field(name, page))
    parts[page] = text .. rep("\0", min(PAGE, rows - (page - 1) * PAGE) * width * 8 - #text)
  end
  local text = table.concat(parts)
  local size = #text / 8 -- may exceed `rows`: the rest of a stored page must be written back
  if not shelf then
    have = min(size, AT_ONCE)
    shelf = { width = width, values = { struct.unpack("<" .. rep("d", have), text) } }
    shelf.values[have + 1], shelf.values.dirty = nil, {} -- unpack also returns a position
    opened[name] = shelf
  end
  for at = have + 1, size do shelf.values[at] = struct.unpack("<d", text, at * 8 - 7) end
  shelf.rows = size / width
  return shelf.values
end

function shelves.flush()
  for name, shelf in pairs(opened) do
    local written = {}
    for row in pairs(shelf.values.dirty) do
      local page = ceil(row / PAGE)
      if not written[page] then
        written[page] = true
        local from, to = (page - 1) * PAGE * shelf.width, min(page * PAGE, shelf.rows) * shelf.width
        local format = "<" .. rep("d", to - from)
        hash.set(field(name, page), pack(format, unpack(shelf.values, from + 1, to)))
      end
    end
  end
end

return shelves
