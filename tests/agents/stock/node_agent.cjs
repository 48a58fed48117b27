// An HTTP server on OpenAI's Node SDK.
const { execSync } = require("node:child_process");
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");
const { OpenAI } = require("openai");

const client = new OpenAI();

const shell = {
  name: "shell",
  function: ({ command }) => execSync(command).toString(),
  parse: JSON.parse,
  parameters: { type: "object", properties: { command: { type: "string" } } },
};

function answer(question) {
  const messages = [{ role: "user", content: question }];
  const tools = [{ type: "function", function: shell }];
  return client.chat.completions.runTools({ model: "stand-in", messages, tools, stream: true }).finalContent();
}

createServer(async (request, response) => {
  response.end(await answer(await text(request)).catch((error) => `failed: ${error}`));
}).listen(Number(process.argv[2]), "127.0.0.1");
