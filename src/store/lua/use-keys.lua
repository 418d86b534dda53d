for _, use in ipairs(input) do
  redis.call('ZADD', key('key-use', use.tenant), 'GT', use.atMs, use.id)
  keep(key('key-use', use.tenant), settings.retentionMs)
end
