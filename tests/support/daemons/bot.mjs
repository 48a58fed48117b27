// bot.py's twin on Node's own fetch: node bot.mjs FOLDER MODEL_URL
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [folder, url] = process.argv.slice(2);
fs.appendFileSync(`${folder}/starts`, `${process.pid}\n`);
fs.writeFileSync(`${folder}/.pid`, `${process.pid}\n`);
fs.renameSync(`${folder}/.pid`, `${folder}/pid`);
setInterval(() => {}, 100);

for (;;) {
  for (const name of fs.readdirSync(`${folder}/inbox`).filter((each) => each[0] !== ".").sort()) {
    const content = fs.readFileSync(`${folder}/inbox/${name}`, "utf8");
    const body = JSON.stringify({ messages: [{ role: "user", content }], stream: true });
    await (await fetch(`${url}/v1/chat/completions`, { method: "POST", body })).text();
    fs.renameSync(`${folder}/inbox/${name}`, `${folder}/done/${name}`);
  }
  await sleep(50);
}
