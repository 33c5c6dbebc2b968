-- Redis runs Lua 5.1, and gives a script these globals.
std = "lua51"
read_globals = { "ARGV", "KEYS", "bit", "cjson", "cmsgpack", "redis", "struct", "table.new" }
-- Bundling replaces LAYOUT with the values in store/layout.py, so its tables are the script's own.
globals = { "LAYOUT" }

-- It is put before a script, which uses its one local.
files["service/upperhand/store/redis/struct.lua"] = { ignore = { "241/struct" } }
files["benchmarks/wrk.lua"] = { globals = { "done", "init", "request" }, read_globals = { "wrk" } }
