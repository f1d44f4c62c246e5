import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { buildSync } from 'esbuild';
import type { Response } from '../api/http.ts';
import { packageAsset, packageFile } from '../package-files.ts';

/**
 * The console as one document. Its policy allows the script and the style in it, and calls to its own origin. The api
 * function adds the buckets of pictures and video, whose addresses are not known at synth.
 */
export function consolePage(): Response {
  const script = bundle(packageFile('lib/console/browser/main'));
  const style = bundle(packageAsset('lib/console/assets/console.css'));
  const body = readFileSync(packageAsset('lib/console/assets/console.html'), 'utf8').replace(
    '</head>',
    () => `<style>${style}</style><script type="module">${script}</script></head>`,
  );
  const policy = [
    "default-src 'none'",
    `script-src ${sourceOf(script)}`,
    `style-src ${sourceOf(style)}`,
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ];
  const headers = {
    'content-type': 'text/html; charset=utf-8',
    'content-security-policy': policy.join('; '),
    'referrer-policy': 'no-referrer',
  };
  return { status: 200, headers, body };
}

function bundle(entry: string): string {
  const { outputFiles } = buildSync({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    format: 'esm',
    jsx: 'automatic',
    jsxImportSource: 'preact',
    write: false,
  });
  return outputFiles.map(({ text }) => text).join('');
}

function sourceOf(text: string): string {
  return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}
