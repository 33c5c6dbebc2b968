-- Clears the shadows that a backup leaves behind (see hash.lua), once its lease has ended.
local hash, head = require("store.lua.records.hash"), require("store.lua.records.head")
local KEY, call = KEYS[1], redis.call

-- One step. True if there is more to clear.
return function()
  if head.snapshot == 0 or head.snapshot_ends > head.now then return false end
  local from = hash.get("clearing")
  local found = call("HSCAN", KEY, from == "" and "0" or from, "MATCH", hash.SHADOW .. "*",
    "COUNT", 1000)
  for i = 1, #found[2], 2 do
    local field = string.sub(found[2][i], 2)
    hash.set(found[2][i], "")
    if call("HSTRLEN", KEY, field) == 0 then call("HDEL", KEY, field) end
  end
  hash.set("clearing", found[1] == "0" and "" or found[1])
  if found[1] == "0" then head.snapshot = 0 end
  return found[1] ~= "0"
end
