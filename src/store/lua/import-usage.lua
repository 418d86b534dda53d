-- Adds what each row holds beyond the same row here.
local origin = own_origin()
for _, usage in ipairs(input) do
  local own = usage.origin == origin
  -- This Redis's own unlabelled usage is in its totals alone, where there is no row to compare it with.
  if usage.kind or not own then
    if own then usage.origin = nil end
    local row = labelled_row(usage.day, usage)
    local rows = key('usage-rows', string.sub(usage.day, 1, 7), usage.tenant)
    local stored = redis.call('HMGET', rows, row .. ':ms', row .. ':sessions')
    local audio_ms = math.max(0, usage.audioMs - (stored[1] or 0))
    add_usage(usage.day, usage, audio_ms, math.max(0, usage.sessions - (stored[2] or 0)))
  end
end
