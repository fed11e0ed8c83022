// The page in headless Chromium, against the real daemon and the Redis at $CLUSTER.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { launch, serve } from "./harness.js";

const browser = await launch();
after(() => browser.close());

// Any script error or breach of the page's own security policy fails the test.
async function visit(t, { flags, files, query = "", ...options } = {}) {
  const daemon = await serve(flags, files);
  const page = await browser.newPage({ locale: "en-US", ...options });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  t.after(async () => {
    await Promise.all([page.close(), daemon.stop()]);
    assert.deepEqual(faults, []);
  });
  await page.goto(daemon.url + query);
  const sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  return { daemon, page, sees };
}

test("a word sent over TCP appears, and markup stays text", async (t) => {
  const { daemon, page, sees } = await visit(t, { flags: ["--tokenizer", "whitespace"] });
  await sees("#top-note", "Nothing has been counted yet");
  await sees("#trending-note", "Warming up");
  const words = ["<script>alert(1)</script>", "<img/src=x>", "تجربة", "తెలుగు"];
  await daemon.send(`${words.join(" ")} \u202eevil\n`);
  await page.getByRole("link", { name: words[0] }).click();
  await sees("#word-example", words.join(" "));
  assert.deepEqual((await page.locator("#top bdi").allTextContents()).sort(), [...words, "\\u{202e}evil"].sort());
  assert.equal(await page.locator("main script, main img").count(), 0);
  const direction = (word) => getComputedStyle(word).direction;
  assert.equal(await page.locator("#top bdi", { hasText: words[2] }).evaluate(direction), "rtl");
});

test("the switch shows the whole fleet, and only a node of one has it", async (t) => {
  const joining = (name) => ["--cluster", process.env.CLUSTER, "--node", name];
  const other = await serve(joining("b"));
  t.after(() => other.stop());
  const { daemon, page, sees } = await visit(t, { flags: joining("a"), query: "?window=1h" });
  await Promise.all([daemon.send("tide\n"), other.send("tide tide far\n")]);
  await sees("#top li", /^tide1$/);
  await page.selectOption("#cluster", "Whole fleet");
  await sees("#top li", /^tide3$/);
  await sees("#about", "Nodes: 2.");
  await page.getByRole("link", { name: "far" }).click();
  await sees("#word-counts div", /^In all1$/);
  assert.match(page.url(), /cluster=1/);

  const alone = await visit(t);
  await alone.sees("#top-note", "Nothing has been counted yet");
  assert.equal(await alone.page.isVisible("#cluster"), false);
});

test("with only a backlog it opens on the totals, and every view has its URL", async (t) => {
  const { daemon, page, sees } = await visit(t, { flags: ["old.log"], files: { "old.log": "ancient 404\n" } });
  await sees("#top li", "ancient");
  assert.match(page.url(), /\?window=total$/);
  await page.getByRole("link", { name: "5m" }).click();
  await sees("#top-note", "No words in the last 5m");
  await daemon.send("fresh 503 200\n");
  await page.selectOption("#source", "tcp");
  await page.selectOption("#kind", "number");
  await page.fill("#search", "50");
  await page.waitForURL(/\?window=5m&source=tcp&kind=number&q=50$/);
  await page.reload();
  await sees("#top li", "503");
  assert.deepEqual(await page.locator("#top bdi").allTextContents(), ["503"]);
  await page.goBack();
  await sees("#top li", "200");
  await page.selectOption("#kind", "id");
  await sees("#top-note", "--ids");
  await page.goto(daemon.url);
  await page.waitForURL(/\?window=1m$/);
});

test("a burst trends, with its line", async (t) => {
  const { daemon, sees } = await visit(t, { flags: ["--window", "3s", "--window", "1h"], query: "?window=3s" });
  await daemon.send("all is well\n".repeat(5000));
  await sees("#trending-note", "Nothing stands out");
  const burst = setInterval(() => daemon.send("<b>Disk</b> is full\n".repeat(20)), 200);
  await sees("#trending li", /disk.*new.*<b>Disk<\/b> is full/s).finally(() => clearInterval(burst));
});

test("the keyboard is enough, and keeps its place as rows move", async (t) => {
  const { daemon, page, sees } = await visit(t);
  await daemon.send("ebb ebb flood\n");
  await sees("#top li", "flood");
  await page.keyboard.press("/");
  for (const key of ["Tab", "Tab"]) await page.keyboard.press(key);
  await sees("#top a:focus", "flood");
  await daemon.send("flood flood\n");
  await sees("#top li:first-child a:focus", "flood3");
  await page.keyboard.press("Enter");
  await sees("#word:focus", /From tcp3/);
  await sees("#history .keys", "tcp3");
  await page.keyboard.press("Escape");
  await sees("#top a:focus", "flood");
  assert.equal(await page.locator("#word").isVisible(), false);
});

test("it fits a phone, and follows the system's theme until told otherwise", async (t) => {
  const long = "w".repeat(4000);
  const options = { viewport: { width: 340, height: 700 }, colorScheme: "dark", query: `?word=${long}` };
  const { daemon, page, sees } = await visit(t, options);
  await daemon.send(`${long}\n`);
  await sees("#top li", "www");
  await sees("#word-counts", "In all1");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 340);
  const red = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
  assert.ok((await red()) < 50);
  await page.click("#theme");
  await page.reload();
  assert.ok((await red()) > 200);
});

test("it says when the daemon is gone, and finds it again", async (t) => {
  const { daemon, sees } = await visit(t);
  await sees("#state", "Live");
  await daemon.stop();
  await sees("#state", "Disconnected");
  await sees("#alert", "These counts are from");
  const again = await serve(["--http", new URL(daemon.url).host]);
  t.after(again.stop);
  await again.send("back\n");
  await sees("#top li", "back");
  await sees("#state", "Live");
});

test("it asks for the token", async (t) => {
  const { daemon, page, sees } = await visit(t, { flags: ["--token-file", "token"], files: { token: "sesame" } });
  await daemon.send("treasure\n");
  for (const [token, selector, text] of [["barley", "#alert", "not the token"], ["sesame", "#top li", "treasure"]]) {
    await page.fill("#token", token);
    await page.keyboard.press("Enter");
    await sees(selector, text);
  }
  assert.doesNotMatch(page.url(), /sesame/);
});

test("a page from another origin reads nothing and adds nothing", async (t) => {
  const { daemon, page } = await visit(t);
  const other = createServer((_, response) => response.end("another site")).listen(0, "127.0.0.1");
  t.after(() => other.close());
  await once(other, "listening");
  await page.goto(`http://localhost:${other.address().port}/`);
  const read = await page.evaluate(async ({ url, listen }) => {
    const targets = [`${url}api/v1/ingest`, `http://${listen}/planted`, `https://${listen}/`];
    await Promise.allSettled(targets.map((to) => fetch(to, { method: "POST", mode: "no-cors", body: "planted\n" })));
    return fetch(`${url}api/v1/top`).then(() => true, () => false);
  }, { url: daemon.url, listen: daemon.listen });
  assert.equal(read, false);
  await fetch(`${daemon.url}api/v1/ingest`, { method: "POST", body: "own\n" });
  const stats = await (await fetch(`${daemon.url}api/v1/stats`)).json();
  assert.equal(stats.bytes, "own\n".length);
  assert.ok(stats.sources.tcp.problems.refused >= 2);
});
