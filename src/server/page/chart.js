// A bar for each step of a history, stacked by source.

import { clock, exact, fill, find, make, write } from "./dom.js";

const COLOURS = 6;
const GAP = 0.22;

/** @param {number[]} amounts */
export const sum = (amounts) => amounts.reduce((all, amount) => all + amount, 0);

/** Each step's amount over all sources. @param {import("./feed.js").History} history @param {string} series */
export function totals({ steps, sources }, series) {
  return Array.from({ length: steps }, (_, step) => sum(Object.values(sources).map((all) => all[series][step])));
}

/** @param {HTMLElement} figure @param {import("./feed.js").History | undefined} history
 * @param {string} series @param {string} unit @param {string[]} sources all that have a colour, in order */
export function draw(figure, history, series, unit, sources) {
  figure.hidden = !history;
  if (!history) return;
  if (!figure.firstElementChild) figure.append(make("chart"));
  const [svg, all] = [find("svg", figure), totals(history, series)];
  const peak = Math.max(...all);
  const shown = Object.keys(history.sources).filter((name) => sum(history.sources[name][series]) > 0);
  const colour = (/** @type {string} */ name) => `var(--source-${sources.indexOf(name) % COLOURS})`;

  const floors = all.map(() => 1);
  svg.setAttribute("viewBox", `0 0 ${history.steps} 1`);
  svg.replaceChildren(...shown.map((name) => {
    const bars = history.sources[name][series].map((amount, step) => {
      floors[step] -= amount / peak;
      return `M${step + GAP / 2} ${floors[step]}h${1 - GAP}v${amount / peak}h${GAP - 1}z`;
    });
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    path.setAttribute("d", bars.join(""));
    path.style.fill = colour(name);
    return path;
  }));
  fill(find(".keys", figure), "source-key", shown, String, (key, name) => {
    key.style.setProperty("--colour", colour(name));
    write(find("bdi", key), name);
    write(find("span", key), exact(sum(history.sources[name][series])));
  });

  const seconds = history.step_seconds;
  const per = seconds === 1 ? "second" : seconds === 60 ? "minute" : `${seconds} seconds`;
  const summary = `${unit} per ${per}${peak > 0 ? `, peak ${exact(peak)}` : ": none"}`;
  const readOut = () => {
    const step = Math.floor(Number(figure.dataset.pointer) * history.steps);
    const time = Date.parse(history.start) + step * seconds * 1000;
    write(find(".readout", figure), step in all ? `${clock(time)}: ${exact(all[step])}` : summary);
  };
  svg.onpointermove = svg.onpointerleave = (event) => {
    figure.dataset.pointer = String(event.type === "pointermove" ? event.offsetX / svg.clientWidth : -1);
    readOut();
  };
  readOut();
  svg.setAttribute("aria-label", summary);
  write(find(".axis span", figure), clock(history.start));
}
