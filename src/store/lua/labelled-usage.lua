-- Gives this Redis's origin, and a tenant's three hashes for a month as JSON, all from one moment.
local reply = { own_origin() or 'unknown' }
for _, name in ipairs({ 'usage', 'usage-rows', 'usage-labels' }) do
  local flat, fields = redis.call('HGETALL', key(name, input.month, input.tenant)), {}
  for index = 1, #flat, 2 do fields[flat[index]] = flat[index + 1] end
  reply[#reply + 1] = cjson.encode(fields)
end
return reply
