import { type AwsOptions, lazy } from './clients.ts';
import type { Objects } from './s3.ts';

/** S3, whose client is loaded on first use: a run with small documents never pays for it. */
export function createObjects(aws: AwsOptions): Objects {
  const s3 = lazy(async () => (await import('./s3.ts')).createS3(aws));
  return {
    get: async (...args) => (await s3()).get(...args),
    put: async (...args) => (await s3()).put(...args),
    list: async (...args) => (await s3()).list(...args),
    remove: async (...args) => (await s3()).remove(...args),
    presign: async (...args) => (await s3()).presign(...args),
  };
}
