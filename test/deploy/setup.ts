import { join } from 'node:path';
import { installFromPypi, MINISTACK } from '../support/tools.ts';

export const setup = () => installFromPypi(MINISTACK, join(import.meta.dirname, 'requirements.txt'));
