#!/usr/bin/env node
// Plain JavaScript, so that a Node too old for the rest still gets to say so.
import { existsSync } from 'node:fs';
import module from 'node:module';

if (Number.parseInt(process.versions.node, 10) < 24) {
  console.error(
    `stagewire needs Node 24, not ${process.versions.node}: upgrade, or run \`npm install --save-dev node@24\` and use npx.`,
  );
  process.exit(1);
}

module.enableCompileCache();

// A checkout runs its TypeScript as it is. Node strips no types under node_modules, so the package ships a build.
const source = new URL('../lib/cli/main.ts', import.meta.url);
const { main } = await import(existsSync(source) ? source : new URL('../dist/lib/cli/main.js', import.meta.url));
process.exitCode = await main(process.argv.slice(2));
