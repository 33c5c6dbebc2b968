-- What an experiment's trainer asks of Redis. A trainer keeps its state in memory, so one worker
-- holds the lease for as long as it renews it.
--
-- Flags: allow-oom
-- In:  skew, the version expected, the worker's token, a step below, and the step's arguments.
-- Out: nothing if the version is another, or the lease is not this worker's. Else the step's reply.
local hash = require("store.lua.records.hash")
if hash.get("version") ~= ARGV[2] then return end
local head, revisions = require("store.lua.records.head"), require("store.lua.records.revisions")
local token, steps = ARGV[3], {}
local FIELDS_AT_ONCE = 200 -- of revisions: about a millisecond

local ends, holder = string.match(hash.get("trainer"), "^(%d+) (.*)$")

function steps.lease(duration)
  hash.set("trainer", string.format("%.0f %s", head.now + duration, token))
  return holder == token and "renewed" or "taken"
end

-- The time, the head, then what `revisions.take` returns, with 0 for false.
function steps.news(from)
  local entries, past = revisions.take(from + 0, FIELDS_AT_ONCE)
  return { head.now, hash.get("head"), entries or 0, past }
end

-- Takes fields and their values.
function steps.publish(...)
  local words = { ... }
  for i = 1, #words, 2 do hash.set(words[i], words[i + 1]) end
  return 1
end

-- For an experiment that no longer needs a model. Takes the fields to remove.
function steps.close(...)
  for _, field in ipairs({ "trainer", ... }) do hash.set(field, "") end
  revisions.close()
  return 1
end

local LONGEST_LEASE = 60000 -- only a clock that ran ahead makes a longer one
local held = holder and ends + 0 > head.now and ends - head.now < LONGEST_LEASE
local step = ARGV[4]
if not (holder == token or step == "close" or step == "lease" and not held) then return end
local reply = steps[step](unpack(ARGV, 5))
head.commit()
return reply
