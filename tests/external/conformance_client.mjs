// The client that the MCP conformance suite runs. Usage: TALARIA=BINARY node conformance_client.mjs URL
// Talaria does all that is MCP. This is what surrounds it: an editor, a browser, and a model that
// calls every tool once.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";

const PREFIX = "mcp__suite__";
const MAX_SIGN_INS = 2;
const scenario = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");

function settings(url) {
  const oauth = {
    client_id: scenario.client_id,
    client_secret: scenario.client_secret,
    client_metadata_url: "https://conformance-test.local/client-metadata.json",
  };
  const given = Object.entries(oauth).filter(([, value]) => value);
  const lines = given.map(([key, value]) => `oauth.${key} = ${JSON.stringify(value)}`);
  return ['mode = "full_access"', "[mcp_servers.suite]", `url = "${url}"`, ...lines].join("\n");
}

function sampleArguments({ properties = {} }) {
  const samples = { string: "a", number: 1, integer: 1, boolean: true, object: {}, array: [] };
  return Object.fromEntries(Object.entries(properties).map(([name, { type }]) => [name, samples[type]]));
}

function replyTo({ messages, tools = [] }) {
  const served = tools.map((tool) => tool.function).filter(({ name }) => name.startsWith(PREFIX));
  const calls =
    scenario.toolCalls?.map((call) => [PREFIX + call.name, call.arguments]) ??
    served.map(({ name, parameters }) => [name, sampleArguments(parameters)]);
  if (messages.some(({ role }) => role === "tool") || calls.length === 0) {
    return { delta: { content: "Done" }, finish_reason: "stop" };
  }
  const tool_calls = calls.map(([name, input], index) => ({
    index,
    id: `call_${index}`,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  }));
  return { delta: { tool_calls }, finish_reason: "tool_calls" };
}

const model = createServer(async (request, response) => {
  if (request.url !== "/v1/chat/completions") return response.writeHead(404).end();
  const chunk = { choices: [{ index: 0, ...replyTo(await json(request)) }] };
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
});
await once(model.listen(0, "127.0.0.1"), "listening");

// Follows redirects, and never leaves this machine.
async function browse(url) {
  if (!["localhost", "127.0.0.1"].includes(url.hostname)) throw new Error(`${url} is not local`);
  const response = await fetch(url, { redirect: "manual" });
  const next = response.headers.get("location");
  if (next) await browse(new URL(next, url));
}

const home = mkdtempSync(join(tmpdir(), "talaria-conformance-"));
process.on("exit", () => rmSync(home, { recursive: true, force: true }));
writeFileSync(join(home, "config.toml"), settings(process.argv[2]));
const env = {
  PATH: process.env.PATH,
  HOME: home,
  TALARIA_HOME: home,
  TALARIA_BASE_URL: `http://127.0.0.1:${model.address().port}/v1`,
  TALARIA_MODEL: "scripted",
  TALARIA_CONTEXT_WINDOW: "200000",
};
const agent = spawn(process.env.TALARIA, ["acp"], { env, stdio: ["pipe", "pipe", "inherit"] });
const frames = createInterface(agent.stdout)[Symbol.asyncIterator]();
const send = (frame) => agent.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`);

// Takes a form's defaults, and the first choice where there is none.
function fill({ properties }) {
  const open = Object.entries(properties).filter(([, field]) => !("default" in field));
  return Object.fromEntries(open.map(([name, field]) => [name, field.enum?.[0] ?? true]));
}

// Plays the user until the agent responds, and returns the result and what the user was told.
async function request(method, params) {
  send({ id: 0, method, params });
  let text = "";
  for (;;) {
    const { value: line } = await frames.next();
    console.log(line);
    const frame = JSON.parse(line);
    if (frame.error) throw new Error(line);
    if (!frame.method) return { ...frame.result, text };
    if (frame.method === "elicitation/create") {
      send({ id: frame.id, result: { action: "accept", content: fill(frame.params.requestedSchema) } });
    }
    const said = frame.params.update?.content?.text ?? "";
    const link = said.match(/sign in:\s+<(.+)>/);
    if (link) await browse(new URL(link[1]));
    text += said;
  }
}

await request("initialize", { protocolVersion: 1, clientCapabilities: { elicitation: { form: {} } } });
const { sessionId } = await request("session/new", { cwd: home, mcpServers: [] });
const say = async (text) => (await request("session/prompt", { sessionId, prompt: [{ type: "text", text }] })).text;

let status;
do status = await say("/mcp");
while (status.includes("still connecting"));
for (let count = 0; count < MAX_SIGN_INS && status.includes("needs a sign-in"); count++) {
  status = await say("/mcp login suite");
}
await say("Call every tool");
agent.stdin.end();
await once(agent, "exit");
process.exit();
