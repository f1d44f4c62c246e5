import type { Detection, Marker, MediaPatch } from '../types.ts';

export interface Tested {
  /** What later stages read as `results.<operation>`. Blocks are there in their stored form, by type. */
  readonly result: { markers?: Marker[]; detections?: Detection[]; mediaPatches?: MediaPatch[] } & Record<
    string,
    unknown
  >;
  /** What the API would accept and warn of, such as a box outside the frame. */
  readonly warnings: string[];
}
