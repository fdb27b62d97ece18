-- Talaria in avante. Merge this into your own call to setup, then run :AvanteAsk.
require("avante").setup({
  provider = "talaria",
  -- By default avante grants every request unseen. Talaria's modes decide what runs unasked.
  behaviour = { auto_approve_tool_permissions = false },
  -- avante sends only the commands that it knows, and without nvim-cmp it learns none.
  slash_commands = {
    { name = "undo", description = "Take back the last turn" },
    { name = "redo", description = "Bring an undone turn back" },
    { name = "rewind", description = "Go back to before a turn" },
    { name = "diff", description = "Show the last turn's changes" },
    { name = "usage", description = "Show tokens and cost" },
  },
  acp_providers = {
    talaria = {
      command = "/path/to/talaria",
      args = { "acp" },
      -- avante passes on only PATH, but Talaria and its commands need HOME and the rest.
      env = vim.fn.environ(),
    },
  },
})
-- Talaria edits files on disk, so show them as they are when a turn ends.
vim.api.nvim_create_autocmd("User", { pattern = "AvanteViewBufferUpdated", command = "checktime" })
