-- The first answer to each recent request id, so that a retry decides nothing.
local head = require("store.lua.records.head")
local map = require("store.lua.records.map")("r")
local LIFE = 5 * 60 * 1000
local requests = {}

-- `body` is a digest of the request. Returns the first answer, if there was one.
function requests.get(digest, body)
  local time, value = map.get(digest)
  if not time or time + LIFE <= head.now then return end
  return string.sub(value, 1, #body) == body and string.sub(value, #body + 1) or "request_id_reused"
end

function requests.put(digest, body, answer) map.put(digest, head.now, body .. answer) end

function requests.sweep(limit) return map.sweep(LIFE, limit) end

return requests
