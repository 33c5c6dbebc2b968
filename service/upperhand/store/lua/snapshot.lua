-- Reads an experiment for a backup, a step at a time, as it was at the first step.
--
-- Flags: allow-oom
-- In:  skew, step ("begin", "read" or "end"), the backup's number, a cursor.
-- Out: begin: "begun", "missing", or "busy" while an earlier backup runs or is cleared.
--      read: the next cursor, then fields and values; "lost" after a reset or a lapsed lease.
--      end: "busy" until the shadows are cleared, then "ended".
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local clear = require("store.lua.records.shadows")
local LEASE = 30000
local STALLED = 3000 -- without a step, after which a backup gives way to the next
local step, mine = ARGV[2], head.snapshot == ARGV[3] + 0
if hash.get("version") == "" then return step == "read" and "lost" or "missing" end

local reply
if step == "read" then
  if not mine or head.snapshot_ends <= head.now then return "lost" end
  local found = redis.call("HSCAN", KEYS[1], ARGV[4], "COUNT", 500)
  reply, head.snapshot_ends = { found[1] }, head.now + LEASE
  for i = 1, #found[2], 2 do
    local field = found[2][i]
    local value = redis.call("HGET", KEYS[1], hash.SHADOW .. field) or found[2][i + 1]
    if value ~= "" and string.sub(field, 1, 1) ~= hash.SHADOW then
      reply[#reply + 1], reply[#reply + 2] = field, value
    end
  end
elseif step == "end" then
  if mine then head.snapshot_ends = 0 end
  reply = clear() and "busy" or "ended"
elseif head.snapshot == 0 then
  reply, head.snapshot, head.snapshot_ends = "begun", ARGV[3] + 0, head.now + LEASE
else
  if head.snapshot_ends - LEASE + STALLED < head.now then head.snapshot_ends = 0 end
  reply = "busy"
  clear()
end
head.commit()
return reply
