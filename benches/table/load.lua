-- Makes wrk go round the requests in a file, and checks each answer's status and text.
--
--   wrk --threads 1 --script load.lua URL -- STATUS TEXT FILE
--
-- A line of FILE is a method, a path, an authorization and a body, with tabs between them.

dofile("../verdict.lua")

local requests, sent, wanted_status, wanted_text = {}, 0, nil, nil

function init(args)
  wanted_status, wanted_text = tonumber(args[1]), args[2]
  for line in io.lines(args[3]) do
    local method, path, authorization, body = line:match("(.-)\t(.-)\t(.-)\t(.*)")
    wrk.headers["authorization"] = authorization
    table.insert(requests, wrk.format(method, path, nil, body ~= "" and body or nil))
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function response(status, _, body)
  if status == wanted_status and (body or ""):find(wanted_text, 1, true) then
    right = right + 1
  else
    wrong = wrong or status .. " " .. (body or "")
  end
end
