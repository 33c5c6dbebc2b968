-- Lists a subject as just changed. Stamps only rise, so a worker asks for those after its last.
return function(key, subject)
  local newest = redis.call("ZRANGE", key, -1, -1, "WITHSCORES")[2]
  local stamp = math.max(require("store.lua.records.clock"), (newest or 0) + 1)
  return redis.call("ZADD", key, string.format("%.0f", stamp), subject)
end
