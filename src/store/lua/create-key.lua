-- Writes a whole key and gives 1, unless it exists.
local name = key(input.name)
if redis.call('EXISTS', name) == 1 then return 0 end
for _, arguments in ipairs(input.calls) do redis.call(input.command, name, unpack(arguments)) end
if input.lifeMs > 0 then redis.call('PEXPIRE', name, input.lifeMs) end
return 1
