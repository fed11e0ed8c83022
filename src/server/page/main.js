// Ties the address, the feed and the controls together.

import { clock, field, find, write } from "./dom.js";
import { follow } from "./feed.js";
import { show } from "./panels.js";
import { TOTAL, address, current, parameters } from "./view.js";

const TYPING_MS = 200;

/** @type {import("./feed.js").Answers} */
let answers = {};
let following = new AbortController();
let heardAt = 0;
let typing = 0;

/** @param {"live" | "lost" | "refused"} state @param {string} label @param {string} alert */
function report(state, label, alert) {
  document.body.dataset.state = state;
  write(find("#state"), label);
  write(find("#alert"), alert);
}

/** @type {import("./feed.js").Listener} */
const listener = {
  answer(news) {
    Object.assign(answers, news);
    heardAt = Date.now();
    const { status } = answers;
    if (!status) return;
    if (!current().window) return go({ window: status.shortest_active_window ?? TOTAL }, true);
    report("live", "Live", status.failing ? `The daemon ${status.failing}.` : "");
    find("#login").hidden = true;
    find("#main").hidden = false;
    show(current(), status, answers);
  },
  lost() {
    const stale = heardAt ? ` These counts are from ${clock(heardAt)}.` : "";
    report("lost", "Disconnected", `The daemon does not answer.${stale} Trying again…`);
  },
  refused(status, cause) {
    const locked = status === 401;
    const wrong = sessionStorage.token ? "That is not the token." : "";
    report("refused", locked ? "Locked" : "Refused", locked ? wrong : cause);
    find("#login").hidden = !locked;
    find("#main").hidden = true;
    field("#token").focus();
  },
};

/** A hidden tab follows nothing: it would cost the daemon work, and the browser a connection. */
function connect() {
  following.abort();
  following = new AbortController();
  if (!document.hidden) follow(parameters(), sessionStorage.token, following.signal, listener);
}

let shown = current();

/** Shows the view in the address. Answers that are about another view go at once. */
function open() {
  const view = current();
  const sameScope = view.window === shown.window && view.source === shown.source && view.kind === shown.kind;
  if (!sameScope || view.cluster !== shown.cluster) answers = { status: answers.status };
  if (view.q !== shown.q) delete answers.top;
  if (view.word !== shown.word) answers.word = answers.history = undefined;
  shown = view;
  document.title = view.word ? `${view.word} · wordtide` : "wordtide";
  document.body.classList.toggle("searching", view.q !== "");
  field("#kind").value = view.kind;
  field("#cluster").value = view.cluster;
  if (field("#search").value.trim() !== view.q) field("#search").value = view.q;
  if (answers.status) show(view, answers.status, answers);
  connect();
}

/** @param {Partial<import("./view.js").View>} changes @param {boolean} [replace] */
function go(changes, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", address(changes));
  open();
}

function closeWord() {
  const link = document.querySelector("li a[aria-current=true]");
  go({ word: "" });
  if (link instanceof HTMLElement) link.focus();
}

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.id === "word-close") return closeWord();
  history.pushState(null, "", link.href);
  open();
  if (link.closest("li")) find("#word").focus();
});
document.addEventListener("keydown", (event) => {
  if (event.target instanceof HTMLInputElement) return;
  if (event.key === "/") {
    event.preventDefault();
    field("#search").select();
  } else if (event.key === "Escape" && current().word) {
    closeWord();
  }
});
field("#source").onchange = () => go({ source: field("#source").value });
field("#cluster").onchange = () => go({ cluster: field("#cluster").value });
field("#kind").onchange = () => go({ kind: field("#kind").value });
field("#search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => go({ q: field("#search").value.trim() }, current().q !== ""), TYPING_MS);
};
field("#search").onkeydown = (event) => {
  const word = field("#search").value.trim();
  if (event.key === "Enter" && !event.isComposing && !/[*?[]/.test(word)) go({ q: word, word });
};
find("#login").onsubmit = (event) => {
  event.preventDefault();
  // A header cannot carry other characters, and no token has them.
  sessionStorage.token = field("#token").value.trim().replace(/[^!-~]/g, "?");
  field("#token").value = "";
  connect();
};
find("#theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.theme || system) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = localStorage.theme = next === system ? "" : next;
};
document.addEventListener("visibilitychange", connect);
addEventListener("popstate", open);

document.documentElement.dataset.theme = localStorage.theme ?? "";
open();
