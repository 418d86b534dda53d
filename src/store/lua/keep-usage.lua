-- Versions before 0.3 gave usage a time to live, which let Redis evict it. This moves one month's over to `keep`.
local function keep_as_long(name)
  local life_ms = redis.call('PTTL', name)
  if life_ms > 0 then keep(name, life_ms) end
end

local tenants = key('tenants', input.month)
if redis.call('PTTL', tenants) < 0 then return end
for _, tenant in ipairs(redis.call('SMEMBERS', tenants)) do
  for _, name in ipairs({ 'usage', 'usage-rows', 'usage-labels' }) do keep_as_long(key(name, input.month, tenant)) end
end
keep_as_long(tenants)
