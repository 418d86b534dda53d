-- What Redis spends on a key or on a member of a sorted set, beyond its text, and how far it rounds a size up.
local OVERHEAD_BYTES, ROUNDING = 128, 1.25

local function remove_between(index, min, max, limit, tenant)
  for _, entry in ipairs(redis.call('ZRANGE', index, min, max, 'BYLEX', 'LIMIT', 0, limit)) do
    remove_record(entry, tenant)
  end
end

local function add(request, life_ms)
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

remove_between(all_records, '-', '(' .. input.oldest, settings.page)
local max_bytes = redis_is_full and math.min(input.maxBytes, bytes_of(ALL_TENANTS)) or input.maxBytes
for _, request in ipairs(input.requests) do
  local life_ms = request.atMs + input.keepMs - now
  if life_ms > 0 then add(request, life_ms) end
end
for _ = 1, settings.page + #input.requests do
  if bytes_of(ALL_TENANTS) <= max_bytes then break end
  remove_from_largest()
end
