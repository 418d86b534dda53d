-- Usage by day and pool, and the same again by label. usage.ts describes both.

local function month_audio_ms(month, tenant)
  return tonumber(redis.call('HGET', key('usage', month, tenant), 'ms') or 0)
end

-- Names this Redis in a backup. It outlives a change of generation, as long as any part of the store does.
local function own_origin()
  local origin, generation = unpack(redis.call('HMGET', key('meta'), 'origin', 'generation'))
  return origin or generation
end

-- Gives the number of the first of `choices` that the tenant's month has, or has room for.
local function label_number(month, tenant, choices)
  local labels = key('usage-labels', month, tenant)
  for _, choice in ipairs(choices) do
    local number = redis.call('HGET', labels, choice.label)
    if number then return number end
    number = redis.call('HLEN', labels)
    if not choice.room or number < choice.room then
      redis.call('HSET', labels, choice.label, number)
      return number
    end
  end
end

-- Names a labelled row. What this Redis metered itself has no origin.
local function labelled_row(day, usage)
  local number = label_number(string.sub(day, 1, 7), usage.tenant, usage.labels)
  return table.concat({ day, usage.pool, number, usage.origin or '' }, ':')
end

local function add_usage(day, usage, audio_ms, sessions)
  local month = string.sub(day, 1, 7)
  local totals, rows = key('usage', month, usage.tenant), key('usage-rows', month, usage.tenant)
  for hash, row in pairs({ [totals] = day .. ':' .. usage.pool, [rows] = labelled_row(day, usage) }) do
    redis.call('HINCRBY', hash, row .. ':ms', audio_ms)
    redis.call('HINCRBY', hash, row .. ':sessions', sessions)
  end
  redis.call('HINCRBY', totals, 'ms', audio_ms)
  redis.call('SADD', key('tenants', month), usage.tenant)
  for _, name in ipairs({ totals, rows, key('usage-labels', month, usage.tenant) }) do
    keep(name, settings.retentionMs)
  end
  -- A time to live on this key shows `keepUsage` that the month still has keys with one.
  if redis.call('PTTL', key('tenants', month)) < 0 then keep(key('tenants', month), settings.retentionMs) end
end

-- Gives this Redis's origin, and a tenant's three hashes for a month as JSON, all from one moment.
function calls.labelledUsage()
  local reply = { own_origin() or 'unknown' }
  for _, name in ipairs({ 'usage', 'usage-rows', 'usage-labels' }) do
    reply[#reply + 1] = cjson.encode(fields_of(key(name, input.month, input.tenant)))
  end
  return reply
end

-- Adds what each row holds beyond the same row here.
function calls.importUsage()
  local origin = own_origin()
  for _, usage in ipairs(input) do
    local own = usage.origin == origin
    -- This Redis's own unlabelled usage is in its totals alone, where there is no row to compare it with.
    if usage.kind or not own then
      if own then usage.origin = nil end
      local row = labelled_row(usage.day, usage)
      local rows = key('usage-rows', string.sub(usage.day, 1, 7), usage.tenant)
      local stored = redis.call('HMGET', rows, row .. ':ms', row .. ':sessions')
      local audio_ms = math.max(0, usage.audioMs - (stored[1] or 0))
      add_usage(usage.day, usage, audio_ms, math.max(0, usage.sessions - (stored[2] or 0)))
    end
  end
end

local function keep_as_long(name)
  local life_ms = redis.call('PTTL', name)
  if life_ms > 0 then keep(name, life_ms) end
end

-- Versions before 0.3 gave usage a time to live, which let Redis evict it. This moves one month's over to `keep`.
function calls.keepUsage()
  local tenants = key('tenants', input.month)
  if redis.call('PTTL', tenants) < 0 then return end
  for _, tenant in ipairs(redis.call('SMEMBERS', tenants)) do
    for _, name in ipairs({ 'usage', 'usage-rows', 'usage-labels' }) do keep_as_long(key(name, input.month, tenant)) end
  end
  keep_as_long(tenants)
end

function calls.useKeys()
  for _, use in ipairs(input) do
    redis.call('ZADD', key('key-use', use.tenant), 'GT', use.atMs, use.id)
    keep(key('key-use', use.tenant), settings.retentionMs)
  end
end
