-- Looks up ids among the aliases.
--
-- Flags: no-writes
-- In:  skew, then the ids.
-- Out: the time, then for each id its person's lines, or nil if it is linked to none.
local people = require("store.lua.records.people")
local reply = { require("store.lua.records.clock") }
for i = 2, #ARGV do reply[i] = people.lines(people.user_of(ARGV[i])) end
return reply
