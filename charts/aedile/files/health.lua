-- Argo CD's health check for every aedile.dev resource. docs/install.md says where it goes.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local function is(type)
  return conditions[type] ~= nil and conditions[type].status == "True"
end

if status.observedGeneration ~= obj.metadata.generation or conditions.Ready == nil then
  return {status = "Progressing", message = "the operator has not seen this generation"}
end
local health = "Degraded"
if is("Ready") then
  health = "Healthy"
elseif status.phase == "Held" or status.phase == "Waiting" then
  health = "Suspended"
elseif is("Reconciling") then
  health = "Progressing"
end
return {status = health, message = conditions.Ready.message}
