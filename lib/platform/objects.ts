import { type AwsOptions, lazy } from './clients.ts';

export interface Objects {
  get(bucket: string, key: string, maxBytes?: number): Promise<string>;
  put(bucket: string, key: string, text: string): Promise<void>;
  list(bucket: string, prefix: string): Promise<string[]>;
  remove(bucket: string, key: string): Promise<void>;
  /** A GET for one object. It also dies with the signer's credentials, so sign just before use. */
  presign(bucket: string, key: string, milliseconds: number): Promise<string>;
}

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
