// An MCP server made with the official SDK. Usage: node sdk_server.mjs stdio|http LEGACY
// LEGACY is the SDK's setting for older revisions. On HTTP it prints its URL, and ends with its stdin.
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, acceptedContent, createMcpHandler, fromJsonSchema, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const [transport, legacy] = process.argv.slice(2);
const say = (text) => ({ content: [{ type: "text", text }] });
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
let hasGrown = false;

async function count({ to }, { mcpReq }) {
  for (let progress = 1; progress <= to; progress++) {
    const params = { progressToken: mcpReq._meta.progressToken, progress, total: to, message: "Counting" };
    await mcpReq.notify({ method: "notifications/progress", params });
    await sleep(300);
  }
  return say(`Counted to ${to}`);
}

function greet({ mcpReq }) {
  const answer = acceptedContent(mcpReq.inputResponses, "who");
  if (answer) return say(`Hello, ${answer.name}`);
  const who = inputRequired.elicit({ message: "Who?", requestedSchema: object({ name: { type: "string" } }) });
  return inputRequired({ inputRequests: { who } });
}

// On HTTP there is one of these for each request.
function makeServer() {
  const server = new McpServer({ name: "sdk", version: "1.0.0" }, { instructions: "Count before you greet." });
  const addExtra = () => server.registerTool("extra", {}, () => say("More"));
  // The SDK refuses a call over HTTP unless this argument is in a header too.
  const to = { type: "integer", "x-mcp-header": "To" };
  server.registerTool("count", { inputSchema: fromJsonSchema(object({ to })) }, count);
  server.registerTool("greet", {}, greet);
  server.registerTool("grow", {}, () => {
    hasGrown = true;
    if (transport === "http") handler.notify.toolsChanged();
    else addExtra();
    return say("Grown");
  });
  if (hasGrown) addExtra();
  return server;
}

const handler = transport === "http" && createMcpHandler(makeServer, { legacy });
if (handler) {
  const web = createServer(toNodeHandler(handler));
  web.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${web.address().port}/mcp`));
  process.stdin.on("end", () => process.exit()).resume();
} else {
  serveStdio(makeServer, { legacy });
}
