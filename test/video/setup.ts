import { execFileSync } from 'node:child_process';

export function setup() {
  try {
    execFileSync('ffmpeg', ['-version']);
  } catch (cause) {
    throw new Error('this suite needs ffmpeg on the PATH', { cause });
  }
}
