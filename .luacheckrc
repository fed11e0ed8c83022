-- The scripts run inside Valkey or Redis.
std = "lua51"
read_globals = { "redis", "KEYS", "ARGV", "cjson" }
max_line_length = 100
