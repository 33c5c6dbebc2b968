-- Reads the cells of consecutive periods, a few milliseconds' worth at a time.
--
-- Flags: no-writes
-- In:  skew, version, the period and bucket to start at, the last period, 1 to leave out the cells.
-- Out: nothing if the version is another or the period is folded. Else the period and bucket to go
--      on from, then for each period read its record and its cells.
local hash = require("store.lua.records.hash")
if hash.get("version") ~= ARGV[2] then return end
local head, counts = require("store.lua.records.head"), require("store.lua.records.counts")
local periods = require("store.lua.records.periods")

local number, bucket, last = ARGV[3] + 0, ARGV[4] + 0, ARGV[5] + 0
if number > 0 and number <= head.folded then return end
local reply, room = { 0, 0 }, 500
while number <= last and room > 0 do
  local period, texts = periods.get(number), {}
  local count = ARGV[6] == "1" and 0 or period.buckets
  local past = math.min(count, bucket + room)
  for each = bucket, past - 1 do texts[#texts + 1] = hash.get(counts.field(number, each)) end
  reply[#reply + 1] = LAYOUT.PERIOD.pack(period)
  reply[#reply + 1] = table.concat(texts)
  room, bucket = room - 1 - #texts, past
  if past == count then number, bucket = number + 1, 0 end
end
reply[1], reply[2] = number, bucket
return reply
