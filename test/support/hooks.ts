import { config } from 'chai';
import { stopLab } from './lab-process.ts';

// A failure that happens only in CI has to be understood from its message, which by default shows 40 characters.
config.truncateThreshold = 2000;

export const mochaHooks = { afterAll: stopLab };
