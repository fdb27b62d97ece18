-- Talaria in CodeCompanion. Merge this into your own call to setup, then run :CodeCompanionChat.
require("codecompanion").setup({
  interactions = { chat = { adapter = "talaria" } },
  adapters = {
    acp = {
      talaria = function()
        return {
          name = "talaria",
          formatted_name = "Talaria",
          type = "acp",
          roles = { llm = "assistant", user = "user" },
          opts = { vision = true },
          commands = { default = { "/path/to/talaria", "acp" } },
          defaults = { mcpServers = {}, timeout = 20000 },
          parameters = {
            protocolVersion = 1,
            -- CodeCompanion reads the disk but writes over the buffer, which would wipe unsaved text.
            clientCapabilities = { fs = { readTextFile = false, writeTextFile = false } },
            clientInfo = { name = "CodeCompanion.nvim", version = "1.0.0" },
          },
          handlers = {
            setup = function()
              return true
            end,
            -- Talaria finds its own keys.
            auth = function()
              return true
            end,
            form_messages = function(adapter, messages, capabilities)
              local helpers = require("codecompanion.adapters.acp.helpers")
              return helpers.form_messages(adapter, messages, capabilities)
            end,
            on_exit = function() end,
          },
        }
      end,
    },
  },
})
