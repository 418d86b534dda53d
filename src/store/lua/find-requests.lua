-- Looks through one page of an index, newest first. Gives { records, the position to go on from or '' }.
local index = input.tenant and key('requests', input.tenant) or key('requests')
local entries = redis.call(
  'ZRANGE', index, '(' .. input.before, '[' .. input.from, 'BYLEX', 'REV', 'LIMIT', 0, settings.page
)

local function has_terms(entry)
  for _, term in ipairs(input.terms) do
    if not string.find(entry, ' ' .. term .. ' ', 1, true) then return false end
  end
  return true
end

local records, passed = {}, ''
for _, entry in ipairs(entries) do
  local position = string.match(entry, '^%S+')
  local record = has_terms(entry) and redis.call('GET', key('request', position))
  if record then
    if #records == input.limit then return { records, passed == '' and input.before or passed } end
    records[#records + 1] = record
  end
  passed = position
end
return { records, #entries == settings.page and passed or '' }
