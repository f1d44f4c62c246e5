import { existsSync } from 'node:fs';
import { join } from 'node:path';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';

/** Where Debian puts it. It is not looked for on PATH, where any program may have its name. */
const executablePath = process.env.CHROMIUM ?? '/usr/bin/chromium';

const QUIET = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((name) => `--disable-${name}`);

export function launchBrowser() {
  if (!existsSync(executablePath))
    throw new Error(`${executablePath} does not exist; install chromium, or set CHROMIUM`);
  return chromium.launch({ executablePath, args: [...QUIET, '--no-first-run'] });
}

/** What axe finds wrong with a page. It is evaluated and not added as a script, so the page's policy stays on. */
export async function violationsOn(page) {
  await page.evaluate(axe.source);
  const { violations, passes } = await page.evaluate('axe.run()');
  if (passes.length === 0) throw new Error('axe checked nothing');
  return violations.flatMap(({ id, nodes }) => nodes.map(({ target }) => `${id}: ${target}`));
}

/** Each theme, on a desk and on a phone. */
export const LOOKS = [
  ['light', 1280],
  ['dark', 1280],
  ['light', 360],
  ['dark', 360],
];

/** What a customer might type anywhere. */
export const HTML = '<img src=x onerror=alert(1)><b id=injected>';

export const textOf = (page, selector) => expect.poll(() => page.locator(selector).allInnerTexts().then(String));

/** Reaches a control with Tab alone, and presses Enter on it. */
export async function press(page, locator, key = 'Enter') {
  await locator.waitFor();
  for (let tabs = 0; !(await locator.evaluate((element) => element === document.activeElement)); tabs++) {
    expect(tabs).toBeLessThan(60);
    await page.keyboard.press('Tab');
  }
  if (key) await page.keyboard.press(key);
}

/** Expects the page to pass axe and to fit its screen. `SCREENSHOTS` names a folder for pictures of it. */
export async function inspect(page, name, ready) {
  await page.locator(ready).first().waitFor();
  const { width } = page.viewportSize();
  const folder = process.env.SCREENSHOTS;
  if (folder) {
    const scheme = (await page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")) ? 'dark' : 'light';
    await page.screenshot({ path: join(folder, `${name}-${scheme}-${width}.png`), fullPage: true });
  }
  expect(await violationsOn(page), name).toEqual([]);
  expect(await page.evaluate('document.documentElement.scrollWidth'), name).toBeLessThanOrEqual(width);
  expect(await page.locator('img:not(.artifact img), #injected').count(), name).toBe(0);
}

/** Inspects the page as it is now, in each of the looks. */
export async function inspectEveryLook(page, name, ready) {
  for (const [colorScheme, width] of LOOKS.toReversed()) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 940 });
    await page.evaluate('new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))');
    await inspect(page, name, ready);
  }
}

/**
 * One browser for the tests of a `describe`, and a way to open the console of `stackOf()` in it. Every page is watched
 * for script errors, breaches of its policy, and requests for anything but the API and a video from the media bucket.
 */
export function useConsole(stackOf) {
  let browser;
  let complaints = [];
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    const seen = complaints;
    complaints = [];
    expect(seen).toEqual([]);
  });

  async function open(fragment = '', { token = stackOf().token, base = stackOf().apiUrl, before, ...options } = {}) {
    const { aws, outputs } = stackOf();
    const isAllowed = (request) =>
      request.url().startsWith(base) ||
      (request.resourceType() === 'image' &&
        request.url().startsWith(`${aws.endpoint}/${outputs.DocumentsBucket}/blocks/`)) ||
      (request.resourceType() === 'media' && request.url().startsWith(`${aws.endpoint}/${outputs.MediaBucket}/`));
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, locale: 'en-GB', ...options });
    page.on('pageerror', (error) => complaints.push(error.message));
    page.on('console', (line) => /Content Security Policy/.test(line.text()) && complaints.push(line.text()));

    page.on('request', (request) => isAllowed(request) || complaints.push(request.url()));
    await before?.(page);
    await page.goto(`${base}/console${fragment}`);
    if (token) {
      await page.getByLabel('Token').fill(token);
      await page.keyboard.press('Enter');
    }
    return page;
  }
  return { open, newPage: () => browser.newPage() };
}
