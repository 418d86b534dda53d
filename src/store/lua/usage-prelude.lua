-- Runs before the scripts that write usage.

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
  -- A time to live on this key shows keep-usage.lua that the month still has keys with one.
  if redis.call('PTTL', key('tenants', month)) < 0 then keep(key('tenants', month), settings.retentionMs) end
end
