import { MINUTE } from '../contract/duration.ts';
import { servePublic } from './public-files.ts';
import type { PublicHandler } from './router.ts';

const POLICY = 'content-security-policy';
const servePage = servePublic('getConsole');

/** The console, with a policy that lets it play recordings and show artifacts from their buckets, and from nowhere else. */
export const getConsole: PublicHandler = async (runtime, request) => {
  const page = await servePage(runtime, request);
  // The bucket's address depends on the partition, the region and its own name. Signing makes no call, and knows them all.
  const bucket = new URL('.', await runtime.objects.presign(runtime.mediaBucket, 'recording', MINUTE));
  const policy = `${page.headers?.[POLICY]}; img-src data: ${await runtime.artifacts.folderUrl()}; media-src ${bucket}`;
  return { ...page, headers: { ...page.headers, [POLICY]: policy } };
};
