import { readFileSync } from 'node:fs';

/** The most that this process has had resident, in MB. On Linux, `maxRSS` would start from its parent's size. */
export function peakMb() {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS / 1024;
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]) / 1024;
}
