-- A later generation means another loss, of which the caller knows nothing.
if redis.call('HGET', key('meta'), 'generation') ~= input.generation then return end
if input.whole then redis.call('HDEL', key('meta'), 'lost') else redis.call('HSET', key('meta'), 'lost', 1) end
