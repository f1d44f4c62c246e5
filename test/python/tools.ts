import { join } from 'node:path';
import { startNode } from '../support/cli.ts';
import { PYTHON_BARE, PYTHON_TOOLS } from '../support/tools.ts';

export const PYTHON = join(PYTHON_TOOLS, 'bin/python');
export const BARE_PYTHON = join(PYTHON_BARE, 'bin/python');

/** Runs one of the suite's tools, and gives what it printed. One that fails throws that. */
export async function runTool(name, args, options = {}) {
  const { code, stdout, stderr } = await startNode(args, { program: join(PYTHON_TOOLS, 'bin', name), ...options })
    .finished;
  if (code !== 0) throw new Error(`${name} exited with ${code}:\n${stdout}${stderr}`);
  return stdout;
}
