-- Takes back an admission whose gateway never heard the answer. It does nothing if that admission never ran.
local record = key('session', input.id)
local stored = redis.call('HMGET', record, 'admission', 'slots')
if stored[1] ~= input.slotId then return end

for _, slot in ipairs(cjson.decode(stored[2])) do
  redis.call('ZREM', key('slots', slot.backend), slot.id)
end
redis.call('ZREM', key('streams', input.tenant), input.id)
redis.call('ZREM', key('sessions'), input.id)
redis.call('ZREM', key(input.epoch == 0 and 'starts' or 'resumes', input.tenant), input.slotId)
redis.call('HDEL', record, 'admission')
