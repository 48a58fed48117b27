// Helpers for the other scripts, and the `/` key. Text is only ever added to a page as text, never as HTML.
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
      const script = nervous.element("script", { src: `${nervous.root}${path}?${Date.now()}`, async: false });
      script.onload = script.onerror = (event) => {
        script.remove();
        (event.type === "load" ? resolve : reject)();
      };
      document.head.append(script);
    });
  },

  fold: (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase(),

  // Shows a form that needs scripts, and keeps its fields in the address so that a result can be linked to.
  bind(form, update) {
    const asked = new URLSearchParams(location.search);
    for (const field of form.elements) {
      const value = asked.get(field.name) ?? "";
      // A menu would drop a value that it does not list, and then show every row as if it matched.
      if (field.options && ![...field.options].some((option) => option.value === value)) {
        field.append(nervous.element("option", { value, className: "unlisted" }, value));
      }
      field.value = value;
    }
    const values = () => Object.fromEntries([...form.elements].map((field) => [field.name, field.value]));
    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("input", () => {
      update(values());
      const query = String(new URLSearchParams(Object.entries(values()).filter(([, value]) => value)));
      history.replaceState(history.state, "", query ? `?${query}` : location.pathname);
    });
    form.hidden = false;
    update(values());
  },
};

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  event.preventDefault();
  const field = document.querySelector("input[type=search]");
  if (field) field.focus();
  else location.assign(`${nervous.root}search.html`);
});

// On a phone the manual's list of pages stands above the text, so it begins folded.
if (matchMedia("(max-width: 62rem)").matches) document.querySelector(".topics")?.removeAttribute("open");
