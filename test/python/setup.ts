import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith, ROOT } from '../support/files.ts';
import { installFromPypi, PYTHON_BARE, PYTHON_TOOLS } from '../support/tools.ts';

/** Builds the wheel, and installs it beside the tools and in an empty environment. */
export function setup() {
  const requirements = join(import.meta.dirname, 'requirements.txt');
  installFromPypi(PYTHON_TOOLS, requirements);
  using folder = folderWith({});
  const python = (...args) =>
    execFileSync(join(PYTHON_TOOLS, 'bin/python'), ['-m', ...args], { cwd: join(ROOT, 'python') });
  python('hatchling', 'build', '--target', 'wheel', '--directory', folder.path);
  const install = ['install', '--quiet', '--disable-pip-version-check', folder.file(readdirSync(folder.path)[0])];
  python('pip', ...install, '--force-reinstall', '--no-deps');
  python('venv', '--clear', '--without-pip', PYTHON_BARE);
  python('pip', '--python', join(PYTHON_BARE, 'bin/python'), ...install, '--constraint', requirements);
}
