-- Gives 0, and publishes nothing, if any notice would replace one that its writer has not seen.
for _, notice in ipairs(input) do
  if notice.seenAtMs and standing_since(notice.key) > notice.seenAtMs then return 0 end
end
for _, notice in ipairs(input) do
  publish(notice)
end
return 1
