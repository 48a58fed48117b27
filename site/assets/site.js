// On every page: how old the site is, and what the filter and the search share. Text reaches the page only as text.
"use strict";

self.nervous = {
  root: document.documentElement.dataset.root,

  element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  },

  // A script, since `fetch` fails on file://. The query keeps a cache from answering.
  load(path) {
    return new Promise((resolve, reject) => {
      const script = nervous.element("script", { src: `${nervous.root}${path}?${Date.now()}` });
      script.onload = script.onerror = (event) => {
        script.remove();
        (event.type === "load" ? resolve : reject)();
      };
      document.head.append(script);
    });
  },

  fold: (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase(),

  words: (query) => nervous.fold(query.slice(0, 500)).split(/\s+/).filter(Boolean),

  // Shows a form that needs scripts, and keeps its fields in the address so that a result can be linked to.
  bind(form, update) {
    const asked = new URLSearchParams(location.search);
    for (const field of form.elements) field.value = asked.get(field.name) ?? "";
    const values = () => Object.fromEntries([...form.elements].map((field) => [field.name, field.value]));
    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("input", () => {
      update(values());
      const query = String(new URLSearchParams(Object.entries(values()).filter(([, value]) => value)));
      history.replaceState(null, "", query ? `?${query}` : location.pathname);
    });
    form.hidden = false;
    update(values());
  },
};

(() => {
  const LOOK_EVERY_MS = 15000;
  const overview = document.querySelector("[data-built]");
  const banner = document.getElementById("stale");
  const latest = () => self.nervousBuilt?.at(-1);
  // The build that this page came from. Only the overview has it written in: the others outlive builds unchanged.
  let shownAt = overview ? Number(overview.dataset.built) : latest()?.at;

  function spell(seconds) {
    for (const [size, unit] of [[86400, "day"], [3600, "hour"], [60, "minute"]]) {
      const number = Math.floor(seconds / size);
      if (number) return `${number} ${unit}${number > 1 ? "s" : ""}`;
    }
    return "less than a minute";
  }

  function show() {
    if (!latest()) return;
    const age = Date.now() / 1000 - shownAt;
    const stale = age > latest().staleAfter;
    document.getElementById("age").textContent = `Built ${spell(age)} ago.`;
    if (overview) document.getElementById("ago").textContent = `, ${spell(age)} ago`;
    document.documentElement.classList.toggle("stale", stale);
    banner.hidden = !stale;
    const advice = latest().at > shownAt ? "Reload it." : "Run nervous site, and check the scheduled job.";
    const warning = stale ? `This page is stale: it was built ${spell(age)} ago. ${advice}` : "";
    if (banner.textContent !== warning) banner.textContent = warning;
  }

  async function look({ opening = false } = {}) {
    await nervous.load("assets/built.js").catch(() => {});
    self.nervousBuilt?.splice(0, self.nervousBuilt.length - 1);
    if (latest()?.at > shownAt && !opening && overview) location.reload();
    if (opening && !overview) shownAt = latest()?.at;
    show();
  }

  show();
  if (!banner.hidden) look({ opening: true });
  setInterval(() => document.hidden || look(), LOOK_EVERY_MS);
  document.addEventListener("visibilitychange", () => document.hidden || look());

  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
    event.preventDefault();
    const field = document.querySelector("input[type=search]");
    if (field) field.focus();
    else location.assign(`${nervous.root}search.html`);
  });
})();
