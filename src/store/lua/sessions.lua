-- A live session is a lease in `streams:TENANT` and in `sessions`, and has a record under `session:ID`.

local function hold_session(session)
  hold(key('streams', session.tenant), session.id)
  hold(key('sessions'), session.id)
end

local function drop_session(session)
  redis.call('ZREM', key('streams', session.tenant), session.id)
  redis.call('ZREM', key('sessions'), session.id)
end

-- A session that has no slot just now may take one at any time, so it counts as one.
local function slots_in_pool(streams)
  local count = 0
  for _, id in ipairs(list_live(streams)) do
    local session = redis.call('HMGET', key('session', id), 'identity', 'slots')
    if session[1] and cjson.decode(session[1]).pool == input.pool then
      count = count + math.max(1, #cjson.decode(session[2]))
    end
  end
  return count
end

-- Applies the rules of admission.ts.
-- Gives { 'admitted', backend, epoch }, { 'rate', retry after ms }, or the name of another limit alone.
function calls.admit()
  local record = key('session', input.id)
  local streams = key('streams', input.tenant)
  local stored = redis.call('HMGET', record, 'epoch', 'slots')
  local stored_epoch = tonumber(stored[1])
  local has_place = is_live(streams, input.id)
  local earlier_slots = has_place and stored[2] and cjson.decode(stored[2]) or {}

  for _, slot in ipairs(earlier_slots) do
    if slot.id == input.slotId then return { 'admitted', slot.backend, stored_epoch } end
  end

  if input.monthlyAudioMs and month_audio_ms(input.month, input.tenant) >= input.monthlyAudioMs then
    return { 'quota' }
  end
  if not has_place and count_live(streams) >= input.streams then return { 'streams' } end
  if input.poolSlots and not has_place and slots_in_pool(streams) >= input.poolSlots then return { 'share' } end

  local window = key(input.epoch == 0 and 'starts' or 'resumes', input.tenant)
  redis.call('ZREMRANGEBYSCORE', window, '-inf', now - settings.rateWindowMs)
  local excess = redis.call('ZCARD', window) - input.perMinute
  if excess >= 0 then
    local blocking_since = redis.call('ZRANGE', window, excess, excess, 'WITHSCORES')[2] or now
    return { 'rate', blocking_since + settings.rateWindowMs - now }
  end

  local epoch = math.max(input.epoch, (stored_epoch or -1) + 1)
  if has_place then
    -- The earlier holder may be alive, with a leg open, so its slots lapse soon and not at once. It is superseded even
    -- if this resume is refused, so that its slots are free for the next attempt.
    for _, slot in ipairs(earlier_slots) do
      redis.call('ZADD', key('slots', slot.backend), 'XX', 'LT', now + settings.handoverMs, slot.id)
    end
    redis.call('HSET', record, 'epoch', epoch, 'slots', '[]')
    publish({ key = input.resumedKey, value = epoch, expiresAtMs = now + settings.leaseMs })
  end

  local backend = take_place(input.slotId, input.placement)
  if not backend then return { 'capacity' } end

  redis.call('ZADD', window, now, input.slotId)
  keep(window, settings.rateWindowMs)
  local slots = cjson.encode({ { id = input.slotId, backend = backend } })
  redis.call('HSET', record, 'identity', input.identity, 'epoch', epoch, 'slots', slots, 'admission', input.slotId)
  keep(record, settings.recordMs)
  hold_session(input)
  return { 'admitted', backend, epoch }
end

-- Takes back an admission whose gateway never heard the answer. It does nothing if that admission never ran.
function calls.withdraw()
  local record = key('session', input.id)
  local stored = redis.call('HMGET', record, 'admission', 'slots')
  if stored[1] ~= input.slotId then return end

  for _, slot in ipairs(cjson.decode(stored[2])) do
    redis.call('ZREM', key('slots', slot.backend), slot.id)
  end
  drop_session(input)
  redis.call('ZREM', key(input.epoch == 0 and 'starts' or 'resumes', input.tenant), input.slotId)
  redis.call('HDEL', record, 'admission')
end

function calls.sessions()
  local leases = input.tenant and key('streams', input.tenant) or key('sessions')
  local sessions = {}
  for _, id in ipairs(list_live(leases)) do
    local session = redis.call('HMGET', key('session', id), 'identity', 'epoch', 'audioMs', 'slots')
    if session[1] then sessions[#sessions + 1] = session end
  end
  return sessions
end
