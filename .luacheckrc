-- Redis runs Lua 5.1, and gives a script these globals.
std = "lua51"
-- Bundling replaces LAYOUT with the values in store/layout.py.
read_globals = { "ARGV", "KEYS", "LAYOUT", "bit", "cjson", "cmsgpack", "redis", "struct" }

-- It is put before a script, which uses its one local.
files["service/upperhand/store/redis/struct.lua"] = { ignore = { "241/struct" } }
files["benchmarks/wrk.lua"] = { globals = { "done", "init", "request" }, read_globals = { "wrk" } }
