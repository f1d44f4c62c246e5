// `stagewire/testing` and `stagewire-worker/testing`: run a stage or a worker in a unit test, with no stack.

export { testStage } from './testing/stage.ts';
export type { StageTest } from './testing/stage-test.ts';
export type { Tested } from './testing/tested.ts';
export { type InvocationSample, sampleInvocation, testWorker, type WorkerTest } from './testing/worker.ts';
