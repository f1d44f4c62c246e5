import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import pLimit from 'p-limit';
import { ROOT } from './files.ts';
import { until } from './until.ts';

/** Starts a program, by default the Node that runs the tests, and collects what it prints. */
export function startNode(args, { cwd = ROOT, env = {}, input = '', program = process.execPath } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, NO_COLOR: '1', ...env } });
  const seen = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (seen[name] += text));
  child.stdin.on('error', () => undefined).end(input);
  const finished = once(child, 'close').then(([code]) => ({ code, ...seen }));
  const stop = (signal = 'SIGTERM') => {
    child.kill(signal);
    return finished;
  };
  return { child, seen, finished, stop };
}

export const startCli = (args, options?) => startNode([join(ROOT, 'bin/stagewire.js'), ...args], options);

const inTurn = pLimit(1);

/** The folder and the variables belong to the whole process, so commands that change them take turns. */
async function within({ cwd = ROOT, env = {} }, use) {
  const before = { ...process.env };
  process.chdir(cwd);
  Object.assign(process.env, env);
  try {
    return await use();
  } finally {
    process.chdir(ROOT);
    for (const name of Object.keys(env)) delete process.env[name];
    Object.assign(process.env, before);
  }
}

/** Runs `stagewire` to its end, in this process. */
export async function cli(args, { input = '', ...place } = {}) {
  const { main } = await import('../../lib/cli/main.ts');
  const seen = { stdout: '', stderr: '' };
  const collecting = (name) =>
    new Writable({
      write(chunk, _encoding, done) {
        seen[name] += chunk;
        done();
      },
    });
  const stdin = Readable.from([Buffer.from(input)]);
  const run = () => main(args, { stdin, stdout: collecting('stdout'), stderr: collecting('stderr') });
  const code = await (place.cwd || place.env ? inTurn(within, place, run) : run());
  return { code, ...seen };
}

/** Starts `stagewire dev`, and returns it with the line that says it is ready. */
export async function startDev(args, options?) {
  const dev = startCli(['dev', '--port', '0', '--json', ...args], options);
  await until(() => dev.seen.stdout.includes('\n') || dev.child.exitCode !== null, 120_000);
  if (dev.child.exitCode !== null) throw new Error(dev.seen.stderr);
  return { ...dev, ready: JSON.parse(dev.seen.stdout) };
}
