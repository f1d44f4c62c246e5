import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './files.ts';

// The programs that a suite needs besides Node. Each is installed at its pinned version, and none is taken from PATH.

const HOME = join(ROOT, 'node_modules/.cache/stagewire-tools');

export const RABBITMQ = join(HOME, 'rabbitmq');
export const MINISTACK = join(HOME, 'ministack');
export const PYTHON_TOOLS = join(HOME, 'python');
/** An environment with the Python SDK's wheel, and nothing else. */
export const PYTHON_BARE = join(HOME, 'python-bare');

/** Runs `commands`, unless they have already made `folder` from the same `pin`. */
function install(folder, pin, ...commands) {
  const stamp = join(folder, 'pin');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === pin) return;
  rmSync(folder, { recursive: true, force: true });
  for (const [program, ...args] of commands) {
    try {
      execFileSync(program, args, { stdio: 'inherit' });
    } catch (cause) {
      throw new Error(`this suite installs its tools with ${program}, which failed or is missing`, { cause });
    }
  }
  writeFileSync(stamp, pin);
}

export function installFromConda(folder, pin) {
  install(folder, pin, ['micromamba', 'create', '-y', '-q', '-p', folder, '-c', 'conda-forge', pin]);
}

export function installFromPypi(folder, requirements) {
  const pip = [join(folder, 'bin/pip'), 'install', '--quiet', '--disable-pip-version-check', '-r', requirements];
  install(folder, readFileSync(requirements, 'utf8'), ['python3', '-m', 'venv', folder], pip);
}
