-- Reads or changes the list of a fleet's nodes. ARGV: an action, a node's identity, and the rest.
local roster, action, id = KEYS[1], ARGV[1], ARGV[2]
local LEASE_MS = 10000

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local stamp = string.format('%.0f', now)

local function get(field) return redis.call('HGET', roster, field) end

local function member(identity)
  local record = identity and get('node:' .. identity)
  return record and cjson.decode(record)
end

local function is_running(node)
  return node and not node.stopped and now - tonumber(get('seen:' .. id)) < LEASE_MS
end

local function enter(record, seen)
  local name = cjson.decode(record).name
  redis.call('HSET', roster, 'node:' .. id, record, 'seen:' .. id, seen, 'name:' .. name, id)
end

-- A new version tells the nodes to read the list again.
local function announce() redis.call('HSET', roster, 'version', id .. stamp) end

if action == 'read' then
  return {now, redis.call('HGETALL', roster)}
end

if action == 'beat' then
  local record, rules = ARGV[3], ARGV[4]
  local new, old = cjson.decode(record), member(id)
  local holder = get('name:' .. new.name)
  local namesake = holder ~= id and member(holder)
  if (get('rules') or rules) ~= rules then return {now, 'rules', get('rules')} end
  if namesake and namesake.name == new.name then return {now, 'name', new.name} end
  if is_running(old) and old.place ~= new.place then return {now, 'copy', old.name} end
  enter(record, stamp)
  if not old then
    redis.call('HSET', roster, 'rules', rules)
    redis.call('HDEL', roster, 'gone:' .. id)
    announce()
  end
  return {now, 'ok', get('version')}
end

if action == 'restore' then
  if get('rules') and not get('node:' .. id) and not get('gone:' .. id) then
    enter(ARGV[3], ARGV[4])
    announce()
  end
  return 1
end

if action == 'forget' then
  if is_running(member(id)) then return 0 end
  redis.call('HDEL', roster, 'node:' .. id, 'seen:' .. id)
  redis.call('HSET', roster, 'gone:' .. id, stamp)
  announce()
  return 1
end
