-- The notices are in one hash, with two indexes and `meta` beside it. Each of the four holds a sentinel entry whose
-- name no notice can have, so a key that has been evicted or deleted is noticed, even after a later write has made it
-- again.
local meta, notices, order, expiry = key('meta'), key('notices'), key('notices:order'), key('notices:expiry')
local MARK = ':'
local RECORDS_TO_SHED = 100
-- Longer than a checkpoint lives, so that no resume is billed twice.
local ENDED_SESSION_MS = 3600000

-- A notice is stored as "atMs expiresAtMs value", where 0 means no expiry.
local function standing_since(name)
  return tonumber(string.match(redis.call('HGET', notices, name) or '0', '^%d+'))
end

local function publish(notice)
  local standing = standing_since(notice.key)
  local at = notice.atMs or math.max(now, standing + 1)
  if at <= standing then return end
  redis.call('HSET', notices, notice.key, at .. ' ' .. (notice.expiresAtMs or 0) .. ' ' .. notice.value)
  redis.call('ZADD', order, redis.call('HINCRBY', meta, 'position', 1), notice.key)
  if notice.expiresAtMs then
    redis.call('ZADD', expiry, notice.expiresAtMs, notice.key)
  else
    redis.call('ZREM', expiry, notice.key)
  end
end

-- Gives 0, and publishes nothing, if any notice would replace one that its writer has not seen.
function calls.publish()
  for _, notice in ipairs(input) do
    if notice.seenAtMs and standing_since(notice.key) > notice.seenAtMs then return 0 end
  end
  for _, notice in ipairs(input) do
    publish(notice)
  end
  return 1
end

local function rebuild_indexes()
  local position = tonumber(redis.call('HGET', meta, 'position') or 0)
  local fields = redis.call('HGETALL', notices)
  for index = 1, #fields, 2 do
    local name, expires_at = fields[index], string.match(fields[index + 1], '^%d+ (%d+)')
    if name ~= MARK then
      position = position + redis.call('ZADD', order, 'NX', position + 1, name)
      if expires_at ~= '0' then redis.call('ZADD', expiry, expires_at, name) end
    end
  end
  redis.call('HSET', meta, 'position', position)
end

-- Also sets up an empty Redis, and one that a version before 0.3 has filled.
local function repair(hash_mark, any_mark)
  local generation, origin, position = unpack(redis.call('HMGET', meta, 'generation', 'origin', 'position'))
  local count = redis.call('HLEN', notices)
  local lost = not hash_mark and (any_mark or redis.call('ZCARD', order) > count)
  if lost or (hash_mark and not origin) then redis.call('DEL', order, expiry) end
  if lost then redis.call('HSET', meta, 'lost', 1) end

  local fresh = string.format('%d.%06d', time[1], time[2])
  origin = hash_mark or origin or generation or fresh
  -- A new generation makes every gateway read from the start, and publish again all that it has a copy of.
  if lost or not generation or (position and count == 0) then generation = fresh end
  rebuild_indexes()
  redis.call('HSET', meta, 'generation', generation, 'origin', origin)
  redis.call('HSET', notices, MARK, origin)
  redis.call('ZADD', order, 0, MARK)
  redis.call('ZADD', expiry, '+inf', MARK)
end

local function due_in(index)
  local due = redis.call('ZRANGE', index, '-inf', now, 'BYSCORE', 'LIMIT', 0, settings.page)
  if #due > 0 then redis.call('ZREM', index, unpack(due)) end
  return due
end

-- Sessions' records are kept for a day in case of a long outage. A full Redis drops them next, after request records.
local function shed_sessions()
  local latest = now + settings.recordMs - ENDED_SESSION_MS
  local earliest = now + settings.rateWindowMs
  local names = redis.call('ZRANGE', key('expiry'), earliest, latest, 'BYSCORE', 'LIMIT', 0, settings.page)
  for _, name in ipairs(names) do
    if string.find(name, '^session:') then redis.call('ZADD', key('expiry'), now, name) end
  end
end

-- Gives { generation, position, live gateways, { { key, stored notice }... }, the time, 1 if notices are lost }.
function calls.poll()
  local in_hash, in_meta = redis.call('HGET', notices, MARK), redis.call('HGET', meta, 'origin')
  local in_order, in_expiry = redis.call('ZSCORE', order, MARK), redis.call('ZSCORE', expiry, MARK)
  if not (in_hash and in_meta and in_order and in_expiry) then
    repair(in_hash, in_meta or in_order or in_expiry or redis.call('EXISTS', key('expiry')) == 1)
  end
  -- Versions before 0.3 gave these a time to live.
  for _, name in ipairs({ notices, order, expiry }) do redis.call('PERSIST', name) end
  hold(key('gateways'), input.gateway)

  if redis_is_full then
    if oldest_in(all_records) then shed_records(RECORDS_TO_SHED) else shed_sessions() end
  end
  for _, name in ipairs(due_in(expiry)) do
    redis.call('HDEL', notices, name)
    redis.call('ZREM', order, name)
  end
  for _, name in ipairs(due_in(key('expiry'))) do
    -- One with a time to live has been written since, by a gateway of version 0.2.
    if redis.call('PTTL', key(name)) == -1 then redis.call('UNLINK', key(name)) end
  end

  local generation, lost = unpack(redis.call('HMGET', meta, 'generation', 'lost'))
  local position = generation == input.generation and input.position or 0
  local page = redis.call('ZRANGE', order, position + 1, '+inf', 'BYSCORE', 'LIMIT', 0, settings.page, 'WITHSCORES')
  local news = {}
  for index = 1, #page, 2 do
    news[#news + 1] = { page[index], redis.call('HGET', notices, page[index]) }
    position = tonumber(page[index + 1])
  end
  local gateways = redis.call('ZCOUNT', key('gateways'), silent_score(settings.silentMs) + 1, '+inf')
  return { generation, position, gateways, news, now, lost and 1 or 0 }
end

-- Sets or clears the flag that notices are lost. A later generation means another loss, unknown to the caller.
function calls.markWhole()
  if redis.call('HGET', meta, 'generation') ~= input.generation then return end
  if input.whole then redis.call('HDEL', meta, 'lost') else redis.call('HSET', meta, 'lost', 1) end
end
