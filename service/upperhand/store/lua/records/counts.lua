-- Counts by period and stratum; period 0 holds the totals. store/layout.py gives the fields.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local pack, unpack, sub, floor = struct.pack, struct.unpack, string.sub, math.floor

local ROW, SIZE, PAGE = "<dddd", 32, 32 -- pulls, rewards, sum, squares
local ADDRESS = 9 -- bytes that name a page within its period
local MIXED, MAX_AUDIENCE_PAGES, REFUSALS = 1, 256, 4
local counts, sheets, pages, touched, pulled = {}
hash.on_open(function() sheets, pages, touched, pulled = {}, {}, {}, false end)

local function address(pool, segment, position, audience, arm)
  return pack("<BHBI4B", pool, segment, position, audience, floor((arm - 1) / PAGE))
end

local function load_row(period, where, arm)
  local id = pack("<I4", period)
  local field = "c" .. id .. where
  local page = pages[field]
  if not page then
    page = { field = field, text = hash.get(field), rows = {} }
    pages[field], touched[#touched + 1] = page, page
    if period > 0 and page.text == "" then hash.set("l" .. id, hash.get("l" .. id) .. where) end
  end
  local offset = (arm - 1) % PAGE * SIZE
  local row = offset < #page.text and { unpack(ROW, page.text, offset + 1) } or { 0, 0, 0, 0 }
  page.rows[offset] = row
  return row
end

local function row(period, pool, segment, position, audience, arm)
  local id = period * 2 ^ 24 + audience -- an audience has 24 bits
  local sheet = sheets[id]
  if not sheet then
    sheet = {}
    sheets[id] = sheet
  end
  local key = ((segment * 256 + position) * 8 + pool) * 8192 + arm
  local found = sheet[key]
  if not found then
    found = load_row(period, address(pool, segment, position, audience, arm), arm)
    sheet[key] = found
  end
  return found
end

local function note_period()
  local times = pack("<ddd", head.period_start, head.last_at, head.period_first)
  hash.set("p" .. pack("<I4", head.period), times)
end

-- Counts the next decision, and returns the audience that it was counted under.
function counts.pull(plan, arm, pool, segment, position, audience)
  if head.now >= head.period_ends then
    if pulled then note_period() end
    head.period, head.period_start, head.period_first = head.period + 1, head.now, head.next
    head.period_ends, head.audiences = head.now + plan.period, 0
  end
  if audience > MIXED then -- callers could otherwise make a page for every decision
    local field = "c" .. pack("<I4", head.period) .. address(pool, segment, position, audience, arm)
    if not pages[field] and hash.get(field) == "" then
      head.audiences = head.audiences + 1
      if head.audiences > MAX_AUDIENCE_PAGES then audience = MIXED end
    end
  end
  local cell = row(head.period, pool, segment, position, audience, arm)
  local total = row(0, pool, 0, 0, 0, arm)
  cell[1], total[1] = cell[1] + 1, total[1] + 1
  pulled, head.decisions, head.last_at = true, head.decisions + 1, head.now
  local size = head.next + 1 - head.period_first
  if size >= plan.period_size and size * 100 >= head.decisions then head.period_ends = 0 end
  return audience
end

local function credit(cell, reward, gain)
  cell[2], cell[3], cell[4] = cell[2] + 1, cell[3] + reward, cell[4] + gain * gain
end

-- `gain` is the reward less the default.
function counts.reward(period, arm, pool, segment, position, audience, reward, gain)
  credit(row(period, pool, segment, position, audience, arm), reward, gain)
  credit(row(0, pool, 0, 0, 0, arm), reward, gain)
end

counts.LATE, counts.OUT_OF_RANGE = 1, 2
function counts.refuse(arm, cause)
  local total = row(0, REFUSALS, 0, 0, 0, arm)
  total[cause] = total[cause] + 1
end

function counts.flush()
  if pulled then note_period() end
  for i = 1, #touched do
    local text = touched[i].text
    for offset, cell in pairs(touched[i].rows) do
      if #text < offset then text = text .. string.rep("\0", offset - #text) end
      text = sub(text, 1, offset) .. pack(ROW, cell[1], cell[2], cell[3], cell[4])
        .. sub(text, offset + SIZE + 1)
    end
    hash.set(touched[i].field, text)
  end
end

function counts.drop(period)
  local id = pack("<I4", period)
  local list = hash.get("l" .. id)
  for at = 1, #list, ADDRESS do hash.set("c" .. id .. sub(list, at, at + ADDRESS - 1), "") end
  hash.set("l" .. id, "")
  hash.set("p" .. id, "")
end

return counts
