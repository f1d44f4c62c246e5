import { Duration } from 'aws-cdk-lib';

// What both stacks know of the functions that consume their queues.

export const ENGINE_TIMEOUT = Duration.seconds(30);

/** Throttling and failed AWS calls use up receives too, on top of the attempts that a policy allows. */
export const SPARE_RECEIVES = 20;
