-- Redis's time in milliseconds. Every script's ARGV[1] shifts it, to try out the passing of time.
local time = redis.call("TIME")
return time[1] * 1000 + math.floor(time[2] / 1000) + ARGV[1]
