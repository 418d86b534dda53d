-- The jobs of callbacks.ts. A tenant's queue scores each job with the time from which any gateway may take it.
-- `callbacks` scores each tenant with the time from which its queue is worth a look.
local due_tenants = key('callbacks')
local TENANTS_PER_TAKE = 100
local FINISHED_MS = 3600000

local function schedule(job, at)
  local queue = key('callbacks', job.tenant)
  redis.call('ZADD', queue, at, job.id)
  redis.call('ZADD', due_tenants, 'LT', at, job.tenant)
  for _, name in ipairs({ due_tenants, queue, key('callback', job.id) }) do keep(name, settings.callbackMs) end
end

local function hold_job(job)
  redis.call('HSET', key('callback', job.id), 'holder', input.holder)
  schedule(job, now + settings.leaseMs)
end

local function take_from(tenant)
  local queue = key('callbacks', tenant)
  local id, free_at = unpack(redis.call('ZRANGE', queue, 0, 0, 'WITHSCORES'))
  if not id then
    redis.call('ZREM', due_tenants, tenant)
    return
  end
  redis.call('ZADD', due_tenants, math.max(now, tonumber(free_at)), tenant)
  if tonumber(free_at) > now then return end

  local record = key('callback', id)
  local sealed, holder = unpack(redis.call('HMGET', record, 'sealed', 'holder'))
  if not sealed then
    redis.call('ZREM', queue, id)
    return
  end
  hold_job({ id = id, tenant = tenant })
  local losses = redis.call('HINCRBY', record, 'losses', holder and 1 or 0)
  return { id, tenant, sealed, losses, redis.call('HINCRBY', record, 'holders', 1) }
end

function calls.addCallback()
  local record = key('callback', input.job.id)
  if redis.call('EXISTS', record) == 1 then return 1 end
  if input.max and redis.call('ZCARD', key('callbacks', input.job.tenant)) >= input.max then return 0 end
  redis.call('HSET', record, 'sealed', input.job.sealed, 'holders', input.holder and 1 or 0)
  if input.holder then hold_job(input.job) else schedule(input.job, now) end
  return 1
end

function calls.takeCallback()
  local except = {}
  for _, tenant in ipairs(input.except) do except[tenant] = true end
  local due = redis.call('ZRANGE', due_tenants, '-inf', now, 'BYSCORE', 'LIMIT', 0, #input.except + TENANTS_PER_TAKE)
  for _, tenant in ipairs(due) do
    local job = not except[tenant] and take_from(tenant)
    if job then return job end
  end
  return false
end

function calls.renewCallbacks()
  local holds = {}
  for index, job in ipairs(input.jobs) do
    local sealed, holder = unpack(redis.call('HMGET', key('callback', job.id), 'sealed', 'holder'))
    -- A job with no holder is one whose taking was lost in a failover.
    if sealed and (not holder or holder == input.holder) then
      hold_job(job)
      holds[index] = 'held'
    else
      holds[index] = holder and 'taken' or 'missing'
    end
  end
  return holds
end

function calls.handBackCallback()
  local record = key('callback', input.job.id)
  if redis.call('HGET', record, 'holder') ~= input.holder then return end
  redis.call('HDEL', record, 'holder')
  schedule(input.job, now)
end

-- Leaves a tombstone for a while, or a gateway that wakes from a pause would take the job for lost, and put it back.
function calls.removeCallback()
  local record = key('callback', input.job.id)
  redis.call('DEL', record)
  redis.call('HSET', record, 'holder', 'finished')
  keep(record, FINISHED_MS)
  redis.call('ZREM', key('callbacks', input.job.tenant), input.job.id)
end
