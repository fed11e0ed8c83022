// Starts the binary in $BINARY, and the browser in $CHROMIUM or on PATH.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { chromium } from "playwright-core";

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

// Runs `serve` in a new folder that holds `files`.
export async function serve(flags = [], files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "wordtide-"));
  execFileSync("chmod", ["755", folder]);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const free = "127.0.0.1:0";
  const env = { WORDTIDE_LISTEN: free, WORDTIDE_QUERY: free, WORDTIDE_HTTP: free };
  const stdio = ["ignore", "pipe", "inherit"];
  const child = spawn(resolve(process.env.BINARY), ["serve", ...flags], { cwd: folder, env, stdio });
  const exited = once(child, "exit");
  const banner = String((await Promise.race([once(child.stdout, "data"), exited]))[0]);
  return {
    folder,
    url: banner.match(/http:\S+/)[0],
    send: (text) => once(connect(banner.match(/listen +\S+:(\d+)/)[1], "127.0.0.1").end(text).resume(), "close"),
    listen: banner.match(/listen +(\S+)/)[1],
    async stop() {
      child.kill();
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
