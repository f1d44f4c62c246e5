import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { folderWith, ROOT } from './files.ts';

/** The commit of each release. */
export const RELEASES = { '0.1.0': 'fd4ad5c', '0.2.0': 'dbf66e6' };

/** A commit's files, from git's history, in a folder of their own with today's dependencies. */
export function checkOut(commit) {
  const folder = folderWith();
  const archive = execFileSync('git', ['archive', commit], { cwd: ROOT, maxBuffer: 1e8 });
  execFileSync('tar', ['-x', '-C', folder.path], { input: archive });
  symlinkSync(`${ROOT}/node_modules`, folder.file('node_modules'));
  return folder;
}
