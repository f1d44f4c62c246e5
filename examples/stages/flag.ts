import { defineStage } from 'stagewire/stage';

/** Stars and marks the recording, with the reason that the customer's worker gave. */
export const handler = defineStage((run) => {
  const { because } = run.results.forwarder as { because?: string };
  const description = `Acme asks for a review: ${because ?? 'no reason given'}`;
  return {
    blocks: [
      { type: 'media-patch', data: { mediaKey: run.key, star: true, description } },
      { type: 'marker', data: { name: 'review', startTimestamp: run.recordingTimestamp, description } },
    ],
  };
});
