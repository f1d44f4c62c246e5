import type { Path, Report } from './findings.ts';

/** Where a configuration will run. `either` is for commands that run nothing. */
export type Target = 'local' | 'aws' | 'either';

const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;

/** Messages never repeat the URL: one that is refused may hold a credential. */
export function checkUrl(text: string, path: Path, options: { target: Target; report: Report; bare?: boolean }): void {
  const { target, report, bare } = options;
  const url = URL.parse(text);
  if (!url || !['https:', 'http:'].includes(url.protocol)) {
    report.error(path, 'must be an absolute URL that starts with https://');
  } else if (url.username || url.password) {
    report.error(path, 'must not hold credentials; send them with headersFromEnv');
  } else if (bare && /[?#]/.test(text)) {
    report.error(path, 'must have no query and no fragment');
  } else if (url.protocol === 'http:') {
    if (!LOOPBACK.test(url.hostname)) report.error(path, 'must use https://; plain http:// is for loopback only');
    else if (target === 'aws') report.error(path, 'must use https://; plain http:// works only on the local stack');
    else if (target === 'either') report.warn(path, 'uses plain http://, which works only on the local stack');
  }
}
