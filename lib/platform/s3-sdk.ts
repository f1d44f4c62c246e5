// What s3.ts takes from the SDK. The platform's functions get it as a bundle of its own: as a chunk, it would
// put what only S3 needs (XML, checksums, web streams) into the shared chunks that every cold start loads.
export {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
export { getSignedUrl } from '@aws-sdk/s3-request-presigner';
