-- The experiment's counters, and the clock. Times are Unix milliseconds; ARGV[1] shifts them.
--
--   base, first, next    decision numbers: the first since a reset, the oldest kept, the next
--   decisions, last_at   how many since a reset, and when the last was made
--   period               the newest period; `folded` and those before it are in the archive
--   period_start, period_first, period_ends, audiences
--                        its first decision's time and number, its end, its `eligible` pages
--   snapshot, snapshot_ends   the backup that has left shadows, and when its lease ends
local hash = require("store.lua.records.hash")
local FORMAT, h = "<ddddddddddddd", {
  base = 0, first = 0, next = 0, decisions = 0, last_at = 0, period = 0, folded = 0,
  period_start = 0, period_first = 0, period_ends = 0, audiences = 0, snapshot = 0,
  snapshot_ends = 0, now = 0, commit = false,
}

local time = redis.call("TIME")
local clock = time[1] * 1000 + math.floor(time[2] / 1000) + ARGV[1]

hash.on_open(function()
  local stored = hash.get("head")
  h.base, h.first, h.next, h.decisions, h.last_at, h.period, h.folded, h.period_start,
    h.period_first, h.period_ends, h.audiences, h.snapshot, h.snapshot_ends =
    struct.unpack(FORMAT, stored ~= "" and stored or string.rep("\0", 13 * 8))
  h.now = math.max(clock, h.last_at) -- the log stays in time order even if the clock steps back
end)

function h.commit()
  local packed = struct.pack(FORMAT, h.base, h.first, h.next, h.decisions, h.last_at, h.period,
    h.folded, h.period_start, h.period_first, h.period_ends, h.audiences, h.snapshot,
    h.snapshot_ends)
  if packed ~= hash.get("head") then hash.set("head", packed) end
  hash.commit(h.snapshot_ends > h.now)
end

return h
