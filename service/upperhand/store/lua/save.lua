-- Stores an experiment's new state, if the stored one is still the one it was made from.
--
-- In:  skew, the version seen ("" to create), new version, format, experiment (JSON), and a mode:
--      "keep" the counts; "unused", which also requires that there are none; or "reset".
-- Out: 1, or 0 if the caller must look again.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local seen, mode = ARGV[2], ARGV[6]
if hash.get("version") ~= seen or (mode == "unused" and head.decisions > 0) then return 0 end

if seen == "" or mode == "reset" then
  -- Numbers carry on, so that ids from before the reset are known as such.
  local base = require("store.lua.records.log").boundary(head.next)
  redis.call("UNLINK", KEYS[1])
  for name, value in pairs(head) do
    if type(value) == "number" then head[name] = 0 end
  end
  head.base, head.first, head.next = base, base, base
end
head.period_ends = 0 -- arms are compared within a period, so one never spans a change
hash.set("version", ARGV[3])
hash.set("format", ARGV[4])
hash.set("experiment", ARGV[5])
head.commit()
return 1
