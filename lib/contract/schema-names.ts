export const INVOCATION_SCHEMA = 'uug.ai/workflow-invocation/v1';
export const RESULT_SCHEMA = 'uug.ai/workflow-result/v1';

export const DISPATCH_ID_HEADER = 'Stagewire-Dispatch-Id';
