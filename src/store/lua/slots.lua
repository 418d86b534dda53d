-- A backend's slots, and the tickets of a counter, are leases under `slots:NAME`.

-- Counts the slots of gateways that have stopped polling. A slot's id starts with its gateway's.
local function count_orphans(candidates)
  local silent, count = {}, 0
  for _, gateway in ipairs(redis.call('ZRANGE', key('gateways'), now + 1, silent_score(settings.orphanedMs), 'BYSCORE')) do
    silent[gateway] = true
  end
  for _, candidate in ipairs(next(silent) and candidates or {}) do
    for _, id in ipairs(list_live(key('slots', candidate.id))) do
      if silent[string.match(id, '^[^/]*')] then count = count + 1 end
    end
  end
  return count
end

-- As `choosePlace` in admission.ts. Gives the backend or the counter, or false when there is no room.
local function choose_place(id, request)
  if request.counter then
    local tickets = key('slots', request.counter)
    return (not request.limit or is_live(tickets, id) or count_live(tickets) < request.limit) and request.counter
  end
  local best, lowest_fraction, free = false, 1, 0
  for _, candidate in ipairs(request.candidates) do
    local slots = key('slots', candidate.id)
    if is_live(slots, id) then return candidate.id end
    local used = count_live(slots)
    free = free + math.max(0, candidate.capacity - used)
    if used / candidate.capacity < lowest_fraction then
      best, lowest_fraction = candidate.id, used / candidate.capacity
    end
  end
  if request.behind then free = free - count_live(key('slots', request.behind)) end
  return free > 0 and (free > request.reserve or free + count_orphans(request.candidates) > request.reserve) and best
end

local function take_place(id, request)
  local name = choose_place(id, request)
  if name then hold(key('slots', name), id) end
  return name
end

function calls.takeSlot()
  return take_place(input.id, input.request)
end

function calls.renewSlots()
  for _, slot in ipairs(input) do
    hold(key('slots', slot.backend), slot.id)
  end
end

function calls.freeSlot()
  redis.call('ZREM', key('slots', input.backend), input.id)
end

function calls.occupancy()
  local counts = {}
  for index, backend in ipairs(input) do
    counts[index] = count_live(key('slots', backend))
  end
  return counts
end
