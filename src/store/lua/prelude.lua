-- The files of this folder are joined into one script, in the order that redis-connection.ts gives. Each adds its
-- functions to `calls`, under the names that store.ts has for them, and ARGV[3] says which to run.
--
-- ARGV[1] holds the store's settings and ARGV[2] the call's input, both as JSON. KEYS[1] is the `meta` key. Every other
-- key has its prefix, and so its slot in a cluster. Tenant names and notice keys arrive percent-encoded.
-- settings.ts explains the settings, and docs/architecture.md lists the keys.
local calls = {}
local settings = cjson.decode(ARGV[1])
local input = cjson.decode(ARGV[2])

-- One clock for all gateways.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- A call that waited out a pause of Redis must not take anything for a gateway that has stopped listening.
if input.notAfterMs and now > input.notAfterMs then return redis.error_reply('LATE the call reached Redis too late') end

local prefix = string.sub(KEYS[1], 1, -1 - #'meta')

local function key(...)
  return prefix .. table.concat({ ... }, ':')
end

-- A full Redis refuses a script's first write if it needs memory, and lets the script go on after one that does not. So
-- the first write below only tests for room, and the second lets rules and usage be written regardless.
local probe = redis.pcall('SET', key('probe'), '', 'XX')
local redis_is_full = type(probe) == 'table' and string.find(probe.err or '', 'OOM', 1, true) ~= nil
redis.call('PERSIST', key('meta'))

-- Stands in for PEXPIRE, since the default policy of hosted services evicts any key with a time to live.
-- `poll` deletes the keys that are due.
local function keep(name, for_ms)
  redis.call('PERSIST', name)
  redis.call('ZADD', key('expiry'), now + for_ms, string.sub(name, #prefix + 1))
end

local function fields_of(hash)
  local flat, fields = redis.call('HGETALL', hash), {}
  for index = 1, #flat, 2 do fields[flat[index]] = flat[index + 1] end
  return fields
end

-- Leases are the members of a sorted set, each scored with the time at which it lapses.
local function count_live(leases)
  return redis.call('ZCOUNT', leases, now + 1, '+inf')
end

local function list_live(leases)
  return redis.call('ZRANGE', leases, now + 1, '+inf', 'BYSCORE')
end

-- A gateway that has not polled for this long has this score in `gateways`, or a lower one.
local function silent_score(ms)
  return now + math.max(0, settings.leaseMs - ms)
end

local function is_live(leases, member)
  return tonumber(redis.call('ZSCORE', leases, member) or 0) > now
end

local function hold(leases, member)
  redis.call('ZREMRANGEBYSCORE', leases, '-inf', now)
  redis.call('ZADD', leases, now + settings.leaseMs, member)
  keep(leases, settings.leaseMs)
end

-- Writes a whole key and gives 1, unless it exists.
function calls.createKey()
  local name = key(input.name)
  if redis.call('EXISTS', name) == 1 then return 0 end
  for _, arguments in ipairs(input.calls) do redis.call(input.command, name, unpack(arguments)) end
  if input.lifeMs > 0 then redis.call('PEXPIRE', name, input.lifeMs) end
  return 1
end
