// The search. Punctuation and the endings of words do not count, and "a quoted phrase" must be there as it stands.
// If nothing has every word, what has some is shown. Words that are rare, in the title, or together rank higher.
// The manual and superseded entries come after this home's current records.
"use strict";

(() => {
  const BATCH = 50;
  const { element, fold } = nervous;
  const [form, list, found, more] = ["search", "results", "found", "more"].map((id) => document.getElementById(id));
  const log = document.getElementById("log");
  let items = [];
  let trouble = "";
  let turn = 0;
  let stopWords = new Set();
  let irregular = new Map();

  const split = (text) => fold(text).replace(/['’]s\b/g, "").match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
  const stem = (word) =>
    (irregular.get(word) ?? word)
      .replace(/(?<=..)(ies|ied)$/, "y")
      .replace(/(?<=...)(ing|ed|es|(?<!s)s|e)$/, "")
      .replace(/(?<=..)([a-z])\1$/, "$1");

  const loading = Promise.allSettled(form.dataset.scripts.split(" ").map(nervous.load)).then((results) => {
    if (results.some(({ status }) => status === "rejected")) trouble = " Part of the index did not load: reload the page.";
    else if ("gaps" in form.dataset) trouble = " Not everything was searched: see above.";
    stopWords = new Set(self.nervousWords?.[0].stop);
    irregular = new Map(self.nervousWords?.[0].irregular);
    const known = new Map();
    const stemOnce = (word) => known.get(word) ?? known.set(word, stem(word)).get(word);
    items = (self.nervousSearch ?? []).flat().map(([kind, address, title, text, details]) => {
      const words = split(`${title} ${text} ${details}`);
      const stems = new Set(words.map(stemOnce));
      return { kind, address, title, text, details, stems, titleWords: split(title), searched: ` ${words.join(" ")} ` };
    });
    nervous.checkFreshness();
  });

  // Each term has the text to mark, and a test of an item. A number is matched whole; a word, by its stem or in part.
  function termsOf(query) {
    const parts = query.slice(0, 500).split(/["“”]([^"“”]*)["“”]/);
    const phrases = parts.filter((_, position) => position % 2).map(split).filter((words) => words.length);
    const loose = parts.filter((_, position) => !(position % 2)).flatMap(split);
    const telling = loose.filter((word) => !stopWords.has(word));
    const whole = (words) => ({ marks: words, has: (item) => item.searched.includes(` ${words.join(" ")} `) });
    const inflected = (word, root = stem(word)) => ({
      marks: [word, root],
      has: (item) => item.stems.has(root) || item.searched.includes(word),
    });
    const words = telling.length || phrases.length ? telling : loose;
    return { required: phrases.map(whole), wanted: words.map((word) => (/^\d+$/.test(word) ? whole([word]) : inflected(word))) };
  }

  function rank(query) {
    const { required, wanted } = termsOf(query);
    const [typed, marks] = [split(query), [...required, ...wanted].flatMap((term) => term.marks)];
    const allowed = marks.length ? items.filter((item) => required.every((term) => term.has(item))) : [];
    const holders = wanted.map((term) => new Set(allowed.filter(term.has)));
    const complete = allowed.filter((item) => holders.every((held) => held.has(item)));
    // The manual has most words, and must not hide a record of this home that has some.
    const partial = !complete.some((item) => item.kind !== "manual");
    const some = (item) => holders.some((held) => held.has(item)) && (!complete.length || item.kind !== "manual");
    const matches = partial ? [...new Set([...complete, ...allowed.filter(some)])] : complete;
    const score = (item) =>
      holders.reduce((sum, held) => sum + (held.has(item) ? 2 + Math.log(items.length / held.size) : 0), 0) +
      typed.filter((word) => item.titleWords.includes(word)).length +
      item.searched.includes(typed.join(" ")) +
      (item.kind === "daemon" ? 0.5 : 0) -
      (item.kind === "manual" || item.title.startsWith("Superseded") ? 1.5 : 0);
    const ranked = matches.map((item) => [score(item), item]).sort(([one], [other]) => other - one);
    return { ranked: ranked.map(([, item]) => item), marks, complete: complete.length };
  }

  function marked(text, words) {
    const parts = text.split(new RegExp(`(${words.join("|")})`, "i"));
    return parts.map((part, position) => (position % 2 ? element("mark", {}, part) : part));
  }

  function excerpt(text, words) {
    if (text.length <= 400) return text;
    const start = Math.max(0, fold(text).indexOf(words[0]) - 100);
    return `${start ? "…" : ""}${text.slice(start, start + 400)}…`;
  }

  function result(item, words) {
    return element(
      "li",
      {},
      element("a", { href: item.address }, element("strong", {}, ...marked(item.title, words))),
      element("p", {}, ...marked(excerpt(item.text, words), words)),
      element("p", { className: "aside" }, ...marked(excerpt(item.details, words) || item.kind, words)),
    );
  }

  async function update({ q }, wanted = BATCH) {
    const mine = ++turn;
    await loading;
    if (mine !== turn) return;
    log.hidden = !q.trim();
    log.firstChild.href = `audit/index.html?${new URLSearchParams({ q })}`;
    const { ranked, marks, complete } = rank(q);
    list.replaceChildren(...ranked.slice(0, wanted).map((item) => result(item, marks)));
    list.hidden = !ranked.length;
    more.hidden = ranked.length <= wanted;
    more.onclick = () => update({ q }, wanted + BATCH);
    const total = `${ranked.length.toLocaleString("en")} ${ranked.length === 1 ? "result" : "results"}`;
    const share = complete < ranked.length ? `, ${complete || "none"} with every word.` : ".";
    found.textContent = (!q.trim() ? "" : ranked.length ? total + share : "No results. Try fewer or shorter words.") + trouble;
  }

  nervous.bind(form, update);
  form.elements.q.focus();
})();
