-- Reads eligible sets.
--
-- Flags: no-writes
-- In:  skew, then each set's id.
-- Out: each one's members, as blocks; none for a set that has expired.
local sets, reply = require("store.lua.records.eligible_sets"), {}
for i = 2, #ARGV do reply[i - 1] = sets.members(ARGV[i] + 0) end
return reply
