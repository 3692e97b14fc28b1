-- Breaks a comparison, saves, and takes the fix from the failing test's code actions.

local function wait_for(what, condition)
  assert(vim.wait(90000, condition, 20), "it never happened: " .. what)
end

local state
vim.lsp.handlers["greenloop/status"] = function(_, status)
  state = status.state
end

vim.cmd.edit("ages.py")
local source = vim.api.nvim_get_current_buf()
wait_for("the server's start", function()
  return state == "idle"
end)
vim.cmd("%substitute/>=/>/ | write")

vim.cmd.split("test_ages.py")
wait_for("a diagnostic and its fix", function()
  return #vim.diagnostic.get(0) == 1 and state == "fix_ready"
end)
local mark = vim.diagnostic.get(0)[1]
assert(mark.lnum == 8 and mark.code == "pytest", vim.inspect(mark))

wait_for("the values", function()
  local hints = vim.lsp.inlay_hint.get({ bufnr = source })
  return #hints == 2 and hints[1].inlay_hint.label == "» age = 18"
end)
wait_for("the lens", function()
  local lenses = vim.lsp.codelens.get({ bufnr = source })
  local titles = vim.tbl_map(function(each)
    return each.lens.command.title
  end, lenses)
  return table.concat(titles, "; ") == "3 tests, 1 failing; Values from test_eighteen"
end)

vim.api.nvim_win_set_cursor(0, { mark.lnum + 1, mark.col })
vim.lsp.buf.code_action({
  apply = true,
  filter = function(action)
    return action.title:find("(3 tests pass)", 1, true) ~= nil
  end,
})
wait_for("green", function()
  return state == "green" and #vim.diagnostic.get() == 0
end)
assert(vim.bo[source].modified)
vim.cmd.wall()

-- The configuration's command asks for a goal, which without a key waits for the user.
vim.fn.input = function()
  return "Rename it"
end
vim.lsp.handlers["window/showMessageRequest"] = function()
  return vim.NIL
end
vim.cmd.Greenloop()
wait_for("the goal's run", function()
  return state == "waiting"
end)
