-- Lists a subject as just changed. Stamps only rise, so a worker asks for those after its last.
return function(key, subject)
  local time, newest = redis.call("TIME"), redis.call("ZRANGE", key, -1, -1, "WITHSCORES")[2]
  local stamp = math.max(time[1] * 1000 + math.floor(time[2] / 1000), (newest or 0) + 1)
  return redis.call("ZADD", key, string.format("%.0f", stamp), subject)
end
