-- Makes wrk send point reads or creates, and checks that each answer holds an item that was asked for.
--
--   wrk --threads 1 --script load.lua URL -- read|create ITEM FILE
--
-- ITEM is JSON in which @ stands for the item's number. A line of FILE is a number, a path and an
-- authorization. Reads go round the lines. Creates use the first, and count up from its number.

dofile("../verdict.lua")

local verb, pieces, lines, sent, awaited, members = nil, {}, {}, 0, {}, {}

local function format(method, line, number, body)
  wrk.headers["authorization"] = line.authorization
  wrk.headers["x-ms-documentdb-partitionkey"] = '["village ' .. number .. '"]'
  return wrk.format(method, line.path, nil, body)
end

function init(args)
  verb = args[1]
  for piece in args[2]:sub(2, -2):gmatch("[^@]+") do
    table.insert(pieces, piece)
  end
  for text in io.lines(args[3]) do
    local number, path, authorization = text:match("(%d+) (%S+) (%S+)")
    local line = { number = tonumber(number), path = path, authorization = authorization }
    line.read = format("GET", line, number)
    members[line.number] = table.concat(pieces, number)
    table.insert(lines, line)
  end
end

function request()
  local line = lines[sent % #lines + 1]
  local number = verb == "read" and line.number or line.number + sent
  sent, awaited[number] = sent + 1, (awaited[number] or 0) + 1
  if verb == "read" then
    return line.read
  end
  members[number] = table.concat(pieces, number)
  return format("POST", line, number, "{" .. members[number] .. "}")
end

function response(status, _, body)
  local number = tonumber(body:match('"id":"(%d+)"'))
  -- The servers put their own members before or after the item's.
  if status == (verb == "read" and 200 or 201) and awaited[number]
    and body:find(members[number], 1, true) then
    right, awaited[number] = right + 1, awaited[number] > 1 and awaited[number] - 1 or nil
    if verb == "create" then
      members[number] = nil
    end
  else
    wrong = wrong or status .. " " .. body
  end
end
