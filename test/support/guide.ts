import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFailed, onTestFinished } from 'vitest';
import { startNode } from './cli.ts';
import { folderWith, ROOT } from './files.ts';
import { freePorts } from './ports.ts';
import { filesIn } from './tutorial.ts';

/** The package `name`, as links to this checkout's SDK. `entries` maps each export to its module. */
function linkedPackage(name, entries) {
  const exports = Object.fromEntries(Object.entries(entries).map(([path, module]) => [path, `./${module}.js`]));
  const links = Object.values(entries).map((module) => [
    `node_modules/${name}/${module}.js`,
    `export * from '${pathToFileURL(join(ROOT, `lib/sdk/${module}.ts`))}';`,
  ]);
  return { [`node_modules/${name}/package.json`]: { name, type: 'module', exports }, ...Object.fromEntries(links) };
}

export const STAGE_PACKAGE = linkedPackage('stagewire', { './stage': 'stage', './testing': 'testing' });
const WORKER_PACKAGE = linkedPackage('stagewire-worker', { '.': 'worker', './testing': 'testing' });

const PRELUDE = `set -eo pipefail
  trap 'echo "This failed: $BASH_COMMAND" >&2' ERR
  trap 'kill $(jobs -p); wait' EXIT
  listening() { until curl -s -o /dev/null "http://127.0.0.1:$1/"; do kill -0 $!; sleep 0.2; done; }
  shows() { for line; do grep -qF -- "$line" <<< "$printed" || { echo "No '$line' in: $printed" >&2; return 1; }; done; }`;

/** Runs `command`, which must print the text of `comments`. A listing can lag, so it is asked again. */
function checked(command, comments) {
  const lines = comments.match(/(?<=^# ).*/gm).map((line) => `'${line.replaceAll("'", "'\\''")}'`);
  const [run, check] = [`printed=$(${command})`, `shows ${lines.join(' ')}`];
  const isListing = /\b(list|deliveries)\b/.test(command);
  return `${isListing ? `for _ in {1..20}; do ${run}; ${check} && break; sleep 1; done` : run}\n${check}\n`;
}

/** The commands as a script, which waits wherever a reader would. */
function scriptOf(commands, [apiPort, hookPort]) {
  return commands
    .replace(/ +# Python: .*/g, '')
    .replace(/^(.+)\n((?:# .*\n)+)/gm, (_, command, comments) => checked(command, comments))
    .replace(/^npx stagewire init$/m, `$&\nsed -i.old s/4781/${hookPort}/ stagewire.local.yaml`)
    .replace(/^npx stagewire dev$/m, `$& --port ${apiPort} 2> >(tee .dev.log >&2) &\nlistening ${apiPort}`)
    .replace(/^EOF$/m, '$&\nuntil grep -q Reloaded. .dev.log; do sleep 0.2; done')
    .replace(/^(npx stagewire listen .*) &$/gm, `$1 --port ${hookPort} &`)
    .replace(/^.*\b(listen|hook)\b.* &$/gm, `$&\nlistening ${hookPort}`)
    .replace(/^kill %%$/gm, 'kill $!; wait $! || true')
    .replaceAll(' --wait', ' --timeout 90s')
    .replaceAll('node_modules/stagewire', '"$STAGEWIRE"')
    .replaceAll('npx stagewire', 'node "$STAGEWIRE/bin/stagewire.js"')
    .replaceAll('npx node', 'node');
}

/**
 * Writes the guides' files in an empty folder, and runs their `sh` blocks there, one guide after the other. A line of
 * comment must be part of what the command above it prints.
 */
export async function followGuides(guides) {
  const ports = await freePorts(2);
  const text = guides.join('\n').replace(/\b478([01])\b/g, (_, last) => String(ports[last]));
  using folder = folderWith({ ...filesIn(text), ...WORKER_PACKAGE });
  const commands = [...text.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join('');
  const script = scriptOf(commands, ports);
  expect(script).toMatch(/^shows /m);

  const PATH = `${dirname(process.execPath)}:${process.env.PATH}`;
  const options = { program: 'bash', cwd: folder.path, env: { STAGEWIRE: ROOT, PATH } };
  const shell = startNode(['-c', `${PRELUDE}\n${script}`], options);
  onTestFinished(() => void shell.child.kill());
  onTestFailed(() => console.error(shell.seen.stdout, shell.seen.stderr));
  expect((await shell.finished).code).toBe(0);
}
