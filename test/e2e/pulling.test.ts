import { usePulling } from '../support/pulling.ts';

usePulling().testExample(process.execPath, ['--conditions=stagewire-source'], 'pull.ts');
