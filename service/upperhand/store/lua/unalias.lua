-- Removes every link of one person.
--
-- Flags: allow-oom
-- In:  skew, any of their ids.
local people = require("store.lua.records.people")
local user = people.user_of(ARGV[2])
for _, id in ipairs(people.ids(people.lines(user) or "")) do
  redis.call("HDEL", KEYS[1], "a" .. id)
end
return redis.call("HDEL", KEYS[1], "u" .. user)
