// Fills dist/ with the bundled extension and the source from which it can install its server.

import { createHash } from "node:crypto";
import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: ["src/extension.ts"],
  outfile: "dist/extension.js",
  bundle: true,
  minify: true,
  platform: "node",
  target: "node20",
  external: ["vscode"],
});
await build({
  entryPoints: ["panel/main.tsx"],
  outfile: "dist/panel.js",
  bundle: true,
  minify: true,
});

const bundled = "dist/bundled";
const filter = (path) => !path.includes("__pycache__");
for (const name of ["pyproject.toml", "README.md", "LICENSE", "server/greenloop"]) {
  cpSync(join("..", name), join(bundled, name), { recursive: true, filter });
}
cpSync("../LICENSE", "LICENSE");

// An installed server is reused for as long as its source is the same.
const hash = createHash("sha256");
for (const name of readdirSync(bundled, { recursive: true }).sort()) {
  if (statSync(join(bundled, name)).isFile()) {
    hash.update(name).update(readFileSync(join(bundled, name)));
  }
}
writeFileSync(join(bundled, "stamp"), hash.digest("hex").slice(0, 12));
