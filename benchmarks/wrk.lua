-- Sends the requests in a file, one "path body" a line, round and round. Prints JSON at the end.
local requests, at = {}, 0

function init(args)
  local headers = { ["Content-Type"] = "application/json", Authorization = "Bearer " .. args[2] }
  for line in io.lines(args[1]) do
    local path, body = line:match("^(%S+) (.*)")
    local method = body == "null" and "GET" or "POST"
    requests[#requests + 1] = wrk.format(method, path, headers, method == "POST" and body or nil)
  end
end

function request()
  at = at % #requests + 1
  return requests[at]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"requests": %d, "seconds": %f, "p50": %f, "p99": %f, "errors": %d}',
    summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
