// Takes docs/page.png from a real daemon that is fed made-up logs for two minutes:
//   BINARY=target/debug/wordtide node tests/web/screenshot.js docs/page.png
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { launch, serve } from "./harness.js";

const CALM_SECONDS = 100;
const TROUBLE_SECONDS = 20;

const below = (limit) => Math.floor(Math.random() * limit);
const ordinary = [
  () => `INFO search: query served from cache in ${below(9)}ms`,
  () => `INFO checkout: order ${10000 + below(9999)} placed`,
  () => `INFO auth: session opened from 10.0.1.${below(255)}`,
  () => "INFO payments: card accepted",
  () => `WARN search: slow query took ${200 + below(99)}ms`,
  () => "ERROR payments: card declined",
];
const some = (count, line) => Array.from({ length: Math.round(count) }, () => `${line()}\n`).join("");
const anyOrdinary = () => ordinary[below(below(ordinary.length) + 1)]();

const daemon = await serve(["app.log", "--stopwords", "en"], { "app.log": "" });
async function feed(second) {
  const trouble = Math.max(0, Math.min(8, second - CALM_SECONDS));
  const log =
    some(150 + 25 * Math.sin(second / 7) + below(25), anyOrdinary) +
    some(trouble * 11 + below(trouble * 2), () => "ERROR checkout: connection refused by db-primary:5432") +
    some(trouble * 5, () => `WARN payments: retrying charge after timeout, attempt ${1 + below(3)}`) +
    some(trouble, () => "WARN gateway: circuit breaker open for inventory");
  appendFileSync(join(daemon.folder, "app.log"), log);
  await daemon.send(some(45 + below(15), anyOrdinary) + some(trouble / 2, () => "INFO support: చెల్లింపు విఫలమైంది"));
  await sleep(1000 - ((Date.now() + 700) % 1000));
}
for (let second = 0; second < CALM_SECONDS + TROUBLE_SECONDS; second++) await feed(second);

let taken = false;
const feeding = (async () => {
  while (!taken) await feed(CALM_SECONDS + TROUBLE_SECONDS);
})();
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, deviceScaleFactor: 1.5 });
await page.goto(`${daemon.url}?window=1m&word=error`);
for (const part of ["#trending li", "#top li", "#history path", "#word-counts dd"]) await page.waitForSelector(part);
await page.screenshot({ path: process.argv[2], fullPage: true });
taken = true;
await Promise.all([browser.close(), feeding]);
await daemon.stop();
