-- An experiment's hash: KEYS[1], until another is opened. Writes are held back until commit,
-- because Redis does not roll back a script that fails. An empty string is an absent field.
local call, key = redis.call, KEYS[1]
local values, written, resets, flushes = {}, {}, table.new(8, 0), table.new(4, 0)
local hash = table.new(0, 16)
hash.SHADOW = "~"
-- `effort` counts the rows that this call has read, of policies' tables, events and histories.
-- Past the most, which is about 10 ms, it takes on no more.
hash.effort, hash.MOST_EFFORT = 0, 8000

-- The other records keep their state for one hash at a time: `reset` runs now and on each open.
function hash.on_open(reset)
  resets[#resets + 1] = reset
  reset()
end

-- A record that holds changes back has them written by `flush`, before each commit.
function hash.on_commit(flush) flushes[#flushes + 1] = flush end

-- False if `version` is given and is not the stored one. The records are then left unread, since
-- they may be in another format.
function hash.open(name, version)
  key, values, written = name, table.new(0, 16), table.new(0, 8)
  if version and hash.get("version") ~= version then return false end
  for i = 1, #resets do resets[i]() end
  return true
end

function hash.get(field)
  local value = values[field]
  if not value then
    value = key and call("HGET", key, field) or ""
    values[field] = value
  end
  return value
end

function hash.set(field, value) values[field], written[field] = value, value end

local function send(command, words)
  for from = 1, #words, 4000 do -- unpack fails near 8,000 values
    call(command, key, unpack(words, from, math.min(from + 3999, #words)))
  end
end

-- While a backup scans the hash, a field's first change saves its old value as a shadow, and
-- an emptied field stays for the scan to find. So the backup is of one instant.
function hash.commit(shadowed)
  for i = 1, #flushes do flushes[i]() end
  local writes, deletes, size = table.new(16, 0), {}, 0
  for field, value in pairs(written) do
    if shadowed then call("HSETNX", key, hash.SHADOW .. field, call("HGET", key, field) or "") end
    if shadowed or value ~= "" then
      writes[size + 1], writes[size + 2], size = field, value, size + 2
    else
      deletes[#deletes + 1] = field
    end
  end
  send("HSET", writes)
  send("HDEL", deletes)
end

return hash
