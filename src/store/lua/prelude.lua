-- Runs before every script. ARGV[1] holds the store's settings and ARGV[2] the script's input, both as JSON.
-- KEYS[1] is the `meta` key. Every other key has its prefix, and so its slot in a cluster.
-- Tenant names and notice keys arrive percent-encoded. docs/architecture.md lists the keys.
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

-- A full Redis refuses a script's first write if it needs memory, and lets the script go on after one that does not.
-- So the first of these changes nothing and only asks, and the second lets rules and usage be written regardless.
local probe = redis.pcall('SET', key('probe'), '', 'XX')
local redis_is_full = type(probe) == 'table' and string.find(probe.err or '', 'OOM', 1, true) ~= nil
redis.call('PERSIST', key('meta'))

-- Stands in for PEXPIRE, since the default policy of hosted services evicts any key with a time to live.
-- poll.lua deletes the keys that are due.
local function keep(name, for_ms)
  redis.call('PERSIST', name)
  redis.call('ZADD', key('expiry'), now + for_ms, string.sub(name, #prefix + 1))
end

-- Leases are the members of a sorted set, each scored with the time at which it lapses.
local function count_live(leases)
  return redis.call('ZCOUNT', leases, now + 1, '+inf')
end

local function is_live(leases, member)
  return tonumber(redis.call('ZSCORE', leases, member) or 0) > now
end

local function hold(leases, member)
  redis.call('ZREMRANGEBYSCORE', leases, '-inf', now)
  redis.call('ZADD', leases, now + settings.leaseMs, member)
  keep(leases, settings.leaseMs)
end

local function hold_session(session)
  hold(key('streams', session.tenant), session.id)
  hold(key('sessions'), session.id)
end

local function month_audio_ms(month, tenant)
  return tonumber(redis.call('HGET', key('usage', month, tenant), 'ms') or 0)
end

-- Gives the backend with the lowest occupied fraction, or false when only the reserve is left.
local function take_slot(id, request)
  local best, lowest_fraction, free = false, 1, 0
  for _, candidate in ipairs(request.candidates) do
    local slots = key('slots', candidate.id)
    if is_live(slots, id) then return candidate.id end
    local used = count_live(slots)
    free = free + math.max(0, candidate.capacity - used)
    if used / candidate.capacity < lowest_fraction then
      best, lowest_fraction = candidate.id, used / candidate.capacity
    end
  end
  local promised = request.behind and count_live(key('slots', request.behind)) or 0
  if free <= request.reserve + promised then return false end
  hold(key('slots', best), id)
  return best
end

-- A notice is stored as "atMs expiresAtMs value", where 0 means no expiry.
local function standing_since(name)
  return tonumber(string.match(redis.call('HGET', key('notices'), name) or '0', '^%d+'))
end

local function publish(notice)
  local standing = standing_since(notice.key)
  local at = notice.atMs or math.max(now, standing + 1)
  if at <= standing then return end
  redis.call('HSET', key('notices'), notice.key, at .. ' ' .. (notice.expiresAtMs or 0) .. ' ' .. notice.value)
  redis.call('ZADD', key('notices:order'), redis.call('HINCRBY', key('meta'), 'position', 1), notice.key)
  if notice.expiresAtMs then
    redis.call('ZADD', key('notices:expiry'), notice.expiresAtMs, notice.key)
  else
    redis.call('ZREM', key('notices:expiry'), notice.key)
  end
end
