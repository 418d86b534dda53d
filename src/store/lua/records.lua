-- The records of requests.
--
-- Each record is a key of its own with a time to live, so it is what Redis evicts first. It has an entry in three
-- indexes: "POSITION TERM... BYTES:TENANT ", which sorts by time as text. Versions before 0.3 wrote no last part.
-- `request-bytes` scores each tenant with the bytes that its records take, and has their sum under ALL_TENANTS.
local all_records, record_bytes = key('requests'), key('request-bytes')
local ALL_TENANTS = ':'

local function oldest_in(index)
  return redis.call('ZRANGE', index, 0, 0)[1]
end

local function bytes_of(member)
  return tonumber(redis.call('ZSCORE', record_bytes, member) or 0)
end

-- It subtracts no more than the tenant has, since a count that has been cleared is out of the sum already.
local function count_bytes(tenant, change)
  local bytes = math.max(change, 0 - bytes_of(tenant))
  for _, member in ipairs({ tenant, ALL_TENANTS }) do
    if tonumber(redis.call('ZINCRBY', record_bytes, bytes, member)) <= 0 then redis.call('ZREM', record_bytes, member) end
  end
end

-- Sets right the count of a tenant whose records have gone without being subtracted.
local function clear_bytes(tenant)
  count_bytes(tenant, 0 - bytes_of(tenant))
end

local function size_and_owner(entry)
  return string.match(entry, ' (%d+):(%S+) $')
end

local function remove_record(entry, tenant)
  local bytes, owner = size_and_owner(entry)
  tenant = tenant or owner
  redis.call('DEL', key('request', string.match(entry, '^%S+')))
  if redis.call('ZREM', all_records, entry) == 1 and bytes then count_bytes(tenant, 0 - bytes) end
  if not tenant then return end
  local own = key('requests', tenant)
  for _, index in ipairs({ own, own .. ':served', own .. ':refused' }) do redis.call('ZREM', index, entry) end
  if redis.call('EXISTS', own) == 0 then clear_bytes(tenant) end
end

-- Removes the oldest record of the tenant whose records take most room, so that no tenant pushes out another's.
local function remove_from_largest()
  local first, second = unpack(redis.call('ZRANGE', record_bytes, 0, 1, 'REV'))
  local tenant = first == ALL_TENANTS and second or first
  if not tenant then return end
  local entry = oldest_in(key('requests', tenant))
  if entry then remove_record(entry, tenant) else clear_bytes(tenant) end
end

-- Makes room in a full Redis.
local function shed_records(count)
  for _ = 1, count do
    local oldest = oldest_in(all_records)
    if not oldest then return end
    local counted = size_and_owner(oldest) and redis.call('EXISTS', record_bytes) == 1
    if counted then remove_from_largest() else remove_record(oldest) end
  end
end

-- What Redis spends on a key or on a member of a sorted set, beyond its text, and how far it rounds a size up.
local OVERHEAD_BYTES, ROUNDING = 128, 1.25

local function remove_between(index, min, max, limit, tenant)
  for _, entry in ipairs(redis.call('ZRANGE', index, min, max, 'BYLEX', 'LIMIT', 0, limit)) do
    remove_record(entry, tenant)
  end
end

local function add_record(request, life_ms)
  local fate = request.refused and 'refused' or 'served'
  local own, group = key('requests', request.tenant), key('requests', request.tenant, fate)
  -- A record that is sent again replaces the one at its position. "!" is the character after the space.
  remove_between(own, '[' .. request.position .. ' ', '(' .. request.position .. '!', 1, request.tenant)
  remove_between(own, '-', '(' .. input.oldest, settings.page, request.tenant)

  local bytes = math.ceil((#request.record + 3 * (#request.entry + #request.tenant)) * ROUNDING) + 4 * OVERHEAD_BYTES
  local entry = request.entry .. bytes .. ':' .. request.tenant .. ' '
  redis.call('SET', key('request', request.position), request.record, 'PX', life_ms)
  for _, index in ipairs({ group, own, all_records }) do redis.call('ZADD', index, 0, entry) end
  count_bytes(request.tenant, bytes)
  for _, name in ipairs({ group, own, all_records, record_bytes }) do keep(name, input.keepMs) end

  local excess = redis.call('ZCARD', group) - input[fate]
  if excess > 0 then remove_between(group, '-', '+', math.min(excess, settings.page), request.tenant) end
end

function calls.addRequests()
  remove_between(all_records, '-', '(' .. input.oldest, settings.page)
  local max_bytes = redis_is_full and math.min(input.maxBytes, bytes_of(ALL_TENANTS)) or input.maxBytes
  for _, request in ipairs(input.requests) do
    local life_ms = request.atMs + input.keepMs - now
    if life_ms > 0 then add_record(request, life_ms) end
  end
  for _ = 1, settings.page + #input.requests do
    if bytes_of(ALL_TENANTS) <= max_bytes then break end
    remove_from_largest()
  end
end

local function has_terms(entry)
  for _, term in ipairs(input.terms) do
    if not string.find(entry, ' ' .. term .. ' ', 1, true) then return false end
  end
  return true
end

-- Looks through one page of an index, newest first. Gives { records, the position to go on from or '' }.
function calls.findRequests()
  local index = input.tenant and key('requests', input.tenant) or key('requests')
  local entries = redis.call(
    'ZRANGE', index, '(' .. input.before, '[' .. input.from, 'BYLEX', 'REV', 'LIMIT', 0, settings.page
  )
  local records, passed = {}, ''
  for _, entry in ipairs(entries) do
    local position = string.match(entry, '^%S+')
    local record = has_terms(entry) and redis.call('GET', key('request', position))
    if record then
      if #records == input.limit then return { records, passed == '' and input.before or passed } end
      records[#records + 1] = record
    end
    passed = position
  end
  return { records, #entries == settings.page and passed or '' }
end
