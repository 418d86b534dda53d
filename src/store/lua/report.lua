-- Meters sessions as metering.ts does, and renews or returns their leases.

-- A file keeps its own bill by day, since it may yet be waived.
local function bill(record, report, audio_ms, sessions)
  add_usage(report.day, report, audio_ms, sessions)
  if report.kind ~= 'file' then return end
  redis.call('HINCRBY', record, 'billed:' .. report.day, audio_ms)
  redis.call('HSETNX', record, 'countedOn', report.day)
  redis.call('HSET', record, 'billedPool', report.pool)
end

local function waive(record, report)
  local fields = fields_of(record)
  local billed_as = { tenant = report.tenant, labels = report.labels, pool = fields.billedPool }
  for name, audio_ms in pairs(fields) do
    local day = string.match(name, '^billed:(.+)')
    if day then
      add_usage(day, billed_as, 0 - audio_ms, day == fields.countedOn and -1 or 0)
      redis.call('HDEL', record, name)
    end
  end
end

-- How far the connections after this epoch have got.
local function furthest_after(record, epoch)
  local furthest_ms = 0
  for name, reached_ms in pairs(fields_of(record)) do
    if tonumber(string.match(name, '^mark:(.+)') or -1) > epoch then furthest_ms = math.max(furthest_ms, reached_ms) end
  end
  return furthest_ms
end

-- The sum that metering.ts explains. The field `mark:EPOCH` holds where that connection has got to.
local function meter(record, report)
  local mark = 'mark:' .. report.epoch
  local stored = redis.call('HMGET', record, 'audioMs', 'forgivenMs', mark)
  local before_ms, forgiven_ms = tonumber(stored[1] or 0), tonumber(stored[2] or 0)
  local from_ms = tonumber(stored[3] or report.fromMs)
  local kept_ms = math.max(report.audioMs, report.fromMs)
  if report.ended and from_ms > kept_ms and from_ms == before_ms then
    local furthest_ms = math.min(before_ms, math.max(kept_ms, furthest_after(record, report.epoch)))
    bill(record, report, furthest_ms - before_ms, 0)
    return redis.call('HSET', record, 'audioMs', furthest_ms, mark, kept_ms)
  end
  if stored[3] and report.audioMs <= from_ms then return end

  local furthest_ms = math.max(before_ms, report.audioMs)
  local again_ms = math.max(0, math.min(report.audioMs, before_ms) - from_ms)
  local allowance_ms = math.min(furthest_ms, settings.freeReplayMs) + math.floor(furthest_ms * settings.freeReplayShare)
  local free_ms = math.min(again_ms, math.max(0, allowance_ms - forgiven_ms))
  local billed_ms = furthest_ms - before_ms + again_ms - free_ms
  if billed_ms > 0 or not stored[1] then bill(record, report, billed_ms, stored[1] and 0 or 1) end
  forgiven_ms = forgiven_ms - math.max(0, from_ms - before_ms)
  redis.call(
    'HSET', record, 'audioMs', furthest_ms, 'forgivenMs', forgiven_ms + free_ms, mark, math.max(from_ms, report.audioMs)
  )
end

-- Only the latest try at a file is billed. Gives false for the report of an earlier one.
local function is_latest_try(record, report)
  local billed_epoch = tonumber(redis.call('HGET', record, 'billedEpoch') or -1)
  if report.epoch > billed_epoch then
    waive(record, report)
    redis.call('HDEL', record, 'audioMs', 'countedOn')
    redis.call('HSET', record, 'billedEpoch', report.epoch)
  end
  return report.epoch >= billed_epoch
end

-- Gives { 1 if the holder is stale, the tenant's audio this month } for each report.
function calls.report()
  local receipts = {}
  for index, report in ipairs(input) do
    local record = key('session', report.id)
    if report.kind ~= 'file' or is_latest_try(record, report) then
      if report.waived then waive(record, report) else meter(record, report) end
    end

    local stale = tonumber(redis.call('HGET', record, 'epoch') or 0) > report.epoch
    if not stale then
      redis.call('HSET', record, 'identity', report.identity, 'epoch', report.epoch, 'slots', report.slots)
      if report.ended then drop_session(report) else hold_session(report) end
    end
    keep(record, settings.recordMs)
    receipts[index] = { stale and 1 or 0 }
  end

  for index, report in ipairs(input) do
    receipts[index][2] = month_audio_ms(string.sub(report.day, 1, 7), report.tenant)
  end
  return receipts
end
