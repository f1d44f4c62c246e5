import { installFromConda, RABBITMQ } from '../support/tools.ts';

export const setup = () => installFromConda(RABBITMQ, 'rabbitmq-server=4.2.5');
