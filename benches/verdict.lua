-- The end of a wrk script that runs on one thread, counts the `right` answers and keeps the first
-- `wrong` one. It prints their number and the seconds that they took, or else fails.

right, wrong = 0, nil

local worker

function setup(thread)
  worker = thread
end

function done(summary)
  local errors = summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  if worker:get("wrong") or lost > 0 then
    io.stderr:write(lost, " requests were lost; first wrong answer: ", worker:get("wrong") or "none", "\n")
    os.exit(1)
  end
  print(worker:get("right"), summary.duration / 1e6)
end
