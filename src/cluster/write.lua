-- Changes one node's counts in one partition, and the fleet's sums by as much.
--
-- KEYS: the marks, the node's index of tables, then the sum and the node's own copy of each table.
-- ARGV: the node, the mark that it expects, its next mark, and 'add' or 'set'. Then groups, each
-- of two numbers, that many tables (name, expiry), and that many rows (word, negated count) for
-- every one of those tables.
local call = redis.call
local marks, index = KEYS[1], KEYS[2]
local node, expected, next_mark, absolute = ARGV[1], ARGV[2], ARGV[3], ARGV[4] == 'set'
local INEXACT = -2 ^ 53

-- A repeat does nothing. Nor does a write that is late, or that follows one which was lost.
local found = call('HGET', marks, node) or ''
if found == next_mark then return 1 end
if found ~= expected then return 0 end
if next_mark == '' then
  call('DEL', index)
  call('HDEL', marks, node)
  return 1
end

-- A script is not rolled back. If this one fails midway, the mark says that nothing is whole.
call('HSET', marks, node, '0')

local function add(sum, own, word, change)
  local total = tonumber(call('ZINCRBY', sum, change, word))
  if total <= INEXACT then
    -- No later change brings an infinite sum back among those that are believed.
    call('ZADD', sum, '-inf', word)
    call('HDEL', own, word)
  elseif call('HINCRBY', own, word, change) == 0 then
    call('HDEL', own, word)
    if total == 0 then call('ZREM', sum, word) end
  end
end

local function set(sum, own, word, count)
  local old = call('HGET', own, word)
  if old then
    if old ~= count then add(sum, own, word, string.format('%.0f', count - old)) end
  elseif count ~= '0' then
    add(sum, own, word, count)
  end
end

local write = absolute and set or add
local at, key = 5, 3
while at <= #ARGV do
  local first_row = at + 2 + 2 * ARGV[at]
  local last_row = first_row + 2 * ARGV[at + 1] - 2
  for entry = at + 2, first_row - 2, 2 do
    local sum, own, name, expiry = KEYS[key], KEYS[key + 1], ARGV[entry], ARGV[entry + 1]
    call('ZADD', index, expiry, name)
    for row = first_row, last_row, 2 do write(sum, own, ARGV[row], ARGV[row + 1]) end
    if expiry ~= '0' then
      call('EXPIREAT', sum, expiry)
      call('EXPIREAT', own, expiry)
    end
    key = key + 2
  end
  at = last_row + 2
end

if key > 3 then call('ZREMRANGEBYSCORE', index, 1, call('TIME')[1] - 1) end
call('HSET', marks, node, next_mark)
return 1
