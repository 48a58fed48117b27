// The audit log's filter. It reads the whole log, newest first, loading only as much as it needs.
"use strict";

(() => {
  const BATCH = 200;
  const { element, root } = nervous;
  const [form, body, found, more, pager] = ["filter", "entries", "found", "more", "pages"].map((id) =>
    document.getElementById(id),
  );
  if (!form) return;
  const unfiltered = [...body.children];
  const unread = form.dataset.pages.split(" ");
  const entries = [];
  let loading = null;
  let turn = 0;

  async function loadOlder() {
    try {
      await nervous.load(`audit/${unread.at(-1)}.js`);
      unread.pop();
      nervous.checkFreshness();
      for (const [seq, time, daemon, kind, tone, incident, text, tampered, address] of self.nervousAudit?.pop() ?? []) {
        const searched = nervous.fold([time, daemon, kind, text, tampered ? "tampered" : ""].join(" "));
        entries.push({ seq, time, daemon, kind, tone, incident, text, tampered, address, searched });
      }
    } finally {
      loading = null;
    }
  }

  function row({ seq, time, daemon, kind, tone, incident, text, tampered, address }) {
    const cells = [
      seq,
      time,
      address && element("a", { href: root + address }, daemon),
      element("span", { className: `kind ${tone}` }, kind),
      tampered
        ? element("span", {}, element("strong", { className: "tag bad" }, "tampered: fails its hash"), " ", element("s", {}, text))
        : text,
      incident ? element("a", { href: `${root}incidents/${incident}.html` }, `#${incident}`) : "",
    ];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  }

  async function update(asked, wanted = BATCH) {
    const mine = ++turn;
    const words = nervous.fold(asked.q.slice(0, 500)).split(/[\s"“”?,_]+/).filter(Boolean);
    const filtering = Boolean(words.length || asked.daemon || asked.kind);
    if (pager) pager.hidden = filtering;
    more.hidden = true;
    if (!filtering) {
      body.replaceChildren(...unfiltered);
      found.textContent = "";
      return;
    }
    const unlisted = form.querySelector(".unlisted:checked");
    if (unlisted) {
      body.replaceChildren();
      found.textContent = `No entries match: the log has no ${unlisted.parentElement.name} "${unlisted.value}".`;
      return;
    }
    const has = (entry, word) => (/^#\d+$/.test(word) ? word === `#${entry.incident}` : entry.searched.includes(word));
    const matches = (entry) =>
      (!asked.daemon || entry.daemon === asked.daemon) &&
      (!asked.kind || entry.kind === asked.kind) &&
      words.every((word) => has(entry, word));

    const shown = entries.filter(matches);
    let trouble = "";
    while (shown.length <= wanted && unread.length && !trouble) {
      found.textContent = `Searching: ${entries.length.toLocaleString("en")} entries read…`;
      const before = entries.length;
      await (loading ??= loadOlder()).catch(() => (trouble = " Older entries could not be loaded: reload the page."));
      if (mine !== turn) return;
      shown.push(...entries.slice(before).filter(matches));
    }
    body.replaceChildren(...shown.slice(0, wanted).map(row));
    more.hidden = shown.length <= wanted;
    more.onclick = () => update(asked, wanted + BATCH);
    const all = `${shown.length || "No"} ${shown.length === 1 ? "entry matches" : "entries match"}.`;
    found.textContent = (more.hidden ? all : `The latest ${wanted} entries that match.`) + trouble;
  }

  nervous.bind(form, update);
})();
