// Has the TypeScript compiler hold the dashboard against Grafana's own types, from @grafana/schema.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

const modules = join(import.meta.dirname, "node_modules");
const load = () => JSON.parse(readFileSync(join(import.meta.dirname, "../../dashboards/wordtide.json")));

const PRELUDE = `
import type { Dashboard, GraphFieldConfig, Panel } from "@grafana/schema";
${Object.entries({ bargauge: "BarGauge", stat: "Stat", timeseries: "TimeSeries" })
  .map(([id, name]) => `import type { Options as ${id} } from
    "@grafana/schema/dist/esm/raw/composable/${id}/panelcfg/x/${name}PanelCfg_types.gen";`)
  .join("\n")}
// JSON holds an enum's values, and may leave out the options that have defaults.
type Json<T> = T extends string ? \`\${T}\` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;
type Some<T> = T extends object ? { [K in keyof T]?: Some<T[K]> } : T;`;

function complaints(dashboard) {
  const held = (value, type) => `(${JSON.stringify(value)}) satisfies ${type};`;
  const panels = dashboard.panels.flatMap((panel) => [
    held(panel, "Json<Panel>"),
    held(panel.options, `Some<Json<${panel.type}>>`),
    held(panel.fieldConfig.defaults.custom ?? {}, "Json<GraphFieldConfig>"),
  ]);
  const folder = mkdtempSync(join(modules, "../checked-"));
  writeFileSync(join(folder, "dashboard.ts"), [PRELUDE, held(dashboard, "Json<Dashboard>"), ...panels].join("\n"));
  const compilerOptions = { noEmit: true, strict: true, skipLibCheck: true, module: "preserve", types: [] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  const { status, stdout } = spawnSync(join(modules, ".bin/tsc"), ["-p", folder], { encoding: "utf8" });
  rmSync(folder, { recursive: true });
  return status === 0 ? "" : `${status}: ${stdout}`;
}

test("the dashboard fits the schema", () => assert.equal(complaints(load()), ""));

test("a misspelt key or value does not", () => {
  const dashboard = load();
  dashboard.templating.list[0].type = "datasauce";
  dashboard.panels[0].options.colourMode = "value";
  dashboard.panels[1].gridPosition = {};
  const found = complaints(dashboard);
  for (const slip of [/datasauce/, /colourMode/, /gridPosition/]) assert.match(found, slip);
});
