-- Opens the Python files, applies or undoes the last run as the argument says, and saves.

vim.lsp.config("greenloop", {
  cmd = { "greenloop", "serve" },
  filetypes = { "python" },
  root_markers = { "pyproject.toml" },
  settings = { greenloop = { checkOnSave = false } },
})
vim.lsp.enable("greenloop")

for _, file in ipairs(vim.fn.glob("**/*.py", false, true)) do
  vim.cmd.edit(file)
end
local client
local function is_attached()
  client = vim.lsp.get_clients({ name = "greenloop", bufnr = 0 })[1]
  return client ~= nil
end
assert(vim.wait(90000, is_attached, 20), "the server never started")

local command = { command = "greenloop." .. arg[1], arguments = { { allow_unproven = true } } }
local answer = client:request_sync("workspace/executeCommand", command, 90000)
assert(answer.result.fate and #(answer.result.left or {}) == 0, vim.inspect(answer))
vim.cmd.wall()
