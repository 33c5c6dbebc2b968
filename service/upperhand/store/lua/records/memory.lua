-- The policy's memory: tables of doubles, stored in pages so that a pull rewrites few.
--
-- A table by arm has a header, then a row for each seat, so a call reads only the listed arms.
-- Each table knows whom it has seated. When it is next opened under another seating, rows move to
-- their new seats, and those of arms that were left out are parked in fields of their own.
local hash = require("store.lua.records.hash")
local pack, rep, min, ceil = struct.pack, string.rep, math.min, math.ceil

local PAGE = LAYOUT.MEMORY_PAGE
local AT_ONCE = 7000 -- values: unpack fails near 8,000
local MOVE = 4 -- seating a row takes about as long as reading this many
local memory = table.new(0, 2)
local opened, arms, seating
hash.on_open(function() opened = {} end)

local function field(name, page) return "s" .. pack("<H", page) .. name end

local formats = {}
local function format(count)
  -- `rep` is slow for each repeat, so most are of many letters.
  formats[count] = formats[count]
    or "<" .. rep("dddddddd", (count - count % 8) / 8) .. rep("d", count % 8)
  return formats[count]
end

local function doubles(text)
  local size = #text / 8
  local at_once = min(size, AT_ONCE)
  -- The named fields are those that every table gets, so that it need not grow for them.
  local values = { dirty = nil, name = nil, on_top = nil, struct.unpack(format(at_once), text) }
  for done = at_once, size - 1, AT_ONCE do
    local more = { struct.unpack(format(min(size - done, AT_ONCE)), text, done * 8 + 1) }
    for i = 1, #more do values[done + i] = more[i] end
  end
  values[size + 1] = nil -- unpack also returns a position
  return values
end

local function packed(values, before, count)
  return pack(format(count), unpack(values, before + 1, before + count))
end

-- At least `rows` rows, and the rest of the last page if it is stored.
local function read(name, width, rows)
  local parts = {}
  for page = 1, ceil(rows / PAGE) do
    local text = hash.get(field(name, page))
    local missing = min(PAGE, rows - (page - 1) * PAGE) * width * 8 - #text
    parts[page] = missing > 0 and text .. rep("\0", missing) or text
  end
  hash.effort = hash.effort + rows
  return doubles(#parts == 1 and parts[1] or table.concat(parts))
end

local function copy(from, from_before, to, to_before, count)
  for i = 1, count do to[to_before + i] = from[from_before + i] end
end

local function parking(name, arm) return "q" .. pack("<I4", arm) .. name end

-- A parked row keeps the header of its time, so that the policy can tell what it has missed.
local function park(name, arm, prefix, values, before, width)
  for at = before + 1, before + width do
    if values[at] ~= 0 then
      hash.set(parking(name, arm), prefix .. packed(values, before, width))
      return true
    end
  end
end

-- Returns that header, or nothing if the arm has no parked row.
local function unpark(name, arm, values, before, width)
  local stored = hash.get(parking(name, arm))
  if stored == "" then return end
  hash.set(parking(name, arm), "")
  local shape, past = LAYOUT.MEMORY.unpack(stored, 1)
  local old = doubles(string.sub(stored, past))
  copy(old, shape.header_rows * shape.width, values, before, min(width, shape.width))
  return old
end

-- The table under this call's seating and `shape`, from the one stored under `was`.
local function reseat(name, was, shape)
  local width, seated = shape.width, doubles(hash.get("o" .. name))
  local old_rows, rows = was.header_rows + #seated, shape.header_rows + #arms
  local old, old_header = read(name, was.width, old_rows), was.header_rows * was.width
  local values, old_seat, returns = { dirty = {} }, {}, {}
  for at = 1, rows * width do values[at] = 0 end
  copy(old, 0, values, 0, min(old_header, shape.header_rows * width))
  for seat = 1, #seated do old_seat[seated[seat]] = seat end

  local highest = tonumber(hash.get("Q" .. name)) or 0 -- of the ids that were ever parked
  for seat, arm in ipairs(arms) do
    local before = (shape.header_rows + seat - 1) * width
    if old_seat[arm] then
      local old_before = old_header + (old_seat[arm] - 1) * was.width
      copy(old, old_before, values, before, min(width, was.width))
      old_seat[arm] = nil
    elseif arm <= highest then
      returns[seat] = unpark(name, arm, values, before, width)
    end
  end
  local prefix = LAYOUT.MEMORY.pack(was) .. packed(old, 0, old_header)
  for arm, seat in pairs(old_seat) do
    local before = old_header + (seat - 1) * was.width
    if park(name, arm, prefix, old, before, was.width) and arm > highest then
      highest = arm
      hash.set("Q" .. name, string.format("%d", arm))
    end
  end

  for row = 1, rows do values.dirty[row] = true end
  for page = ceil(rows / PAGE) + 1, ceil(old_rows / PAGE) do hash.set(field(name, page), "") end
  hash.set("m" .. name, LAYOUT.MEMORY.pack(shape))
  hash.set("o" .. name, packed(arms, 0, #arms))
  hash.effort = hash.effort + MOVE * (rows + old_rows)
  function values.settle()
    values.settle = nil
    for seat, old_values in pairs(values.returned and returns or {}) do
      values.returned(seat, old_values)
    end
  end
  return values
end

local function flush()
  for name, open in pairs(opened) do
    local values, width, written = open.values, open.width, {}
    for row in pairs(values.dirty) do
      local page = ceil(row / PAGE)
      if not written[page] then
        local before = (page - 1) * PAGE * width
        hash.set(field(name, page), packed(values, before, min(PAGE * width, #values - before)))
        written[page] = true
      end
    end
  end
  opened = {}
end
hash.on_commit(flush)

-- Says which arm has each seat. `id` stands for that list. Tables must be opened again after it.
function memory.seat(arm_ids, id)
  if next(opened) then flush() end
  arms, seating = arm_ids, id
end

-- policies/learner.lua describes this. `header_rows` is nil for a table that is not by arm.
function memory.open(name, width, rows, header_rows)
  local open = opened[name]
  if open then
    if #open.values < rows * width then
      local longer, have = read(name, width, rows), #open.values
      copy(longer, have, open.values, have, #longer - have)
    end
    return open.values
  end
  local values
  if header_rows then
    local stored = hash.get("m" .. name)
    if stored ~= LAYOUT.MEMORY.pack({ width = width, header_rows = header_rows, seating = seating })
    then
      local shape = { width = width, header_rows = header_rows, seating = seating }
      values = reseat(name, stored ~= "" and LAYOUT.MEMORY.unpack(stored, 1) or shape, shape)
    end
  end
  if not values then
    values = read(name, width, rows)
    values.dirty = table.new(8, 0)
  end
  opened[name] = { values = values, width = width }
  return values
end

return memory
