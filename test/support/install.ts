import { readdirSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { startNode } from './cli.ts';
import { ROOT } from './files.ts';

export const INSTALL = ['install', '--no-audit', '--no-fund', '--prefer-offline'];

/** A user's variables: of the checkout's programs, only its Node may be found. */
export const USER_ENV = {
  PATH: [
    dirname(process.execPath),
    ...process.env.PATH.split(delimiter).filter((folder) => !folder.includes('node_modules')),
  ].join(delimiter),
  npm_config_local_prefix: undefined,
};

/** Runs programs as a user would, and gives what each printed. One that fails throws. */
export const runnerWith =
  (env) =>
  async (cwd, program, ...args) => {
    const { code, stdout, stderr } = await startNode(args, { cwd, program, env: { ...USER_ENV, ...env } }).finished;
    if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}:\n${stdout}${stderr}`);
    return stdout;
  };

/** Packs the checkout into `folder`, and gives the tarball's path. */
export async function tarballIn(folder) {
  await runnerWith()(ROOT, 'npm', 'pack', '--pack-destination', folder);
  return join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.tgz')),
  );
}
