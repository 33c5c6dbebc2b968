-- The hash of aliases, KEYS[1]. Field "a" .. alias holds its user. Field "u" .. user holds a line
-- for each of their ids, their own first: the id, a tab, and when it was linked.
local people = {}

function people.user_of(id) return redis.call("HGET", KEYS[1], "a" .. id) or id end

-- False for a user with no alias.
function people.lines(user) return redis.call("HGET", KEYS[1], "u" .. user) end

function people.ids(lines)
  local ids = {}
  for id in string.gmatch(lines, "([^\n\t]+)\t") do ids[#ids + 1] = id end
  return ids
end

return people
