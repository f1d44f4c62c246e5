export type { Config } from '../config/config.ts';
export { type ConfigSource, loadConfig } from '../config/load.ts';
export { ConfigError } from '../input/findings.ts';
export { runApp } from './app.ts';
export type { AlarmThresholds, Domain, ForwarderNetwork, Restore, StagewireProps, Throttle } from './props.ts';
export { Stagewire } from './stagewire.ts';
