-- An index entry is "POSITION TERM... ", and sorts by time as text. Each record is a key of its own, so that
-- it expires on time whether or not its tenant comes back.
local all = key('requests')

local function remove_oldest(group, count, tenant)
  for _, entry in ipairs(redis.call('ZRANGE', group, 0, math.min(count, settings.page) - 1)) do
    redis.call('DEL', key('request', string.match(entry, '^%S+')))
    for _, index in ipairs({ group, key('requests', tenant), all }) do redis.call('ZREM', index, entry) end
  end
end

for _, request in ipairs(input.requests) do
  local life_ms = request.atMs + input.keepMs - now
  if life_ms > 0 then
    local fate = request.refused and 'refused' or 'served'
    local group = key('requests', request.tenant, fate)
    redis.call('SET', key('request', request.position), request.record, 'PX', life_ms)
    for _, index in ipairs({ group, key('requests', request.tenant), all }) do
      redis.call('ZREMRANGEBYLEX', index, '-', '(' .. input.oldest)
      redis.call('ZADD', index, 0, request.entry)
      redis.call('PEXPIRE', index, input.keepMs)
    end
    local excess = redis.call('ZCARD', group) - input[fate]
    if excess > 0 then remove_oldest(group, excess, request.tenant) end
  end
end
