import { defineStage } from 'stagewire/stage';

export const handler = defineStage(({ device }, { log }) => {
  const text = `Someone lingers at ${device.deviceName ?? device.deviceKey}`;
  log(text);
  return { result: { text } };
});
