-- Finds a person in one experiment, a few milliseconds' worth at a time.
--
-- Flags: no-writes
-- In:  skew, version, the digest of one of their ids, and the decision to go on from, or 0.
-- Out: nothing if the version is another. Else the arm that the id keeps (0 for none), since when,
--      the decision to go on from (0 at the end), then pairs of numbers: a select's or a ranking's
--      first decision, and the one past its last.
local hash = require("store.lua.records.hash")
if hash.get("version") ~= ARGV[2] then return end
local head, users = require("store.lua.records.head"), require("store.lua.records.users")
local log = require("store.lua.records.log")

local AT_ONCE = 1000 -- decisions read
local user = users.get(ARGV[3])
if not user then return { 0, 0, 0 } end
local reply, read = { user.arm, user.since, 0 }, 0
local number = ARGV[4] ~= "0" and ARGV[4] + 0 or user.latest
while number and number >= head.first and read < AT_ONCE do
  local past = number + 1
  while (log.read(past) or { position = 0 }).position > 1 do past = past + 1 end
  reply[#reply + 1], reply[#reply + 2] = number, past
  number, read = users.previous(number), read + past - number
end
reply[3] = number and number >= head.first and number or 0
return reply
