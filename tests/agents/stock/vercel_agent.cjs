// An HTTP server on the Vercel AI SDK, with its Anthropic provider.
const { execSync } = require("node:child_process");
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");
const { anthropic } = require("@ai-sdk/anthropic");
const { stepCountIs, streamText, tool } = require("ai");
const { z } = require("zod");

const shell = tool({
  inputSchema: z.object({ command: z.string() }),
  execute: ({ command }) => execSync(command).toString(),
});

async function answer(prompt) {
  return await streamText({ model: anthropic("stand-in"), prompt, tools: { shell }, stopWhen: stepCountIs(5) }).text;
}

createServer(async (request, response) => {
  response.end(await answer(await text(request)).catch((error) => `failed: ${error}`));
}).listen(Number(process.argv[2]), "127.0.0.1");
