-- Runs before the scripts that add or remove the records of requests.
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
