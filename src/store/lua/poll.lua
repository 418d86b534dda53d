-- Gives { generation, position, live gateways, { { key, stored notice }... }, the time }.
local DAY_MS = 86400000

-- An empty Redis gets a new generation, by which gateways know that it has lost what they told it.
redis.call('HSETNX', key('meta'), 'generation', time[1] .. '.' .. time[2])
if redis.call('PTTL', key('meta')) < settings.retentionMs - DAY_MS then keep_notices() end
hold(key('gateways'), input.gateway)

local expired = redis.call('ZRANGE', key('notices:expiry'), '-inf', now, 'BYSCORE', 'LIMIT', 0, settings.page)
if #expired > 0 then
  redis.call('HDEL', key('notices'), unpack(expired))
  redis.call('ZREM', key('notices:order'), unpack(expired))
  redis.call('ZREM', key('notices:expiry'), unpack(expired))
end

local generation = redis.call('HGET', key('meta'), 'generation')
local position = generation == input.generation and input.position or 0
local page = redis.call(
  'ZRANGE', key('notices:order'), position + 1, '+inf', 'BYSCORE', 'LIMIT', 0, settings.page, 'WITHSCORES'
)
local notices = {}
for index = 1, #page, 2 do
  notices[#notices + 1] = { page[index], redis.call('HGET', key('notices'), page[index]) }
  position = tonumber(page[index + 1])
end
return { generation, position, count_live(key('gateways')), notices, now }
